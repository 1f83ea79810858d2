"""A prompt cut into hashed parts, and an upper bound on its tokens that needs no tokenizer.

A token covers at least one byte, so bytes bound tokens, about four times too high. A prompt that
extends one already billed is bounded by the provider's own count plus the bytes that are new.
So is one that only opens with the same tools or system text: a part is no more than the whole.
"""

import hashlib
import unicodedata
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

import orjson

from lamarck_gateway.models.dialects.base import Dialect
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_gateway.models.settings import ModelSettings

TEMPLATE_TOKENS = 256
TOOL_TEMPLATE_TOKENS = 1024
"""Providers explain tool calling to the model, and spell out each of their built-in tools."""
OFFICIAL_IMAGE_TOKENS = {"openai": 50_000, "anthropic": 5_000}
_REMEMBERED_PROMPTS = 20_000
_USUAL_BYTES_PER_TOKEN = 3
_MOST_BYTES_PER_TOKEN = 8
_IMAGE_TYPES = ("image", "image_url", "input_image")
_SPACED_OR_ESCAPED = b",:{}[]<>&'" + bytes(range(128, 256))
_STRUCTURED_FIELDS = frozenset(
    ("tool_calls", "arguments", "tools", "response_format", "text", "output_config")
)
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")


@dataclass(frozen=True, slots=True)
class Part:
    """One message as JSON, without cache marks, and with each image replaced by its hash."""

    data: bytes
    digest: bytes
    images: int
    structured: bool
    """It holds JSON that a provider may write out again with more spacing."""

    def byte_bound(self) -> int:
        size = len(self.data)
        if not self.data.isascii():
            # Some tokenizers normalise first, which can turn one character into eighteen.
            size = max(size, _normalised_bytes(self.data.decode()))
        if self.structured:
            # Punctuation may gain a line break and an indent, and other text may be escaped.
            size += 2 * (len(self.data) - len(self.data.translate(None, _SPACED_OR_ESCAPED)))
        return size

    def token_floor(self) -> int:
        """Fewer tokens than any ordinary text of this many words and letters can have."""
        words = self.data.split()
        letters = sum(map(len, words))
        return max(min(len(words), len(self.data) // 5), letters // _MOST_BYTES_PER_TOKEN)


@dataclass(frozen=True, slots=True)
class Prompt:
    parts: list[Part]
    built_in_tools: int
    has_settings: bool
    """The first part is not a message: it holds the tools and the like."""
    opening_parts: int
    """The settings and the system text, which are read alike whatever follows them."""


@dataclass(frozen=True, slots=True)
class Size:
    bound: int
    likely: int
    counted: int
    """The provider's count of the longest prefix that it has billed before."""
    new_parts: list[Part]
    key: bytes
    opening_keys: list[bytes]
    opening_bytes: int

    def floor(self) -> int:
        return self.counted + sum(part.token_floor() for part in self.new_parts)


def cut(dialect: Dialect, body: Json) -> Prompt:
    messages = dialect.conversation(body)
    parts = [_part(message) for message in messages]
    settings = {name: body[name] for name in dialect.prompt_fields if name in body}
    if settings:
        parts.insert(0, _part({"role": "settings"} | settings))
    tools = body.get("tools", ())
    built_in = sum(tool.get("type", "custom") not in ("function", "custom") for tool in tools)
    # Some chat templates write the tools and the system text into the first user's turn.
    opens = any(message.get("role") == "user" for message in messages[:2])
    opening_parts = bool(settings) + (messages[0].get("role") == "system") if opens else 0
    return Prompt(parts, built_in, bool(settings), opening_parts)


class Counts:
    """The provider's token counts for recent prompts. Forgetting one only loosens a bound."""

    def __init__(self) -> None:
        self._counts: OrderedDict[bytes, int] = OrderedDict()
        self._openings: OrderedDict[bytes, int] = OrderedDict()

    def size(self, prompt: Prompt, model: ModelSettings, route: str) -> Size:
        key = f"{model.url} {model.name} {route}".encode()
        keys = []
        counted = known_parts = 0
        for position, part in enumerate(prompt.parts, 1):
            keys.append(key := hashlib.sha256(key + part.digest).digest())
            if count := self._counts.get(key):
                counted, known_parts = count, position
        new_parts, opening_keys = prompt.parts[known_parts:], keys[: prompt.opening_parts]
        bounds = [_part_bound(part, model) for part in new_parts]
        if prompt.has_settings and not known_parts:
            bounds[0] += TOOL_TEMPLATE_TOKENS * (1 + prompt.built_in_tools)
        bound = counted + sum(bounds)
        for position, opening in enumerate(() if known_parts else opening_keys, 1):
            if count := self._openings.get(opening):
                bound = min(bound, count + sum(bounds[position:]))
        bound += TEMPLATE_TOKENS if model.template_tokens is None else model.template_tokens
        likely = counted + sum(len(part.data) for part in new_parts) // _USUAL_BYTES_PER_TOKEN
        opening_bytes = sum(len(part.data) for part in prompt.parts[: prompt.opening_parts])
        return Size(bound, likely, counted, new_parts, key, opening_keys, opening_bytes)

    def remember(self, size: Size, input_tokens: int) -> None:
        # Some servers leave what they had cached out of the count.
        if input_tokens >= size.counted:
            _keep(self._counts, size.key, input_tokens)
        if not size.counted and input_tokens >= size.opening_bytes // _MOST_BYTES_PER_TOKEN:
            for key in size.opening_keys:
                least = min(input_tokens, self._openings.get(key, input_tokens))
                _keep(self._openings, key, least)


def _keep(counts: OrderedDict[bytes, int], key: bytes, count: int) -> None:
    counts[key] = count
    counts.move_to_end(key)
    if len(counts) > _REMEMBERED_PROMPTS:
        counts.popitem(last=False)


def _part_bound(part: Part, model: ModelSettings) -> int:
    return part.byte_bound() + (part.images and part.images * _image_tokens(model))


def _normalised_bytes(text: str) -> int:
    # In one piece, a long run of combining marks would take quadratic time.
    pieces = (text[start : start + 64] for start in range(0, len(text), 64))
    return sum(len(unicodedata.normalize("NFKC", piece).encode()) for piece in pieces)


def _image_tokens(model: ModelSettings) -> int:
    if model.image_tokens is None and not model.official:
        raise Refusal(
            400,
            "unbounded_input",
            f"The cost of an image on {model.name} is unknown, so images are refused. "
            "The owner can allow them by setting the model's `image_tokens`.",
        )
    return model.image_tokens or OFFICIAL_IMAGE_TOKENS[model.api]


def _part(message: Json) -> Part:
    images: list[Json] = []
    plain = _plain(message, images)
    data = orjson.dumps(plain)
    content = plain.get("content")
    uses_tools = type(content) is list and any("input" in block for block in content)
    structured = uses_tools or not _STRUCTURED_FIELDS.isdisjoint(plain)
    return Part(data, hashlib.sha256(data).digest(), len(images), structured)


def _plain(block: Json, images: list[Json]) -> Json:
    """Clients move cache marks from turn to turn, which must not make old messages look new."""
    if type(block.get("content")) is str and "cache_control" not in block:
        return block
    plain: dict[str, Any] = {k: v for k, v in block.items() if k not in _CACHE_MARKS}
    if plain.get("type") in _IMAGE_TYPES:
        images.append(plain)
        return {"type": "image", "sha256": hashlib.sha256(orjson.dumps(plain)).hexdigest()}
    for name in ("content", "output"):
        if type(plain.get(name)) is list:
            inner = plain[name] = [_plain(one, images) for one in plain[name]]
            if len(inner) == 1 and inner[0].keys() == {"type", "text"}:
                plain[name] = inner[0]["text"]
    return plain
