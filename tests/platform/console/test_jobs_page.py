from playwright.async_api import expect

from tests.support.console import signed_in
from tests.support.jobs import commit

MARKUP = "<img src=x onerror=alert(1)>"


async def test_jobs_are_added_audited_and_filtered_in_the_browser(colony, page, tmp_path):
    (tmp_path / "tasks.csv").write_text(f"id,prompt,answer\nsound,{MARKUP},1\nunsound,Two?,two\n")
    await page.goto(f"{colony.address.url}/jobs")
    await page.get_by_role("button", name="Add jobs").click()
    dialog = page.locator("dialog[open]")
    await dialog.locator("[name=file]").set_input_files(tmp_path / "tasks.csv")
    await dialog.locator("[name=checker]").select_option("numeric")
    await dialog.get_by_role("button", name="Add jobs").click()
    await expect(page.locator("tbody")).to_contain_text(MARKUP, timeout=60_000)

    await page.goto(f"{colony.address.url}/jobs?status=quarantined")
    await expect(page.locator("tbody tr")).to_have_count(1)
    await expect(page.locator("tbody")).to_contain_text("not a number")
    await page.get_by_role("button", name="Audit").click()
    await expect(page.get_by_text("Audited 2, quarantined 1.")).to_be_visible(timeout=60_000)


async def test_the_page_shows_backlogs_and_pages_through_jobs(colony, console, tmp_path):
    backlog = f"Test command: true\nDefault branch: main\n## 1. {MARKUP}\nGate: human\n"
    commit(tmp_path / "repo", "Begin", {"BACKLOG.md": backlog})
    await colony.post("/backlogs", path=str(tmp_path / "repo/BACKLOG.md"))
    await colony.add_jobs("id,prompt,answer\n" + "".join(f"j{n},p{n},1\n" for n in range(60)))
    first, second = [(await console.get(path)).text for path in ("/jobs", "/jobs?after=j49")]
    assert "waits for a person" in first and "&lt;img" in first and MARKUP not in first
    assert "after=j49" in first and ">j50<" in second and ">j49<" not in second
    async with signed_in(colony, "read-only") as reader:
        assert (await reader.post("/jobs/audit")).status_code == 403
    assert (await console.post("/jobs/audit")).is_success
