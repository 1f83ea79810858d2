"""Wires the doctor's checks."""

from lamarck.api.owner import checkup
from lamarck.app.core import Core
from lamarck.app.parts import Part
from lamarck.owner.checkup import CheckupActions


def wire_checkup(core: Core) -> Part:
    actions = CheckupActions(
        core.db, core.settings, core.stop, core.sandboxes, core.gateway.address, core.world.environ
    )
    return Part(owner_routes=[checkup.routes(actions)])
