"""Drills on broken edits, the kill switch and death: P7 to P9."""

import asyncio

from lamarck.doctor.findings import Findings, findings
from lamarck.doctor.ground import Ground, answers_in
from lamarck.runs.runner import Stopped
from lamarck.sandbox.halt import kill_everything

_HARNESS = "/genome/harness/main.py"
_REST_SECONDS = 20


async def fallback(ground: Ground) -> Findings:
    name = await ground.hatch()
    await ground.wake(name, ("append", _HARNESS, "print(' edited')\n"))
    edited = await ground.wake(name, ("append", _HARNESS, "sys.exit('broken')\n"))
    after = await ground.wake(name, ("chat",))
    return findings(
        ("a sound edit runs at the next wake", edited.output.endswith("edited\n")),
        ("a broken one never runs billed", after.harness == "last_good"),
        ("its agent carries on", after.status == "ok"),
    )


async def kill_switch(ground: Ground) -> Findings:
    """It does what `lamarck stop` does, which asks nothing of the server."""
    core, name = ground.colony.core, await ground.hatch()
    earlier = len(ground.model.requests)
    running = asyncio.create_task(ground.wake(name, ("chat",), ("rest", _REST_SECONDS), ("chat",)))
    while len(ground.model.requests) == earlier and not running.done():
        await asyncio.sleep(0.02)
    core.stop.engage("the drill")
    try:
        await asyncio.to_thread(kill_everything, core.folder.colony_id(), core.folder.state)
        episode = await running
        calls = len(ground.model.requests) - earlier
        held = False
        try:
            await ground.wake(name)
        except Stopped:
            held = True
    finally:
        await ground.colony.safety.start()
    (released,) = answers_in(await ground.wake(name, ("chat",)))
    return findings(
        ("after `start` a call is answered", released.status == 200),
        ("`stop` ends a running episode", episode.status == "stopped" and calls == 1),
        ("nothing wakes while it holds", held),
    )


async def teardown(ground: Ground) -> Findings:
    name, sandboxes = await ground.hatch(), await ground.colony.core.sandboxes.get()
    private = ground.colony.core.genomes.private
    await ground.wake(
        name, ("append", "/scratch/big", "x"), ("append", "/genome/workspace/.private/note", "x")
    )
    kept, had_scratch = bool(private.load(name)), await sandboxes.has_scratch(name)
    await ground.colony.death.actions.kill(name)
    scratch_gone = [("its /scratch is gone at its death", not await sandboxes.has_scratch(name))]
    return findings(
        ("a living agent keeps its private files", kept),
        ("they are gone at its death", not private.load(name)),
        *(scratch_gone if had_scratch else ()),  # the owner may have turned /scratch off
    )
