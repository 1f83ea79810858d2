"""The reference harness, run by itself on a scripted model, and scripts to drive it with."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness_agents import play, reference_command
from lamarck_boot.scripted import Reply, ToolCall


def call(tool, /, **arguments):
    return Reply(tool_calls=[ToolCall(tool, arguments)])


def is_reflection(request):
    return "Your episode is over" in request.text


def is_summary(request):
    return "replaced by your summary" in request.text


def results(request):
    return [each["content"] for each in request.body["messages"] if each["role"] == "tool"]


class Turns:
    """Plays replies in order, then says "done". A reply may be a function of the request."""

    def __init__(self, *replies, reflection="{}", summary=None):
        self.replies = iter(replies)
        self.reflection = reflection
        self.summary = summary or Reply("## Done\nSome steps.")
        self.requests = []

    def __call__(self, request):
        if is_reflection(request):
            return Reply(self.reflection)
        if is_summary(request):
            return self.summary
        self.requests.append(request)
        reply = next(self.replies, Reply("done"))
        return reply(request) if callable(reply) else reply

    @property
    def results(self):
        """What the tools returned, as the model last saw it."""
        return results(self.requests[-1])


@dataclass
class Alone:
    """One genome, which lasts from wake to wake. There is no platform and no sandbox."""

    genome: Path
    variables: dict = field(default_factory=dict)

    def wake(self, script, **message):
        def command(url):
            return reference_command(self.genome, {"task": "Do it."} | message)

        run = play(command, self.genome, script, variables=self.variables)
        assert run.status == 0, run.errors
        return run

    def use(self, *calls):
        turns = Turns(*calls)
        self.wake(turns)
        return turns.results

    def write(self, path, text):
        reference_command(self.genome, {})
        (self.genome / path).parent.mkdir(parents=True, exist_ok=True)
        (self.genome / path).write_bytes(text.encode() if isinstance(text, str) else text)

    def read(self, path):
        return (self.genome / path).read_bytes().decode()


async def use(colony, name, *calls, **options):
    """Wake an agent in a real sandbox, have it make the calls, and return their results."""
    colony.script.reply = turns = Turns(*calls, **options)
    episode = await colony.wake(name, "Do it.")
    assert (episode["status"], episode["harness"], episode["output"]) == (
        "ok",
        "current",
        "done\n",
    ), episode
    return turns.results
