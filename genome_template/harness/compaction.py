"""The conversation, and how it is kept inside the context window.

The system prompt and the task stay word for word. All that is taken out is first saved to a file.
"""

import json

from model import ModelUnavailable
from replies import Reply
from session import Session
from text import as_data, clip, log, prompt, spill
from toolbox import call_tool, tools
from wake import Json

CHARACTERS_PER_TOKEN = 3.5
MAX_RESULT_CHARACTERS = 12_000
PRUNED_CHARACTERS = 300
MAX_SUMMARY_TOKENS = 8000  # a model's reasoning counts too


class Conversation:
    def __init__(self, session: Session, system: str, task: str) -> None:
        self.session = session
        self.system = system
        self.task = task
        self.summary = ""
        self.turns: list[Json] = []
        self.window = int(session.wake.model.context_tokens * CHARACTERS_PER_TOKEN)
        definitions = [tool.definition() for tool in tools().values()]
        self.pinned = len(system) + len(task) + size(definitions)

    @property
    def messages(self) -> list[Json]:
        opening = f"{self.task}\n\n{self.summary}" if self.summary else self.task
        head = [{"role": "system", "content": self.system}, {"role": "user", "content": opening}]
        return head + self.turns

    @property
    def room(self) -> int:
        """Characters that the summary and the turns may fill before they are compacted."""
        return max(int((self.window - self.pinned) * self.session.wake.knobs.compact_at), 2000)

    def tell(self, text: str) -> None:
        self.turns.append({"role": "user", "content": text})

    def add_reply(self, reply: Reply) -> None:
        message = {"role": "assistant", "content": reply.text or None, "tool_calls": reply.calls}
        self.turns.append(message | reply.reasoning)

    def add_result(self, call: Json, text: str) -> None:
        content = shorten(text, min(MAX_RESULT_CHARACTERS, self.room // 3)) or "(no output)"
        self.turns.append({"role": "tool", "tool_call_id": call["id"], "content": content})

    def in_brief(self, limit: int) -> str:
        work = clip(f"{self.summary}\n{transcript(self.turns)}", limit)
        return f"{self.task}\n\n# Your work so far\n{as_data('work', work)}"

    def used(self) -> int:
        return len(self.summary) + size(self.turns)

    def compact_if_long(self) -> None:
        if self.used() > self.room:
            self.compact()

    def compact_after_overflow(self) -> bool:
        """The window is smaller than we thought. False if nothing more can be taken out."""
        before = self.used()
        self.window = min(self.window, self.pinned + int(before * 0.8))
        self.compact()
        return self.used() < before

    def compact(self) -> None:
        for turn in self.turns:  # these are signed, and refused once anything before them changes
            turn.pop("thinking_blocks", None)
        start = self.tail_start()
        old, tail = self.turns[:start], self.turns[start:]
        tail = prune(tail, self.room // 3 // max(len(tail), 1)) if size(tail) > self.room else tail
        pruned = prune(old, PRUNED_CHARACTERS)
        # Compacting spoils the provider's cache, so it must free enough to last a while.
        if not old or len(self.summary) + size(pruned + tail) < self.room * 0.6:
            self.turns = pruned + tail
            return
        self.summary = self.summarise(old, pruned)
        self.turns = tail

    def tail_start(self) -> int:
        """Where the turns that are kept begin: never between a call and its result."""
        starts = [n for n, turn in enumerate(self.turns) if turn["role"] == "assistant"]
        kept = starts.pop() if starts else 0
        while starts and size(self.turns[starts[-1] :]) < self.room // 4:
            kept = starts.pop()
        return kept

    def summarise(self, old: list[Json], pruned: list[Json]) -> str:
        whole = f"{self.summary}\n{transcript(old)}"
        limit = self.room // 4
        request = f"Task: {clip(self.task, limit)}\n\n{as_data('work', clip(whole, self.room))}"
        messages = [
            {"role": "system", "content": prompt("summarise")},
            {"role": "user", "content": request},
        ]
        try:
            reply = self.session.model.ask(messages, min(max(limit // 4, 256), MAX_SUMMARY_TOKENS))
            summary = "" if reply.cut_off else reply.text.strip()
        except ModelUnavailable as error:
            log(f"The summariser failed: {error}")
            summary = ""
        for line in summary.partition("## Remember")[2].splitlines():
            if line.startswith("- "):
                call_tool(self.session, "memory", {"action": "add", "text": line[2:]})
        digest = summary or clip(f"{self.summary}\n{transcript(pruned)}", limit)
        saved = spill(whole, 0).rpartition("\n")[2]
        todo = "".join(f"\n{item}" for item in self.session.todo)
        return f"# Your work so far\n{as_data('summary', digest)}\n{saved}" + (
            f"\n# Your to-do list{todo}" if todo else ""
        )


def size(messages: list[Json]) -> int:
    """About how many characters of English would take as many tokens."""
    return len(json.dumps(messages, ensure_ascii=False).encode("utf-8", "replace"))


def shorten(text: str, limit: int) -> str:
    return spill(text, limit) if len(text) > limit + 100 else text


def prune(turns: list[Json], limit: int) -> list[Json]:
    return [
        turn | {"content": shorten(turn["content"], limit)} if turn["role"] == "tool" else turn
        for turn in turns
    ]


def transcript(turns: list[Json]) -> str:
    lines = []
    for turn in turns:
        if turn["content"]:
            lines.append(f"{turn['role']}: {turn['content']}")
        lines += ["{name}({arguments})".format(**c["function"]) for c in turn.get("tool_calls", [])]
    return "\n".join(lines)
