"""Listens on loopback, prints the port, and exits when its parent's pipe closes."""

import asyncio
import os
import resource
import sys
import threading
from contextlib import suppress
from pathlib import Path

from lamarck_gateway.egress.authority import open_authority
from lamarck_gateway.egress.child.connection import Connection, Shared
from lamarck_gateway.egress.child.tls import ClientContexts

_OPEN_FILES = 10_240


def _follow_parent(socket_path: Path) -> None:
    try:
        os.read(sys.stdin.fileno(), 1)
        socket_path.unlink()
        socket_path.parent.rmdir()
    finally:
        os._exit(0)


async def _serve(shared: Shared) -> None:
    async def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await Connection(reader, writer, shared).serve()

    server = await asyncio.start_server(accept, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


def main() -> None:
    socket_path, authority_path, patience_seconds = sys.argv[1:]
    # A thread, so that a busy event loop cannot outlive the parent.
    threading.Thread(target=_follow_parent, args=[Path(socket_path)], daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    contexts = ClientContexts(open_authority(Path(authority_path)))
    asyncio.run(_serve(Shared(Path(socket_path), float(patience_seconds), contexts)))


if __name__ == "__main__":
    main()
