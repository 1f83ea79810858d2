"""The thinking loop: ask the model, run the tools it calls, repeat until it answers."""

import json
import re
from contextlib import suppress
from typing import Any

import text_protocol
from compaction import Conversation
from context import system_prompt
from guards import Allowance, RepeatGuard
from model import ContextOverflow, ModelUnavailable, OutOfMoney, ToolsUnsupported
from replies import Reply
from session import Session
from text import log
from toolbox import find_mistake, tools
from wake import Json

MAX_CONTINUATIONS = 4
MAX_CORRECTIONS = 3  # in a row
MAX_OVERFLOWS = 3
LAST_WORDS_CHARACTERS = (8000, 1000)


class Loop:
    def __init__(self, session: Session, task: str) -> None:
        self.session = session
        self.native = session.wake.model.tools
        self.max_tokens = session.wake.knobs.max_tokens
        self.chat = Conversation(session, system_prompt(session.wake), task)
        self.guard = RepeatGuard(session)

    def run(self) -> str:
        """The final answer, which is empty if the model never gave one."""
        try:
            return self.work()
        except (OutOfMoney, ContextOverflow) as error:
            if not self.chat.turns:
                raise  # no work was done, so an answer would be a guess
            spent = isinstance(error, OutOfMoney)
            return self.last_words("Your budget is spent." if spent else "Your context is full.")

    def work(self) -> str:
        allowance = Allowance(self.session)
        corrections = 0
        while True:
            reply = self.whole_reply()
            if reply.text.strip() and not reply.calls:
                return reply.text.strip()
            corrections = 0 if self.act(reply) else corrections + 1
            if corrections > MAX_CORRECTIONS:
                return self.wind_down("Your replies cannot be used.")
            if self.guard.stuck():
                return self.wind_down("You keep repeating a call that fails.")
            if reason := allowance.after_step():
                return self.wind_down(reason)

    def act(self, reply: Reply) -> bool:
        """Run the reply's calls. False if it held nothing that could be run."""
        if reply.cut_off:
            # Half a command can be a different command, so a cut-off call is never run.
            self.chat.tell("Your reply ran out of room and nothing was run. Take a smaller step.")
            return False
        if not reply.calls:
            self.chat.tell("Your reply was empty. Call a tool or give your final answer.")
            return False
        parsed = [(call, call["function"]["name"], arguments_of(call)) for call in reply.calls]
        self.chat.add_reply(reply._replace(calls=[sendable(c, given) for c, _, given in parsed]))
        usable = False
        for call, name, arguments in parsed:
            if arguments is None:
                self.chat.add_result(call, "Error: the call was not valid JSON. Send it again.")
            elif mistake := find_mistake(name, arguments):
                self.chat.add_result(call, f"Error: {mistake}")
            else:
                self.chat.add_result(call, self.guard.call(name, arguments).text)
                usable = True
        return usable

    def whole_reply(self) -> Reply:
        """Ask. Continue text that was cut off; retry a cut-off call or thought with more room."""
        reply = self.ask()
        for _ in range(MAX_CONTINUATIONS):
            if not reply.cut_off:
                break
            if reply.text.strip() and not reply.calls:
                go_on = "You were cut off. Continue from exactly where you stopped."
                more = self.ask(
                    {"role": "assistant", "content": reply.text}, {"role": "user", "content": go_on}
                )
                if len(more.text) > 40 and more.text in reply.text and not more.calls:
                    break  # it only repeats itself
                reply = more._replace(text=reply.text + more.text)
                continue
            log("A tool call was cut off." if reply.calls else "Reasoning used the whole reply.")
            if self.max_tokens >= self.session.wake.model.max_output_tokens:
                break
            self.max_tokens *= 2
            reply = self.ask()
        return reply

    def ask(self, *extra: Json) -> Reply:
        self.chat.compact_if_long()
        overflows = 0
        while True:
            try:
                return self.send([*self.chat.messages, *extra])
            except ToolsUnsupported:
                log("The model takes no native tools; switching to the text protocol.")
                self.native = False
            except ContextOverflow:
                overflows += 1
                if overflows > MAX_OVERFLOWS:
                    raise
                if not self.chat.compact_after_overflow():
                    self.max_tokens = max(self.max_tokens // 4, 64)  # the reply's room counts too

    def send(self, messages: list[Json]) -> Reply:
        knobs, ask = self.session.wake.knobs, self.session.model.ask
        options: Json = {"stream": knobs.stream or None, "temperature": knobs.temperature}
        if self.native:
            definitions = [tool.definition() for tool in tools().values()]
            return ask(messages, self.max_tokens, tools=definitions or None, **options)
        reply = ask(text_protocol.as_text(messages), self.max_tokens, **options)
        return text_protocol.with_calls(reply)

    def wind_down(self, reason: str) -> str:
        log(f"Winding down. {reason}")
        self.chat.tell(f"{reason} Give your final answer now, with no tool call.")
        reply = self.ask()
        for call in reply.calls:  # handing in the work is the one call still worth making
            if call["function"]["name"] == "submit" and not reply.cut_off:
                self.guard.call("submit", arguments_of(call))
        if reply.text.strip() and not reply.calls:
            return reply.text.strip()
        handed_in = self.session.episode.submitted and not self.session.depth
        return "" if handed_in else self.last_words(reason)

    def last_words(self, reason: str) -> str:
        """With no tools and little history, a call is cheap, fits, and can only be answered."""
        for limit in LAST_WORDS_CHARACTERS:
            told = f"{self.chat.in_brief(limit)}\n\n{reason} Give your final answer now."
            with suppress(OutOfMoney, ContextOverflow):
                reply = self.session.model.ask([{"role": "user", "content": told}], self.max_tokens)
                return reply.text.strip()
        raise ModelUnavailable(f"{reason} Not even a short last call was served.")


def arguments_of(call: Json) -> Any:
    try:
        return json.loads(call["function"]["arguments"] or "{}", strict=False)
    except ValueError:
        return None


def sendable(call: Json, arguments: Any) -> Json:
    """Providers refuse a history that holds a malformed call, so a well-formed one is kept."""
    kept = json.dumps(arguments if isinstance(arguments, dict) else {}, ensure_ascii=False)
    name = re.sub(r"[^\w-]", "_", call["function"]["name"], flags=re.ASCII)[:64] or "unnamed"
    return call | {"function": {"name": name, "arguments": kept}}
