"""Wires what the owner reaches: the Owner API and Janus."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from fastapi import APIRouter
from starlette.routing import Mount, Router

from lamarck.api.owner import access, books, heredity, monitoring, transcripts
from lamarck.api.owner.app import owner_app
from lamarck.app.colony import Colony
from lamarck.app.listener import listening
from lamarck.app.lock import Address
from lamarck.app.reports import Reports, wire_reports
from lamarck.owner.access import AccessActions, Role


@asynccontextmanager
async def serving_the_owner(
    colony: Colony, address: Address, listener: socket.socket
) -> AsyncIterator[None]:
    """A command that serves only while it runs has the API alone."""
    async with AsyncExitStack() as stack:
        reports, closing = wire_reports(colony, stack), asyncio.Event()
        api = owner_app(address.token, reports.access, _routes(colony, reports, address))
        mounts = [Mount("/api", api)]
        if address.lasting:
            from lamarck.app.pages import wire_pages  # Commands start faster without it.

            mounts.append(Mount("", wire_pages(colony, reports, address, closing)))
            for work in (reports.webhook.forward(), reports.scores.tallies()):
                stack.push_async_callback(_cancel, asyncio.create_task(work))
        await stack.enter_async_context(listening(Router(mounts), listener))
        # Or the listener would wait for browsers' streams.
        stack.callback(closing.set)
        yield


async def sign_in_link(colony: Colony, address: Address) -> str:
    return await AccessActions(colony.core.db, colony.core.settings).link(Role.OWNER, address.url)


def _routes(colony: Colony, reports: Reports, address: Address) -> list[APIRouter]:
    return [
        *colony.owner_routes,
        monitoring.routes(reports.overview, colony.whole),
        books.routes(reports.books),
        heredity.routes(reports.heredity),
        transcripts.routes(reports.transcripts),
        access.routes(reports.access, reports.webhook, address.url),
    ]


async def _cancel(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.wait([task])
