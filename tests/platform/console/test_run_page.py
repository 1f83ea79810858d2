"""What would otherwise need a terminal: a run, a check-up and an export."""

import asyncio
import io
import zipfile

from tests.support.colony import PUPPET
from tests.support.trials import numbered_jobs, solver


async def showing(console, text):
    async with asyncio.timeout(200):
        while text not in (page := (await console.get("/run")).text):
            await asyncio.sleep(0.2)
    return page


async def test_a_run_reports_or_says_why_it_cannot_begin(colony, console):
    await colony.add_jobs(numbered_jobs(work=3))
    await colony.spawn("ada", solver("True"))
    assert (await console.post("/run", data={"episodes": "0"})).status_code == 422

    await colony.post("/stop")
    assert (await console.post("/run", data={"episodes": "1", "minutes": ""})).is_success
    assert "lamarck start" in await showing(console, 'id="ending"')
    await colony.post("/start")

    await console.post("/run", data={"episodes": "1", "minutes": ""})
    page = await showing(console, 'id="totals"')
    assert "ada passed" in page
    assert "The best on work jobs" in page
    assert "A run ended" in (await console.get("/")).text
    await console.post("/run/check")
    assert "Model default" in (await console.get("/run")).text


async def test_a_run_can_be_ended_and_does_not_hold_up_the_server(colony, console):
    await colony.add_jobs(numbered_jobs(work=20))
    await colony.spawn("ada", solver("True", before="time.sleep(500)"))
    await console.post("/run")
    assert (await console.post("/run")).status_code == 409
    assert (await console.post("/run/end")).is_success
    assert "ended early" in (await console.get("/run")).text

    await console.post("/run")
    async with asyncio.timeout(200):
        while not colony.model.requests:
            await asyncio.sleep(0.1)
        await colony.stop()


async def test_a_genome_is_changed_and_exported(colony, console):
    await colony.spawn("ada", PUPPET)
    upload = {"files": {"file": ("notes.md", b"Be brief.\n")}}
    outside = await console.post("/agents/ada/genome", data={"path": "../SOUL.md"}, **upload)
    assert outside.status_code == 400
    assert (await console.post("/agents/ada/genome", data={"path": "SOUL.md"}, **upload)).is_success
    assert (await console.post("/agents/ada/upgrade")).is_success

    archive = zipfile.ZipFile(io.BytesIO((await console.get("/agents/ada/export")).content))
    assert {name.removeprefix("ada/") for name in archive.namelist()} == set(
        (await colony.get("/export", name="ada"))["files"]
    )
    [soul] = [name for name in archive.namelist() if name.endswith("/SOUL.md")]
    assert archive.read(soul) == b"Be brief.\n"
    assert any(name.endswith("harness/loop.py") for name in archive.namelist())

    for typed, stored in (("False", False), ("", None)):
        await console.post("/agents/ada/auto-apply", data={"on": typed})
        assert (await colony.show("ada"))["auto_apply_patches"] is stored
        assert f'value="{typed}" selected' in (await console.get("/agents/ada/edits")).text
