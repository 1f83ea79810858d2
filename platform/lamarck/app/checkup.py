"""Wires the doctor's checks."""

from dataclasses import dataclass

from lamarck.api.owner import checkup
from lamarck.app.core import Core
from lamarck.app.parts import Part
from lamarck.owner.checkup import CheckupActions


@dataclass(frozen=True)
class CheckupParts(Part):
    actions: CheckupActions


def wire_checkup(core: Core) -> CheckupParts:
    actions = CheckupActions(
        core.db, core.settings, core.stop, core.sandboxes, core.gateway.address, core.world.environ
    )
    return CheckupParts(actions, owner_routes=[checkup.routes(actions)])
