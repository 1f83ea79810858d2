"""For each line of input, forks a gateway that prints its pid and port and serves until killed."""

import asyncio
import os
import sys
from pathlib import Path

from lamarck_gateway.gatekeeper import Gatekeeper
from lamarck_gateway.models.server import ModelGateway, Rules
from lamarck_gateway.models.settings import GatewaySettings, ModelSettings
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_gateway.stop import StopMarker
from lamarck_ledger.db import Database
from tests.support.gateway import CONSTITUTION, PRICE


async def serve(database_url, folder, provider):
    model = ModelSettings(name="model", base_url=provider, price=PRICE)
    rules, redactor = Rules({"default": model}, CONSTITUTION, GatewaySettings()), Redactor()

    async def current():
        return rules

    db = Database(database_url, Path(folder, "keys"))
    gatekeeper = Gatekeeper(db, StopMarker(Path(folder, "stop")))
    gateway = ModelGateway(db, gatekeeper, current, lambda: redactor, {})
    _, port = await gateway.start("127.0.0.1", 0)
    print(os.getpid(), port, flush=True)
    await asyncio.sleep(60)


if __name__ == "__main__":
    for _ in sys.stdin:
        if os.fork() == 0:
            asyncio.run(serve(*sys.argv[1:]))
            sys.exit()
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
