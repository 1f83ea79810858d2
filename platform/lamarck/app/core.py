"""Builds the parts that everything else stands on, and takes them down in reverse order."""

import random
import socket
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass

from sqlalchemy import URL

from lamarck.agents.turns import Turns
from lamarck.app.listener import LOOPBACK, bind
from lamarck.app.logs import logging_to
from lamarck.app.rules import GuardRules
from lamarck.app.schema import migrate
from lamarck.folder import ColonyFolder
from lamarck.genomes.private import PrivateFiles
from lamarck.genomes.store import Genomes
from lamarck.runs.asking import Asker
from lamarck.runs.runner import Runs
from lamarck.runs.sandboxes import CurrentSandboxes
from lamarck.sandbox.spec import Locator, Service
from lamarck.settings.known_secrets import KnownSecrets
from lamarck.settings.live import LiveSettings
from lamarck_gateway.egress.proxy import EgressProxy
from lamarck_gateway.gatekeeper import Gatekeeper
from lamarck_gateway.models.server import ModelGateway
from lamarck_gateway.secrets.vault import Vault
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.db import Database


@dataclass(frozen=True)
class Surroundings:
    """What a colony takes from the world, and a test or a simulation may replace."""

    clock: Callable[[], float]
    random: random.Random
    environ: Mapping[str, str]


@dataclass(frozen=True)
class Core:
    """Only the `app` layer holds this. It hands each part the few that it uses."""

    folder: ColonyFolder
    world: Surroundings
    db: Database
    settings: LiveSettings
    stop: StopMarker
    vault: Vault
    secrets: KnownSecrets
    gatekeeper: Gatekeeper
    gateway: ModelGateway
    egress: EgressProxy
    sandboxes: CurrentSandboxes
    runs: Runs
    genomes: Genomes
    turns: Turns
    asker: Asker
    agent_listener: socket.socket
    listeners: set[tuple[str, int]]  # The platform's own, which egress may never reach.


async def open_core(folder: ColonyFolder, world: Surroundings, stack: AsyncExitStack) -> Core:
    url = URL.create("sqlite", database=str(folder.database)).render_as_string()
    db = Database(url, folder.keys, world.clock)
    stack.callback(db.close)
    await db.write(migrate)

    settings = LiveSettings(folder, db)
    vault = Vault(folder.keys / "vault.key")
    secrets = KnownSecrets(world.environ)
    secrets.add(await db.read(vault.values))
    settings.before_use(secrets.add_provider_keys)
    stack.enter_context(logging_to(folder.log, secrets.redactor))
    stop = StopMarker(folder.stop_marker)
    gatekeeper = Gatekeeper(db, stop)
    listeners: set[tuple[str, int]] = set()
    rules = GuardRules(settings, listeners, folder.root)

    gateway = ModelGateway(db, gatekeeper, rules.for_models, secrets.redactor, world.environ)
    gateway_address = await gateway.start(LOOPBACK, 0)
    stack.push_async_callback(gateway.close)
    egress = EgressProxy(db, gatekeeper, vault, rules.for_egress, secrets.redactor, folder.state)
    stack.push_async_callback(egress.close)
    agent_listener = stack.enter_context(bind())
    listeners |= {gateway_address, agent_listener.getsockname()}
    services = {
        Service.MODELS: _at(gateway_address),
        Service.AGENT_API: _at(agent_listener.getsockname()),
        Service.EGRESS: egress.address,
    }

    sandboxes = CurrentSandboxes(db, folder, settings)
    stack.push_async_callback(sandboxes.close)
    genomes = Genomes(db, folder.genomes, PrivateFiles(folder.private_files), world.clock)
    stack.callback(genomes.close)
    return Core(
        folder=folder,
        world=world,
        db=db,
        settings=settings,
        stop=stop,
        vault=vault,
        secrets=secrets,
        gatekeeper=gatekeeper,
        gateway=gateway,
        egress=egress,
        sandboxes=sandboxes,
        runs=Runs(db, sandboxes, stop, services, egress.ca_pem),
        genomes=genomes,
        turns=Turns(),
        asker=Asker(db, settings, services[Service.MODELS]),
        agent_listener=agent_listener,
        listeners=listeners,
    )


def _at(address: tuple[str, int]) -> Locator:
    async def locate() -> tuple[str, int]:
        return address

    return locate
