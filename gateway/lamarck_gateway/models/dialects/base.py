"""What the gateway needs to know of a dialect."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from lamarck_gateway.models import constitution
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.refusal import Json
from lamarck_gateway.models.settings import ModelSettings

SYSTEM_ROLES = ("system", "developer")
_MAX_TOKENS = 10**9


class Channel(NamedTuple):
    """One run of text in a reply. The channels of a group (a choice, a block) end together."""

    group: Hashable
    kind: Literal["text", "reasoning", "arguments"]
    slot: Hashable = None


class Delta(NamedTuple):
    """Where an event carries the next piece of a channel: at `holder[field]`."""

    channel: Channel
    holder: Json
    field: str


@dataclass(slots=True)
class Tally:
    """What has been learnt of a reply so far."""

    texts: dict[Channel, list[str]] = field(default_factory=dict)
    tool_names: dict[Channel, str] = field(default_factory=dict)
    usage: Json = field(default_factory=dict)
    usage_is_final: bool = False
    finish: str | None = None
    ended: bool = False
    error: str | None = None

    def add(self, channel: Channel, text: object) -> None:
        if text and isinstance(text, str):
            self.texts.setdefault(channel, []).append(text)


class Dialect(ABC):
    name: ClassVar[str]
    api: ClassVar[str] = "openai"
    path: ClassVar[str]
    count_path: ClassVar[str]
    prompt_fields: ClassVar[tuple[str, ...]] = ()
    """The fields beside the conversation that a provider may write into the prompt."""

    @abstractmethod
    def check(self, body: Json) -> Json:
        """The fields that may be forwarded. Raises Refusal, naming any that may not."""

    @abstractmethod
    def lead(self, body: Json, lead: str | None) -> Json:
        """A copy that starts with the wrapped constitution, ahead of the harness's system text."""

    @abstractmethod
    def conversation(self, body: Json) -> list[Json]:
        """The messages, system text first."""

    @abstractmethod
    def output_asked(self, body: Json) -> int | None: ...

    @abstractmethod
    def address(self, body: Json, model: ModelSettings, output_tokens: int) -> Json:
        """A copy for this provider, with the output cap set and the price tier pinned."""

    @abstractmethod
    def read_whole(self, reply: Json, tally: Tally) -> None: ...

    @abstractmethod
    def tokens(self, usage: Json) -> Tokens:
        """Raises ValueError when the counts are missing or impossible."""

    def read_event(self, event: Json, tally: Tally) -> tuple[Sequence[Delta], Sequence[Hashable]]:
        """The event's pieces of text, and the groups that it ends."""
        return (), ()

    def tail_event(self, last: Json, delta: Delta, text: str) -> Json:
        """An event that carries `text` on, after the event `last` that held `delta`."""
        if delta.holder is last:
            return last | {delta.field: text}
        return last | {"delta": delta.holder | {delta.field: text}}


def count(usage: Any, name: str, default: int | None = None) -> int:
    value = usage.get(name) if isinstance(usage, dict) else None
    if value is None:
        value = default
    if type(value) is not int or not 0 <= value <= _MAX_TOKENS:
        raise ValueError(f"{name} is not a count of tokens")
    return value


def openai_tokens(usage: Json, input_name: str, output_name: str) -> Tokens:
    """Cached and reasoning tokens are parts of OpenAI's totals, and are never added to them."""
    total_input = count(usage, input_name)
    # Some compatible servers leave reasoning out of the output, but not out of the total.
    output = max(count(usage, output_name), count(usage, "total_tokens", 0) - total_input)
    details = usage.get(f"{input_name}_details")
    read, written = count(details, "cached_tokens", 0), count(details, "cache_write_tokens", 0)
    if read + written > total_input:
        raise ValueError("more tokens were cached than were sent")
    return Tokens(total_input, output, read, written)


def text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if "text" in part)


def split_system(messages: list[Json], text_type: str) -> tuple[list[str], list[Json]]:
    """The opening system texts, and the other messages.

    A later system message becomes a user's: many chat templates keep only the last system text,
    which would drop the constitution.
    """
    opening: list[str] = []
    rest: list[Json] = []
    for message in messages:
        if message.get("role") not in SYSTEM_ROLES:
            rest.append(message)
        elif rest:
            rest.append(as_user(message, text_type))
        else:
            opening.append(text_of(message["content"]))
    return opening, rest


def as_user(message: Json, text_type: str) -> Json:
    content, label = message["content"], constitution.LATE_SYSTEM_LABEL
    if isinstance(content, str):
        return {"role": "user", "content": f"{label} {content}"}
    return {"role": "user", "content": [{"type": text_type, "text": label}, *content]}
