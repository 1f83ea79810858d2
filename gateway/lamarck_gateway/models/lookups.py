"""The endpoints that cost nothing: the list of models, and counting tokens."""

import aiohttp
import orjson

from lamarck_gateway.models import providers
from lamarck_gateway.models.calls import Call
from lamarck_gateway.models.catalog import Catalog
from lamarck_gateway.models.dialects.base import count
from lamarck_gateway.models.preparing import Asked
from lamarck_gateway.models.refusal import Json

_COUNTED_FIELDS = ("system", "messages", "instructions", "input")


def list_models(catalog: Catalog) -> Json:
    """One shape that both official SDKs read."""
    aliases = list(catalog.rules.models)
    page = {"has_more": False, "first_id": aliases[0], "last_id": aliases[-1]}
    return {"object": "list", "data": [describe_model(catalog, one) for one in aliases]} | page


def describe_model(catalog: Catalog, alias: str) -> Json:
    settings = catalog.settings(alias)
    return {
        "id": alias,
        "object": "model",
        "type": "model",
        "display_name": settings.name,
        "owned_by": settings.api,
        "created": 0,
        "created_at": "1970-01-01T00:00:00Z",
        "max_input_tokens": settings.context_tokens,
        "max_tokens": settings.max_output_tokens,
    }


async def count_tokens(call: Call, asked: Asked) -> bytes:
    """The provider's count of the prompt as it would be sent, constitution included."""
    prepared = await call.prepare(asked, call.route(asked)[0])
    model, dialect, body = prepared.model, prepared.dialect, prepared.body
    kept = {name: body[name] for name in (*_COUNTED_FIELDS, *dialect.prompt_fields) if name in body}
    payload = orjson.dumps(kept | {"model": model.settings.name})

    async def ask() -> int:
        async with await providers.send(
            call.session, model, dialect.count_path, payload, asked.betas, asked.redactor
        ) as response:
            return count(orjson.loads(await providers.read_all(response)), "input_tokens")

    try:
        tokens = await call.cutter.wait(ask(), call.catalog.limits.timeout_seconds)
    except (aiohttp.ClientError, TimeoutError, ValueError):
        raise providers.failed(f"The provider of {model.alias} gave no count.") from None
    return orjson.dumps({"object": "response.input_tokens", "input_tokens": tokens})
