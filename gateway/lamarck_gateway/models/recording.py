"""Writes calls as transcript entries, each prompt as its difference from an earlier one.

Nothing remembered here is needed: a gateway that has forgotten a prompt stores it again.
"""

import hashlib
from collections import OrderedDict, deque
from dataclasses import dataclass, field

import orjson

from lamarck_gateway.models.dialects.base import Tally
from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.prompts import Part
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_ledger.dollars import to_text

_REMEMBERED_RUNS = 1024
_CONVERSATIONS_PER_RUN = 32
_FAILURES = 64


@dataclass(frozen=True, slots=True, eq=False)
class _Stored:
    entry: int
    digests: list[bytes]


@dataclass(frozen=True, slots=True)
class Draft:
    data: str
    digests: list[bytes]
    supersedes: _Stored | None


@dataclass(slots=True)
class Notebook:
    """The latest prompt of each conversation in one run, and the requests that failed."""

    stored_bytes: int = 0
    _failures: deque[tuple[bytes, int]] = field(default_factory=lambda: deque(maxlen=_FAILURES))
    _latest: deque[_Stored] = field(default_factory=lambda: deque(maxlen=_CONVERSATIONS_PER_RUN))

    def draft(self, call: str, model: str, parts: list[Part], max_bytes: int) -> Draft:
        digests = [part.digest for part in parts]
        sent = set(digests)
        base, shared = None, 0
        for stored in self._latest:
            if (overlap := len(sent.intersection(stored.digests))) > shared:
                base, shared = stored, overlap
            if shared > 1 and shared >= len(sent) - 1:
                break
        layout, new_parts = _difference(base.digests if base else [], parts)
        data = orjson.dumps(
            {
                "call": call,
                "model": model,
                "base": base and base.entry,
                "layout": layout,
                "messages": [orjson.Fragment(part.data) for part in new_parts],
            }
        )
        if self.stored_bytes + len(data) > max_bytes:
            message = f"This run has sent its {max_bytes:,} bytes (gateway.max_transcript_bytes)."
            raise Refusal(413, "transcript_full", message)
        continues = base is not None and shared * 2 >= len(set(base.digests))
        return Draft(data.decode(), digests, base if continues else None)

    def stored(self, draft: Draft, entry: int) -> None:
        self.stored_bytes += len(draft.data)
        if draft.supersedes is not None and draft.supersedes in self._latest:
            self._latest.remove(draft.supersedes)
        self._latest.appendleft(_Stored(entry, draft.digests))

    def failed(self, request: Json, entry: int) -> None:
        self._failures.append((_fingerprint(request), entry))

    def mended_by(self, request: Json) -> list[int]:
        """Forgets, and returns, the entries in which this very request had failed."""
        if not self._failures:
            return []
        served = _fingerprint(request)
        mended = [failure for failure in self._failures if failure[0] == served]
        for failure in mended:
            self._failures.remove(failure)
        return [entry for _, entry in mended]


class Notebooks:
    def __init__(self) -> None:
        self._by_run: OrderedDict[str, Notebook] = OrderedDict()

    def of(self, run: str) -> Notebook:
        notebook = self._by_run[run] = self._by_run.get(run) or Notebook()
        self._by_run.move_to_end(run)
        if len(self._by_run) > _REMEMBERED_RUNS:
            self._by_run.popitem(last=False)
        return notebook


def reply_entry(
    tally: Tally,
    failure: Refusal | None,
    *,
    call: str | None = None,
    model: str | None = None,
    tokens: Tokens | None = None,
    cost: int = 0,
) -> str:
    said: dict[str, list[str]] = {"text": [], "reasoning": []}
    for channel, pieces in tally.texts.items():
        if channel.kind in said:
            said[channel.kind].append("".join(pieces))
    entry: Json = {
        "call": call,
        "model": model,
        "text": "\n".join(said["text"]),
        "reasoning": "\n".join(said["reasoning"]),
        "tool_calls": [
            {"name": name, "arguments": "".join(tally.texts.get(channel, ()))}
            for channel, name in tally.tool_names.items()
        ],
        "finish": tally.finish,
        "tokens": tokens and tokens._asdict(),
        "cost": to_text(cost),
        "error": failure and failure.message,
    }
    return orjson.dumps(entry).decode()


def _fingerprint(request: Json) -> bytes:
    return hashlib.sha256(orjson.dumps(request)).digest()


def _difference(base: list[bytes], parts: list[Part]) -> tuple[list[list[int]], list[Part]]:
    """The prompt as ranges of the base's messages followed by the new ones."""
    first_places = dict(zip(reversed(base), range(len(base) - 1, -1, -1), strict=True))
    layout: list[list[int]] = []
    new_parts: list[Part] = []
    following = 0
    for part in parts:
        if following < len(base) and base[following] == part.digest:
            place = following
        elif part.digest in first_places:
            place = first_places[part.digest]
        else:
            place = len(base) + len(new_parts)
            new_parts.append(part)
        if layout and place == following:
            layout[-1][1] += 1
        else:
            layout.append([place, place + 1])
        following = place + 1
    return layout, new_parts
