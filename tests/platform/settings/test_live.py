import asyncio

from lamarck.settings.live import revisions
from tests.support.colony import PUPPET
from tests.support.sandboxes import until

CALL_UNTIL_REFUSED = """
while (reply := chat())[0] == 200:
    time.sleep(0.1)
print(reply)
"""


async def test_an_edit_that_does_not_parse_pauses_spending_until_it_is_fixed(colony):
    await colony.spawn("ada", PUPPET)
    good = colony.folder.settings.read_text()
    waking = asyncio.create_task(colony.wake("ada", CALL_UNTIL_REFUSED))
    await until(lambda: colony.model.requests)

    colony.folder.settings.write_text(good + "budgit: 3\n")

    assert (await waking)["status"] == "ok"
    refused = await colony.http.post("/agents/ada/wake", json={})
    assert "budgit is not a setting" in refused.json()["error"]["message"]
    assert [flag["kind"] for flag in await colony.get("/flags")] == ["settings_invalid"]
    await colony.stop()
    await colony.start()
    assert (await colony.show("ada"))["status"] == "alive"

    colony.folder.settings.write_text(good)
    assert (await colony.wake("ada", "print(chat()[0])"))["output"] == "200\n"
    assert await colony.get("/flags") == []


async def test_a_lowered_budget_stops_the_next_call_and_is_audited(colony):
    await colony.spawn("ada", PUPPET)
    waking = asyncio.create_task(colony.wake("ada", CALL_UNTIL_REFUSED))
    await until(lambda: colony.model.requests)

    await colony.set("budget.per_day", "0.000001")

    assert "lamarck set budget.per_day" in (await waking)["output"]
    latest, _first = await colony.get("/events", kind="settings.published")
    assert latest["facts"]["changed"] == ["budget.per_day"]


async def test_a_stored_revision_that_no_longer_parses_does_not_block_the_next(colony):
    outdated = revisions.update().values(settings=revisions.c.settings + "dropped_key: 1\n")
    await colony.db.write(lambda conn: conn.execute(outdated))
    await colony.set("budget.total", "7")
    assert (await colony.get("/events", kind="settings.published"))[0]["facts"]["revision"] == 2


async def test_a_bad_change_leaves_the_files_as_they_were(colony):
    before = colony.folder.settings.read_text(), colony.folder.constitution.read_text()
    assert (
        await colony.http.post("/settings", json={"key": "budget.totl", "value": "1"})
    ).status_code == 400
    assert (await colony.http.put("/constitution", json={"text": " "})).status_code == 400
    assert (colony.folder.settings.read_text(), colony.folder.constitution.read_text()) == before
