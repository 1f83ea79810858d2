"""Serves an ASGI app inside the colony's event loop."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp

from lamarck_ledger.errors import LamarckError

LOOPBACK = "127.0.0.1"
_GRACE_SECONDS = 5


def bind(host: str = LOOPBACK, port: int = 0) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise LamarckError(
            f"Cannot listen on {host}:{port} ({error}). Choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@asynccontextmanager
async def listening(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        date_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    # Not `serve`, which would take over signals: sandboxes must stop before listeners do.
    await server.startup([listener])
    try:
        yield
    finally:
        if server.server_state.tasks:
            await server.shutdown([listener])
        else:
            # With nothing in flight, uvicorn's fixed pause would only slow every command.
            for opened in server.servers:
                opened.close()
            for connection in list(server.server_state.connections):
                connection.shutdown()
