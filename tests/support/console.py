"""A signed-in console, over plain HTTP or in Chromium, and a colony with something on every page."""

import re
import shutil
from contextlib import asynccontextmanager

import httpx
import pytest
from playwright.async_api import async_playwright, expect

from tests.support.colony import PUPPET

PATIENCE_MS = 90_000
expect.set_options(timeout=PATIENCE_MS)


async def link(colony, role="owner"):
    return (await colony.post("/access/links", role=role))["url"]


@asynccontextmanager
async def signed_in(colony, role="owner"):
    """An HTTP client that sends what the console's own script does."""
    async with httpx.AsyncClient(base_url=colony.address.url, trust_env=False, timeout=200) as http:
        entered = await http.get(await link(colony, role))
        http.headers["X-CSRF-Token"] = entered.headers["location"].removeprefix("/#key=")
        http.headers["Origin"] = colony.address.url
        yield http


@pytest.fixture
async def console(colony):
    async with signed_in(colony) as http:
        yield http


@pytest.fixture
async def browser():
    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        await chromium.close()


@asynccontextmanager
async def browsing(browser, colony, role="owner", **options):
    """A signed-in tab. An error in a script, or a breach of the content policy, fails the test."""
    context = await browser.new_context(base_url=colony.address.url, **options)
    context.set_default_timeout(PATIENCE_MS)
    page, problems = await context.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and problems.append(line.text))
    await page.goto(await link(colony, role))
    yield page
    await context.close()
    assert not problems


@pytest.fixture
async def page(browser, colony):
    async with browsing(browser, colony) as tab:
        yield tab


async def act(page, label, confirm=None, **fields):
    """Presses a button, fills in the dialog that it opens, and confirms."""
    await page.get_by_role("button", name=label, exact=True).click()
    dialog = page.locator("dialog[open]")
    for name, value in fields.items():
        await dialog.locator(f'[name="{name}"]').fill(value)
    await dialog.get_by_role("button", name=confirm or label, exact=True).click()


_WRITES_EVERYWHERE = """
words = {words!r}
chat(words + " prompt")
token = api("/subagents", {{"name": words}})[1]["token"]
chat(words + " below", token=token)
chat(model=words)
api("/reports", {{"name": words, "arguments": {{words: words}}, "result": words}})
api("/hosts", {{"host": "wanted.example", "reason": words}})
api("/appeal", {{"plea": words}})
api("/edits", {{"reason": words}})
step = {{"url": "https://service.example/things/1"}}
api("/resources", {{"name": "a bucket", "destroy": step, "check": step}})
try:
    urllib.request.urlopen("http://refused.example/" + "".join(words.split()))
except OSError:
    pass
Path("workspace", words.replace("/", "|") + ".html").write_text(words)
Path("SOUL.md").write_text(words)
Path("schedule.yaml").write_text(json.dumps({{"wakes": [{{"every": "1h", "task": words}}]}}))
with open("harness/main.py", "a") as main:
    main.write("\\n# " + words + "\\n")
print(words)
print(words, file=sys.stderr)
"""


async def live_in(colony, words):
    """Has agents put `words` in every field that they can write. Returns the path of every page."""
    await colony.set("population.min_alive", 1)
    await colony.set("population.culls.share", 0.75)
    await colony.add_jobs(
        "prompt,answer,split\n" + "".join(f"Say {n},{n},work\n" for n in range(4))
    )
    await colony.spawn("ada", PUPPET)
    wrote = await colony.wake("ada", _WRITES_EVERYWHERE.format(words=words))
    assert wrote["status"] == "ok", wrote["errors"]
    await colony.post("/agents", name="ada-2", parent="ada")
    await colony.wake(
        "ada-2", f"api('/appeal', {{'plea': {words!r}}})\nraise SystemExit({words!r})"
    )
    await colony.wake("ada-2", "pass")

    solver = PUPPET.replace(
        'exec(WAKE["task"] or "")', 'chat(); api("/submit", {"answer": WAKE["task"].split()[-1]})'
    )
    await colony.spawn("bea", solver)
    for job in (await colony.get("/jobs"))[:3]:
        await colony.wake("bea", job=job["id"])
    await colony.spawn("cy", PUPPET)
    await colony.wake(
        "cy",
        "step = {'url': 'https://service.example/2'}\napi('/resources', {'name': 'a bucket', 'destroy': step, 'check': step})",
    )
    await colony.post("/agents/cy/kill")
    await colony.post("/agents/ada/protect", on=True)
    await colony.parts.death.culls.cull(grace=False)
    await colony.http.put(
        "/secrets/TOKEN", json={"value": "a-value-kept-in-the-vault", "hosts": ["service.example"]}
    )

    file = httpx.QueryParams(path=f"workspace/{words.replace('/', '|')}.html")
    frame = await _text(colony, "/settings/budget")
    tabs_and_sections = re.findall(r'<a href="(/(?:settings/)?[\w-]*)"', frame)
    further = [
        *("/agents/ada", "/agents/ada-2", "/agents/bea", "/agents/cy", "/agents/nobody"),
        *("/agents/ada/genome", f"/agents/ada/genome?{file}", "/agents/ada-2/genome?origins=true"),
        *("/agents/ada/edits", "/agents/ada-2/edits", "/agents/ada/diff?against=birth"),
        *("/episodes?text=prompt", "/episodes/ada.1", "/episodes/ada-2.1", "/appeals", "/teardown"),
        *("/cull?newborns=true", "/ledger/statement", "/audit?agent=ada"),
    ]
    return [*dict.fromkeys(tabs_and_sections), *further]


async def _text(colony, path):
    async with signed_in(colony) as http:
        return (await http.get(path)).text
