"""The client's side of a call: its token, its body, and the answer."""

import asyncio
from contextlib import suppress

import orjson
from aiohttp import web

from lamarck_gateway.models import streams
from lamarck_gateway.models.refusal import Json, Refusal

_LAST_WRITE_SECONDS = 30
_STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache"}


def json_response(body: Json) -> web.Response:
    return web.Response(body=orjson.dumps(body), content_type="application/json")


class Client:
    def __init__(self, request: web.BaseRequest) -> None:
        self.request = request
        self._stream: web.StreamResponse | None = None

    @property
    def token(self) -> str:
        headers = self.request.headers
        return headers.get("x-api-key") or headers.get("authorization", "").partition(" ")[2]

    @property
    def gone(self) -> bool:
        return self.request.transport is None

    @property
    def begun(self) -> bool:
        """A part of the answer has left, so no other attempt can take over."""
        return self._stream is not None

    async def body(self, max_bytes: int) -> bytes:
        content = self.request.content
        chunks: list[bytes] = []
        while max(self.request.content_length or 0, content.total_bytes) <= max_bytes:
            if not (chunk := await content.readany()):
                return b"".join(chunks)
            chunks.append(chunk)
        message = f"A request may have {max_bytes:,} bytes (gateway.max_body_bytes)."
        raise Refusal(413, "request_too_large", message)

    async def send(self, events: bytes) -> None:
        """A client that hangs up is no reason to stop reading: the bill comes last."""
        with suppress(ConnectionError):
            if self._stream is None:
                self._stream = web.StreamResponse(headers=_STREAM_HEADERS)
                await self._stream.prepare(self.request)
            await self._stream.write(events)

    async def answer(self, rest: bytes, *, stream: bool) -> web.StreamResponse:
        if self._stream is not None:
            return await _end(self._stream, rest)
        if stream:
            return web.Response(body=rest, headers=_STREAM_HEADERS)
        return web.Response(body=rest, content_type="application/json")

    async def refuse(self, refusal: Refusal) -> web.StreamResponse:
        if self._stream is not None:
            return await _end(self._stream, streams.error_event(refusal))
        response = json_response(refusal.body())
        response.set_status(refusal.http_status)
        response.headers.update(refusal.headers())
        return response


async def _end(stream: web.StreamResponse, last: bytes) -> web.StreamResponse:
    with suppress(ConnectionError, TimeoutError):
        async with asyncio.timeout(_LAST_WRITE_SECONDS):
            await stream.write_eof(last)
    return stream
