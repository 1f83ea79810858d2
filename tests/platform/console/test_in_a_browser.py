"""The owner's whole job, in Chromium, against a running colony."""

import asyncio
import re
import threading

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from lamarck_boot.scripted import Reply, ToolCall
from tests.support.colony import PUPPET
from tests.support.console import act, browsing, live_in

PLANTED = "\"'></textarea></pre><script>window.ran=1</script><img class=planted src=x onerror=window.ran=1>"


async def follow(page, name):
    await page.get_by_role("link", name=name, exact=True).first.click()
    await page.wait_for_load_state()


async def test_spawning_a_lineage_and_reading_its_genomes(colony, page):
    await expect(page.get_by_text("Nobody lives here yet")).to_be_visible()
    await follow(page, "Spawn the first")
    await page.locator('[name="name"]').fill("not a name")
    await page.locator('[name="soul"]').fill("Be exact.")
    await page.get_by_role("button", name="Spawn", exact=True).click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be a name")
    await page.locator('[name="name"]').fill("ada")
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/agents/ada")

    await act(page, "Spawn a child", "Spawn", name="bea")
    await page.wait_for_url("**/agents/bea")
    await expect(page.locator("#ancestry li")).to_have_text(
        [re.compile("^ada"), re.compile("^bea")]
    )
    await colony.post(
        "/agents/bea/genome", files={"SOUL.md": {"data": "QmUgZXhhY3QuCkJlIGtpbmQuCg=="}}
    )

    await follow(page, "Genome")
    await expect(page.locator(".code .keyword").first).to_be_visible()
    await follow(page, "SOUL.md")
    await follow(page, "Who wrote each line")
    await expect(page.locator(".code tr")).to_have_text(
        [re.compile("^ada .*Be exact"), re.compile("^bea .*Be kind")]
    )
    await follow(page, "Compare")
    await expect(page.locator(".added", has_text="Be kind.")).to_be_visible()

    await page.goto("/tree")
    await expect(page.locator("#tree-chosen")).to_have_text("2 shown, 2 living")
    await page.locator("#tree").focus()
    for key in ("ArrowRight", "ArrowRight"):
        await page.keyboard.press(key)
    await expect(page.locator("#tree-chosen")).to_contain_text("bea · alive · generation 1")
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/agents/bea")


async def test_a_lowered_budget_refuses_the_next_call(colony, page):
    await colony.spawn("ada", PUPPET)
    assert (await colony.wake("ada", "print(chat()[0])"))["output"] == "200\n"

    await page.goto("/settings")
    field = page.get_by_label("per_day", exact=True)
    await field.fill("a little")
    await field.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("is not an amount of dollars")
    await field.fill("0.00001")
    await field.press("Enter")
    await expect(page.locator("#in-use")).to_contain_text("Today")

    await page.goto("/agents/ada")
    await act(page, "Wake", task="print(chat()[0])")
    await expect(page.locator("#steps .notice")).to_contain_text("The daily cap")
    await expect(page.locator("pre", has_text="402")).to_be_visible()
    assert len(colony.model.requests) == 1
    await follow(page, "Overview")
    await page.locator('#tabs [href="/inbox"]').click()
    await expect(page.locator("article", has_text="budget reached")).to_contain_text("daily cap")


async def test_a_cull_and_its_teardown(colony, page):
    await colony.set("population.min_alive", 1)
    for name in ("waster", "saver"):
        await colony.spawn(name, PUPPET)
    await colony.wake("waster", "chat(); Path('/scratch/hoard').write_text('x')")
    assert list(colony.folder.state.rglob("*waster*"))

    await page.goto("/cull")
    await follow(page, "Judge newborns too")
    await expect(page.get_by_role("row").filter(has_text="would die")).to_contain_text("waster")
    await page.get_by_role("button", name="Cull 1 agent").click()
    await expect(page.locator("dialog[open]")).to_contain_text("are erased")
    await page.locator("dialog[open]").get_by_role("button", name="Cull 1 agent").click()

    await expect(page.locator("#burial-waster")).to_contain_text("nothing is left")
    await expect(page.locator("#burial-waster li", has_text="/scratch")).to_contain_text("gone")
    assert {it["name"]: it["status"] for it in await colony.get("/agents")} == {
        "waster": "dead",
        "saver": "alive",
    }
    assert await colony.get("/resources", agent="waster") == []


async def test_watching_an_episode_and_throwing_the_kill_switch(colony, page, monkeypatch):
    may_answer = threading.Event()
    colony.script.reply = lambda request: may_answer.wait(200) and Reply("arrived later")
    await colony.spawn("ada", PUPPET)
    await page.goto("/agents/ada")
    await act(page, "Wake", task="chat('asked first'); time.sleep(500)")
    await expect(page.locator("#steps")).to_contain_text("asked first")
    await page.locator("#steps summary").click()
    may_answer.set()
    await expect(page.locator("#steps")).to_contain_text("arrived later")
    await expect(page.locator("#steps details")).to_have_attribute("open", "")

    await act(page, "Kill switch", "Stop everything")
    await expect(page.locator("#notices")).to_contain_text("The kill switch is on")
    await expect(page.locator("h1")).to_contain_text("stopped")
    assert (await colony.http.post("/agents/ada/wake", json={})).status_code == 409

    await act(page, "Start again", "Release the kill switch")
    await expect(page.locator(".state")).to_have_text("Up")
    assert (await colony.wake("ada", "pass"))["status"] == "ok"

    monkeypatch.setattr("lamarck.owner.transcripts.STRETCH_BYTES", 1)
    monkeypatch.setattr("lamarck.owner.transcripts.SEARCH_SECONDS", -1)
    await page.clock.install()
    await page.goto("/episodes?text=asked+first")
    await expect(page.locator(".hit")).to_contain_text("ada.1")
    assert "before=" in page.url

    await asyncio.wait_for(colony.stop(), 100)
    async with asyncio.timeout(100):
        while not await page.locator("#offline").is_visible():
            await page.clock.fast_forward(5000)


async def test_what_agents_write_stays_text(colony, console, browser):
    colony.script.reply = lambda request: Reply(
        PLANTED, reasoning=PLANTED, tool_calls=[ToolCall(PLANTED, PLANTED)]
    )
    paths, showing = await live_in(colony, PLANTED), {}
    # The content policy is switched off, so that escaping alone has to hold.
    async with browsing(browser, colony, bypass_csp=True) as page:
        for path in paths:
            sent = await console.get(path, follow_redirects=True)
            assert sent.status_code == (404 if "nobody" in path else 200), path
            assert "Kill switch" in sent.text
            # Only the tree fetches more than its own page.
            if "planted" not in sent.text and path != "/tree":
                continue
            await page.goto(path)
            assert not await page.evaluate("window.ran || document.querySelector('.planted')"), path
            showing[path.partition("?")[0]] = (await page.locator("main").text_content()).count(
                "class=planted"
            )
        await page.evaluate("html => document.body.insertAdjacentHTML('beforeend', html)", PLANTED)
        await page.wait_for_function("window.ran")

    written = {
        "/agents/ada": 1,
        "/agents/ada/genome": 3,
        "/agents/ada/edits": 1,
        "/agents/ada/diff": 5,
        "/episodes": 1,
        "/episodes/ada.1": 14,
        "/inbox": 3,
        "/appeals": 2,
        "/audit": 3,
    }
    assert {path: showing[path] for path, least in written.items() if showing[path] < least} == {}


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
async def test_every_page_is_accessible_and_fits_the_screen(colony, browser, scheme, width):
    paths, found = await live_in(colony, "a plain note"), []
    options = {"color_scheme": scheme, "viewport": {"width": width, "height": 800}}
    async with browsing(browser, colony, **options) as page:

        async def examine():
            for violation in (await Axe().run(page)).response["violations"]:
                found.append((page.url, violation["id"], violation["nodes"][0]["html"][:150]))
            if await page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                found.append((page.url, "too wide"))

        for path in paths:
            await page.goto(path)
            await examine()
        await page.get_by_role("button", name="Kill switch").click()
        await examine()
        await page.context.clear_cookies()
        await page.reload()
        await examine()
    assert found == []
