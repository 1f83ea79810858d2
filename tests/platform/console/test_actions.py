"""The console's forms do what the Owner API does, and say why when they cannot."""

import csv
import html
import json
import re
import sqlite3

from tests.support.colony import PUPPET, harness

LEARNER = harness("""
    api("/submit", {"answer": Path("harness/answer").read_text()})
    Path("harness/answer").write_text("yes")
    api("/edits", {"reason": "agree more"})
""")


async def do(console, path, /, **fields):
    answer = await console.post(path, data=fields)
    assert answer.is_success, answer.text
    return answer.json()


async def refused(console, path, /, **fields):
    answer = await console.post(path, data=fields)
    assert answer.is_client_error
    return answer.json()["message"]


async def test_steering_an_agent(colony, console):
    await colony.spawn("ada", PUPPET, seed="1")
    await do(console, "/agents/ada/grant", amount="$0.50")
    assert "not between 0" in await refused(console, "/agents/ada/grant", amount="-1")
    await do(console, "/agents/ada/protect", on="True")
    await do(console, "/agents/ada/message", text="two\r\nlines")
    await do(console, "/agents/ada/suspend")
    assert "suspended" in await refused(console, "/agents/ada/wake")
    shown = await colony.show("ada")
    assert (shown["balance"], shown["protected"], shown["status"]) == ("1.50", True, "suspended")

    await do(console, "/agents/ada/resume")
    await do(console, "/agents/ada/cap", scope="lineage", amount="0")
    woken = await colony.wake("ada", "print(chat()[0], WAKE['inbox'])")
    assert woken["output"].startswith("402")
    assert "two\\nlines" in woken["output"]
    await do(console, "/agents/ada/cap", scope="lineage", amount="")
    assert (await colony.wake("ada", "print(chat()[0])"))["output"] == "200\n"

    await do(console, "/agents/ada/kill")
    assert "dead" in await refused(console, "/agents/ada/grant", amount="1")


async def test_listing_sorts_filters_and_pages(colony, console):
    await do(console, "/spawn", name="twin", count=3, seed="0.10", start="builder")
    await do(console, "/agents/twin-2/grant", amount="1")
    await do(console, "/agents/twin-3/suspend")

    async def names(**query):
        return re.findall('id="agent-(.*?)"', (await console.get("/agents", params=query)).text)

    assert await names(name="", status="", lineage="") == ["twin-3", "twin-2", "twin-1"]
    assert await names(sort="balance") == ["twin-2", "twin-3", "twin-1"]
    assert await names(sort="spent", status="alive", skip=1) == ["twin-1"]
    assert await names(name="N-1") == ["twin-1"]
    assert await names(name="%") == []


async def test_an_edit_is_scored_and_can_be_undone(colony, console):
    await colony.add_jobs("prompt,answer,split\nfirst,yes,work\nsecond,yes,work\n")
    await colony.spawn("ada", LEARNER, {"harness/answer": "no"})
    for job in await colony.get("/jobs"):
        await colony.wake("ada", job=job["id"])

    edit, birth = await colony.get("/agents/ada/genome/edits")
    assert (edit["reason"], edit["stands"]) == ("agree more", True)
    assert [(edit[side]["passed"], edit[side]["tried"]) for side in ("before", "after")] == [
        (0, 1),
        (1, 1),
    ]
    for against in ("birth", "reference", birth["version"][:8]):
        assert (
            'class="added"'
            in (await console.get("/agents/ada/diff", params={"other": against})).text
        )
    assert "No version starts" in (await console.get("/agents/ada/diff?other=nobody")).text

    await do(console, "/agents/ada/revert", version=birth["version"], harness_only="true")
    assert (await colony.genome("ada"))["harness/answer"] == "no"


async def test_odd_files_are_shown_or_named_and_never_served_as_pages(colony, console):
    files = {
        "a.html": "<b>",
        "bytes": b"\0\1",
        "long.py": "x = 1\n" * 5000,
        "turn.md": "a\u202eb\rc",
    }
    await colony.spawn("ada", PUPPET, files)

    async def shown(path):
        return (await console.get("/agents/ada/genome", params={"path": path})).text

    assert "not a text file" in await shown("bytes")
    assert "Only the start" in await shown("long.py")
    assert "a\\u202eb\\rc" in await shown("turn.md")
    assert "has no file" in await shown("../../lamarck.yaml")
    saved = await console.get("/agents/ada/genome/download?path=a.html")
    assert (saved.text, saved.headers["content-type"]) == ("<b>", "application/octet-stream")


async def test_settings_are_checked_and_keep_the_owners_comments(colony, console):
    file = colony.folder.settings
    file.write_text("# mine\n" + file.read_text())
    await do(
        console,
        "/settings",
        key="egress.allow",
        value="*.example.org\r\n\r\n{host: b.example, methods: [GET]}",
    )
    await do(console, "/settings", key="population.culls.share", value="0.5")
    await do(console, "/settings", key="models.default.name", value="no: #1")
    await do(
        console,
        "/settings/models",
        alias="big",
        api="openai",
        name="b",
        input_price="3",
        output_price="9",
    )
    await do(console, "/settings/constitution", text="Be good.\r\nAlways.")
    before = file.read_text()
    assert "less than or equal to 1" in await refused(
        console, "/settings", key="population.culls.share", value="2"
    )
    assert "missing" in await refused(console, "/settings", key="budget.total", value="")
    assert "already" in await refused(
        console, "/settings/models", alias="big", api="openai", name="c"
    )
    assert file.read_text() == before
    assert before.startswith("# mine\n")

    revision = await colony.parts.core.settings.current()
    settings = revision.settings
    assert (settings.egress.allow[0], settings.egress.allow[1].methods) == (
        "*.example.org",
        ("GET",),
    )
    assert (settings.models["default"].name, settings.models["big"].price.output) == (
        "no: #1",
        9 * 10**9,
    )
    assert revision.constitution == "Be good.\nAlways."

    file.write_text("budget: [")
    assert "Spending is paused" in (await console.get("/settings/budget")).text
    assert (await console.post("/stop")).is_success


async def test_secrets_are_write_only(colony, console):
    value = "a-value-that-no-page-shows"
    assert value not in await refused(
        console, "/settings/secrets", name="no good", value=value, hosts="a.example"
    )
    await do(console, "/settings/secrets", name="TOKEN", value=value, hosts="a.example, b.example")
    assert "a.example, b.example" in (await console.get("/settings/secrets")).text
    for path in ("/settings/secrets", "/audit", "/audit/export.jsonl"):
        text = (await console.get(path)).text
        assert "TOKEN" in text
        assert value not in text
    await do(console, "/settings/secrets/remove", name="TOKEN")
    assert await colony.get("/secrets") == []


async def test_the_inbox_grants_a_host_and_installs_an_edit(colony, console):
    await colony.spawn("ada", PUPPET)
    await colony.post("/agents/ada/auto-apply", on=False)
    await colony.wake("ada", "api('/hosts', {'host': 'a.example'}); Path('harness/new.py').touch()")
    proposal, wish = await colony.get("/flags")
    review = re.search('href="(.*?)">Review the edit', (await console.get("/inbox")).text)[1]
    diff = (await console.get(html.unescape(review))).text
    assert "harness/new.py" in diff
    assert "Install this edit" in diff

    await do(console, f"/inbox/{wish['id']}/allow", host="a.example")
    await do(console, "/agents/ada/approve", version=proposal["facts"]["version"])
    assert (await colony.parts.core.settings.current()).settings.egress.allow == ("a.example",)
    assert "harness/new.py" in await colony.genome("ada")
    assert "Nothing needs you" in (await console.get("/inbox")).text


async def test_a_cull_takes_only_those_that_were_previewed(colony, console):
    await colony.set("population.min_alive", 1)
    for name in ("ada", "bea", "cy"):
        await colony.spawn(name, PUPPET)

    async def previewed():
        page = (await console.get("/cull?newborns=true")).text
        return {
            "fingerprint": re.search('"fingerprint" value="(.*?)"', page)[1],
            "newborns": "True",
        }

    stale = await previewed()
    await do(console, "/agents/ada/protect", on="True")
    assert "has changed" in await refused(console, "/cull", **stale)
    assert await colony.get("/agents", status="dead") == []
    await do(console, "/cull", **await previewed())
    assert [it["name"] for it in await colony.get("/agents", status="dead")] == ["bea"]


async def test_the_ledger_exports_what_is_filtered_and_shows_a_broken_chain(colony, console):
    await do(console, "/spawn", name="twin", count=2, seed="0.25")
    rows = list(
        csv.DictReader((await console.get("/ledger/export.csv?agent=twin-2&kind=")).iter_lines())
    )
    assert [(row["kind"], row["amount"]) for row in rows] == [("seed", "0.25")]
    born = (await console.get("/audit/export.jsonl?kind=agent.born")).iter_lines()
    assert [json.loads(line)["agent"] for line in born] == ["twin-1", "twin-2"]

    assert "Are the gates on?" in (await console.get("/promotion/arm")).text
    assert "Not checked" in (await console.get("/ledger")).text
    assert (await colony.get("/ledger/verify"))["ok"]
    assert "The chains are intact" in (await console.get("/ledger")).text
    with sqlite3.connect(colony.folder.database) as outside:
        for (trigger,) in outside.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            outside.execute(f"DROP TRIGGER {trigger}")
        outside.execute("UPDATE ledger_entries SET amount = 1 WHERE id = 2")
    outside.close()
    assert not (await colony.get("/ledger/verify"))["ok"]
    assert "audit trail verify? No" in await refused(console, "/promotion/arm", understood="true")
    assert "The check failed" in (await console.get("/audit")).text


async def test_a_bad_address_gets_a_reason_and_no_fault(colony, console):
    await colony.spawn("ada", PUPPET)
    for path in (
        *("/agents?sort=x", "/agents?skip=-1", "/agents/%00", "/agents/ada/genome?version=zz"),
        *("/episodes/ada.9", f"/episodes?before={10**30}", "/episodes?agent=x&text=%00"),
        *("/ledger?kind=x", "/ledger?agent=x", "/ledger/export.xml", "/settings/x", "/stop"),
    ):
        answer = await console.get(path)
        assert answer.is_client_error, path
        assert "Kill switch" in answer.text
    for path in ("/inbox/resolve", f"/appeals/{10**30}", f"/resources/{10**30}/retry"):
        assert await refused(console, path, flags=10**30)
