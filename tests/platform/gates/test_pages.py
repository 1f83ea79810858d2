"""Trials, arming and promotion in Janus."""

import pytest
from playwright.async_api import expect

from tests.support.console import act, signed_in
from tests.support.trials import numbered_jobs, solver, trial

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
async def colony(start_colony):
    colony = await start_colony({"gates": {"min_tasks": 3, "alpha": 0.5, "sealed_uses": 2}})
    await colony.add_jobs(numbered_jobs(gate=3, sealed=3))
    await colony.spawn("old", solver("False"))
    await colony.spawn("new", solver("True", f"# {MARKUP}"))
    return colony


@pytest.mark.slow
async def test_a_trial_is_run_reviewed_armed_promoted_and_rolled_back_in_the_browser(colony, page):
    await page.goto("/trials")
    await act(page, "Run a trial", candidate="new", against="old")
    await expect(page.locator("table.code")).to_contain_text(MARKUP)
    await act(page, "Approve")
    await page.get_by_role("button", name="Write a preview").click()
    await expect(page.get_by_text("promotion is not armed")).to_be_visible()

    await page.goto("/promotion/arm")
    await page.get_by_role("button", name="Arm", exact=True).click()
    await page.get_by_label("New founders will start").check()
    await page.locator("dialog[open]").get_by_role("button", name="Arm").click()
    await expect(page.get_by_role("button", name="Disarm")).to_be_visible()
    await page.goto("/trials/1")
    await act(page, "Promote")
    await expect(page.get_by_role("cell", name="champion")).to_be_visible()

    await act(page, "Roll back")
    await expect(page.locator("tbody")).to_contain_text("rolled back")
    assert (await colony.get("/promotion"))["champion"] is None


async def test_a_reader_sees_each_gates_evidence_and_can_change_nothing(colony):
    await trial(colony, "new", against="old")

    async with signed_in(colony, "read-only") as reader:
        pages = [
            await reader.get(p) for p in ("/trials/1", "/trials", "/promotion", "/promotion/arm")
        ]
        refused = await reader.post("/trials/1/review", data={"approve": "true"})

    assert [page.status_code for page in pages] == [200] * 4
    assert pages[0].text.count("Better: 3 against 0 of 3 tasks.") == 2
    assert "&lt;img" in pages[0].text
    assert MARKUP not in pages[0].text
    assert refused.status_code == 403
