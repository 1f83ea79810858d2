"""Turns what an agent asked into what one model will be sent, with a bound on its cost."""

from dataclasses import dataclass

import orjson

from lamarck_gateway.models import context, prompts, scrubbing
from lamarck_gateway.models.catalog import Model
from lamarck_gateway.models.dialects import bridge
from lamarck_gateway.models.dialects.base import Dialect
from lamarck_gateway.models.dialects.chat import Chat
from lamarck_gateway.models.dialects.embeddings import Embeddings
from lamarck_gateway.models.dialects.messages import Messages
from lamarck_gateway.models.dialects.responses import Responses
from lamarck_gateway.models.pricing import Quote
from lamarck_gateway.models.refusal import Json, Refusal
from lamarck_gateway.secrets.redaction import Redactor

CHAT, RESPONSES, MESSAGES, EMBEDDINGS = Chat(), Responses(), Messages(), Embeddings()


@dataclass(frozen=True, slots=True)
class Asked:
    """A request that has passed the allow-list and holds no secret."""

    dialect: Dialect
    body: Json
    betas: str
    lead: str | None
    redactor: Redactor
    size_bytes: int


@dataclass(frozen=True, slots=True)
class Prepared:
    asked: Asked
    model: Model
    dialect: Dialect
    """The provider's, which is not the client's when the call is bridged."""
    body: Json
    parts: list[prompts.Part]
    size: prompts.Size
    fit: context.Fit
    quote: Quote

    def payload(self, output_tokens: int) -> bytes:
        return orjson.dumps(self.dialect.address(self.body, self.model.settings, output_tokens))


def prepare(asked: Asked, model: Model, counts: prompts.Counts) -> Prepared:
    settings = model.settings
    dialect, body = _translate(asked, model)
    body = dialect.lead(body, asked.lead)
    prompt = prompts.cut(dialect, body)
    size = counts.size(prompt, settings, dialect.name)
    if dialect is EMBEDDINGS:
        fit = context.Fit(0)
    else:
        most = settings.max_output_tokens
        wanted = min(dialect.output_asked(body) or most, most)
        fit = context.fit(size, wanted, settings, model.rates.context_tokens, model.shown_context)
    long_cache = asked.dialect is MESSAGES and b'"ttl":"1h"' in orjson.dumps(body)
    quote = model.rates.quote(size.bound, long_cache=long_cache, choices=body.get("n", 1))
    if dialect is not asked.dialect:
        body = bridge.with_breakpoints(body)
    return Prepared(asked, model, dialect, body, prompt.parts, size, fit, quote)


def _translate(asked: Asked, model: Model) -> tuple[Dialect, Json]:
    if asked.dialect.api == model.settings.api:
        return asked.dialect, asked.body
    if asked.dialect is CHAT:
        # Tool arguments are parsed on the way, which uncovers whatever their escapes hid.
        return MESSAGES, scrubbing.screen(bridge.to_messages(asked.body), asked.redactor)
    message = (
        f"The model {model.alias} speaks the {model.settings.api} API, which has no "
        f"{asked.dialect.name} endpoint. /v1/chat/completions reaches every model."
    )
    raise Refusal(400, "wrong_dialect", message, param="model")
