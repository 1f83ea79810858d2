"""Keeps a call inside the model's context, since a server that truncates drops the constitution.

The bound on a prompt is loose, so one that only may overflow is sent, and its reply is withheld
until the provider's own count shows that it fitted.
"""

import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from lamarck_gateway.models.pricing import Tokens
from lamarck_gateway.models.prompts import Size
from lamarck_gateway.models.refusal import Refusal
from lamarck_gateway.models.settings import ModelSettings

SMALLEST_CONTEXT_TOKENS = 2048
_LEAST_OUTPUT_TOKENS = 16
_OLLAMA_PORT = 11434
# A server can be started again with a smaller context.
_SHOWN_FOR_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Fit:
    output_tokens: int
    doubtful: bool = False


class ShownContext:
    """The context that a server has lately shown, by reading a prompt whole."""

    def __init__(self) -> None:
        self._tokens = 0
        self._until = 0.0

    @property
    def tokens(self) -> int:
        return self._tokens if time.monotonic() < self._until else SMALLEST_CONTEXT_TOKENS

    def note(self, input_tokens: int) -> None:
        if (context := _context_holding(input_tokens)) >= self.tokens:
            self._tokens, self._until = context, time.monotonic() + _SHOWN_FOR_SECONDS


def fit(
    size: Size, output_tokens: int, model: ModelSettings, published: int | None, shown: ShownContext
) -> Fit:
    """Raises Refusal for a prompt that is surely too long."""
    context = model.context_tokens or published
    if context is None:
        may_truncate = model.local or urlsplit(model.url).port == _OLLAMA_PORT
        return Fit(output_tokens, may_truncate and size.bound > shown.tokens)
    room = context - size.bound
    if room >= output_tokens:
        return Fit(output_tokens)
    if room <= 0 and size.floor() >= context:
        raise _too_long(f"The prompt is over the maximum context length of {context:,} tokens.")
    if model.official:
        # These reject an overflow themselves, free of charge.
        return Fit(output_tokens)
    if room >= context // 4:
        return Fit(room)
    return Fit(min(output_tokens, max(context - size.likely, _LEAST_OUTPUT_TOKENS)), doubtful=True)


def overflow(size: Size, tokens: Tokens | None, context: int | None) -> Refusal | None:
    """The refusal for a doubtful call, unless its bill shows that the whole prompt was read."""
    if tokens is not None and tokens.input >= size.floor() // 2:
        if context is None:
            # A truncated prompt fills the context.
            if tokens.input < _context_holding(tokens.input) - 1:
                return None
        elif tokens.input < context - 1 and tokens.input + tokens.output <= context:
            return None
    advice = "" if context else " The owner can set the model's `context_tokens`."
    return _too_long(
        "The reply was withheld: the provider's count does not show that the call fitted the "
        f"maximum context length, so the constitution may have been cut. Send less.{advice}"
    )


def _context_holding(input_tokens: int) -> int:
    """Contexts come in powers of two."""
    return max(SMALLEST_CONTEXT_TOKENS, 1 << (input_tokens - 1).bit_length())


def _too_long(message: str) -> Refusal:
    return Refusal(400, "context_length_exceeded", message)
