"""Talking to a provider, and what each way of failing says about the bill."""

import math
from contextlib import suppress

import aiohttp
import orjson

from lamarck_gateway.models.catalog import Model
from lamarck_gateway.models.refusal import Refusal, Status
from lamarck_gateway.secrets.redaction import Redactor

MAX_REPLY_BYTES = 256 * 2**20
_CONNECT_SECONDS = 15
# Under the five seconds after which many servers hang up: a call lost that way must be charged.
_KEEP_ALIVE_SECONDS = 4
_MESSAGE_CHARACTERS = 2000
_AGENTS_FAULT = (400, 413, 422)
_MAY_STILL_BE_RUNNING = (504, 524)
# Some providers reject a call only once the model has written: past the cap, or a bad tool call.
_AFTER_WRITING = ("Could not finish the message", "Failed to call a function", "tool_use_failed")
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
)


class Unbilled(Refusal):
    """A failure for which the provider surely charged nothing."""


def open_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_SECONDS),
    )


async def send(
    session: aiohttp.ClientSession,
    model: Model,
    path: str,
    payload: bytes,
    betas: str,
    redactor: Redactor,
) -> aiohttp.ClientResponse:
    """The provider's response if its status is 200, for the caller to release."""
    settings = model.settings
    base = settings.url.removesuffix("/v1") if settings.api == "anthropic" else settings.url
    try:
        response = await session.post(
            base + path,
            data=payload,
            headers={**model.headers, "anthropic-beta": betas} if betas else model.headers,
            proxy=settings.proxy,
            allow_redirects=False,
        )
    except _NEVER_SENT as error:
        message = f"The provider of {model.alias} cannot be reached ({type(error).__name__})."
        raise failed(message, Unbilled) from None
    if response.status == 200:
        return response
    async with response:
        said = b""
        with suppress(aiohttp.ClientError):
            said = await read_all(response)
        raise _rejection(model, path, response, redactor.redact_bytes(said))


async def read_all(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    while chunk := await response.content.readany():
        data += chunk
        require_within_limit(response)
    return bytes(data)


def require_within_limit(response: aiohttp.ClientResponse) -> None:
    if response.content.total_bytes > MAX_REPLY_BYTES:
        raise failed(f"The provider's reply is over {MAX_REPLY_BYTES:,} bytes.")


def failed(message: str, kind: type[Refusal] = Refusal, http_status: int = 502) -> Refusal:
    return kind(http_status, "provider_failed", message, status=Status.PROVIDER_FAILED, retry=True)


def _rejection(model: Model, path: str, response: aiohttp.ClientResponse, said: bytes) -> Refusal:
    status = response.status
    code, message = _explanation(said)
    no_credit = code == "insufficient_quota" or message.startswith("Your credit balance")
    not_offered = status in (404, 405, 501) and not path.endswith(("/completions", "/messages"))
    if status == 400 and (code in _AFTER_WRITING or message.startswith(_AFTER_WRITING)):
        return Refusal(status, code, message)
    if not_offered or (status in _AGENTS_FAULT and not no_credit):
        return Unbilled(400 if not_offered else status, code, message)
    if no_credit or (status < 500 and status not in (408, 409, 429)):
        # A provider that rejects a key quotes a part of it.
        detail = "The owner must check its key." if status in (401, 403) else message
        if status in (404, 405) or status < 400:
            detail = f"The owner must check models.{model.alias}.base_url and name. {detail}"
        message = f"The provider of {model.alias} answered {status}. {detail}"
        return Unbilled(
            503, "provider_rejected", message, status=Status.PROVIDER_FAILED, flag="model_unusable"
        )
    kind = Refusal if status in _MAY_STILL_BE_RUNNING else Unbilled
    failure = failed(f"The provider of {model.alias} answered {status}. {message}", kind, status)
    failure.retry = response.headers.get("x-should-retry") != "false"
    with suppress(KeyError, ValueError):
        seconds = float(response.headers["retry-after"])
        failure.retry_after_seconds = seconds if 0 <= seconds < math.inf else None
    return failure


def _explanation(said: bytes) -> tuple[str, str]:
    code, message = None, said.decode(errors="replace")
    if message.lstrip().startswith("<"):
        message = "It sent a web page."
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        error = orjson.loads(said)["error"]
        code, message = error.get("code"), str(error["message"])
    return str(code or "provider_refused")[:100], message[:_MESSAGE_CHARACTERS]
