"""Wires what the owner reaches: the Owner API and Janus."""

from fastapi import FastAPI

from lamarck.api.owner.app import owner_app
from lamarck.app.colony import Colony
from lamarck.app.lock import Address


def wire_console(colony: Colony, address: Address) -> FastAPI:
    return owner_app(address.token, colony.owner_routes)


async def sign_in_link(colony: Colony, address: Address) -> str:
    return address.url
