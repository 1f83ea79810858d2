"""Removing secrets from text, whole or as it streams, in time linear in its length."""

from bisect import bisect_right
from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, Implementation, MatchKind

from lamarck_gateway.secrets import shapes, splicing
from lamarck_gateway.secrets.spellings import spellings
from lamarck_gateway.secrets.splicing import Span

_HEAD_BYTES = 6
_LONGEST_HEAD_BYTES = max(_HEAD_BYTES, *map(len, shapes.HEADS))
_RESCAN_ALWAYS_BYTES = 512
_MAX_TABLED_BYTES = 20_000  # the fastest automaton takes half a kilobyte for each byte of a needle


class Redactor:
    """Replaces known secrets, run tokens and well-known kinds of key with `[REDACTED]`.

    Known secrets of fewer than 8 characters are ignored. With `by_shape=False` only the known
    ones are replaced. Building one takes milliseconds; it is immutable and safe across threads.
    """

    def __init__(self, known: Iterable[str] = (), *, by_shape: bool = True) -> None:
        self._by_shape = by_shape
        self._needles = sorted({form for secret in known for form in spellings(secret)})
        self._longest = max(map(len, self._needles), default=0)
        few = sum(map(len, self._needles)) <= _MAX_TABLED_BYTES
        kind = Implementation.DFA if few else Implementation.ContiguousNFA
        self._known = BytesAhoCorasick(self._needles, implementation=kind)
        known_heads = {needle[:_HEAD_BYTES] for needle in self._needles}
        self._known_heads = BytesAhoCorasick(list(known_heads))
        # Only this kind of match uses vector instructions, so these rule out most data quickly.
        self._any_known_head = BytesAhoCorasick(list(known_heads), MatchKind.LeftmostFirst)
        self._any_shape_head = BytesAhoCorasick(list(shapes.HEADS), MatchKind.LeftmostFirst)
        heads = known_heads | set(shapes.HEADS if by_shape else ())
        self._heads = BytesAhoCorasick([*heads, b"\\u"])
        # Each start of a head, and whether it counts only at the start of a word.
        self._head_starts = dict.fromkeys(_starts(heads), True) | dict.fromkeys(
            _starts(heads - (set(shapes.WORD_HEADS) - known_heads)), False
        )
        self._head_start_ends = frozenset(b"\\").union(start[-1] for start in self._head_starts)

    def redact(self, text: str) -> str:
        data = _encode(text)
        redacted = self.redact_bytes(data)
        return text if redacted is data else _decode(redacted)

    def redact_bytes(self, data: bytes) -> bytes:
        """Returns the very same object when there is nothing to remove."""
        spans = self._spans(data)
        return splicing.splice(data, spans, 0, len(data)) if spans else data

    def contains(self, data: bytes) -> bool:
        """Whether `redact_bytes` would remove anything."""
        may_hold_shape = self._by_shape and self._any_shape_head.find_matches_as_indexes(data)
        return self.contains_known(data) or bool(may_hold_shape and any(shapes.find(data)))

    def contains_known(self, data: bytes) -> bool:
        may_hold_one = self._needles and self._any_known_head.find_matches_as_indexes(data)
        return bool(may_hold_one and self._known.find_matches_as_indexes(data))

    def stream(self) -> "TextStream":
        return TextStream(self.byte_stream())

    def byte_stream(self) -> "ByteStream":
        return ByteStream(self)

    def _spans(self, data: bytes, floor: int = 0) -> list[Span]:
        spans = list(shapes.find(data)) if self._by_shape else []
        if self._needles:
            found = self._known.find_matches_as_indexes(data, overlapping=True)
            spans += [(start, end) for _, start, end in found if start >= floor]
        return splicing.tidy(data, spans, floor) if spans else spans

    def _quick_cut(self, before: bytes, data: bytes) -> int | None:
        """How much of data is surely clean, or None if that takes a closer look."""
        if self._heads.find_matches_as_indexes(data):
            return None
        if data[-1] not in self._head_start_ends:
            return len(data)
        text = before + data
        if b"\\" in text or b"%" in text:
            return None
        for length in range(min(len(data), _LONGEST_HEAD_BYTES), 0, -1):
            needs_word = self._head_starts.get(data[-length:])
            if needs_word is False or (needs_word and not text[-length - 1 : -length].isalnum()):
                return len(data) - length
        return len(data)

    def _unfinished_from(self, data: bytes, floor: int) -> int:
        """The first position at which more data could still make a match start."""
        limit = max(floor, shapes.unfinished_from(data)) if self._by_shape else len(data)
        window = max(floor, len(data) - self._longest)
        heads = self._known_heads.find_matches_as_indexes(data[window:], overlapping=True)
        starts = [window + start for _, start, _ in heads]
        for start in (*starts, *range(max(floor, len(data) - _HEAD_BYTES), limit)):
            tail = data[start:]
            following = bisect_right(self._needles, tail)
            if following < len(self._needles) and self._needles[following].startswith(tail):
                limit = min(limit, start)
                break
        return splicing.escape_start(data, limit, floor)


class ByteStream:
    """Redacts chunks, holding back only an ending that may turn out to be part of a secret."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._before = b" "
        self._held = b""
        self._rescan_at_bytes = 0

    def feed(self, chunk: bytes) -> bytes:
        self._held = held = self._held + chunk
        if not chunk or len(held) < self._rescan_at_bytes:
            return b""
        cut = self._redactor._quick_cut(self._before, held)
        if cut is None:
            return self._release(final=False)
        clean, self._held, self._rescan_at_bytes = held[:cut], held[cut:], 0
        self._before = (self._before + clean)[-shapes.CONTEXT_BYTES :]
        return clean

    def flush(self) -> bytes:
        return self._release(final=True) if self._held else b""

    def _release(self, *, final: bool) -> bytes:
        # The leading letter keeps the start of the context from passing for the start of a word.
        data = b"a" + self._before + self._held
        floor = len(data) - len(self._held)
        cut = len(data) if final else self._redactor._unfinished_from(data, floor)
        spans = self._redactor._spans(data, floor)
        while spans and spans[-1][1] > cut:
            cut = min(cut, spans.pop()[0])
            # Two spans that touch may share an escape, and are only found together.
            while spans and spans[-1][1] == cut:
                cut = spans.pop()[0]
        self._before, self._held = data[1:cut][-shapes.CONTEXT_BYTES :], data[cut:]
        # Scanning a long unfinished match again for every chunk would take quadratic time.
        held_bytes = len(self._held)
        self._rescan_at_bytes = held_bytes * 9 // 8 if held_bytes > _RESCAN_ALWAYS_BYTES else 0
        return splicing.splice(data, spans, floor, cut)


class TextStream:
    """A `ByteStream` for text. Matches start and end between characters, so its cuts do too."""

    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream

    def feed(self, text: str) -> str:
        return _decode(self._stream.feed(_encode(text)))

    def flush(self) -> str:
        return _decode(self._stream.flush())


def _starts(heads: Iterable[bytes]) -> set[bytes]:
    return {head[:length] for head in heads for length in range(1, len(head))}


def _encode(text: str) -> bytes:
    # JSON can carry half of a surrogate pair, and it must pass through unchanged.
    return text.encode("utf-8", "surrogatepass")


def _decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")
