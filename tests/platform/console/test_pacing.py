import itertools

import pytest

from lamarck.console import pacing
from lamarck.console.pacing import Allowance, Pacing


@pytest.mark.parametrize(("reading_seconds", "waits"), [(1, False), (0, True)])
def test_only_browsing_without_pause_waits(reading_seconds, waits):
    now, waited, pages = 0, 0, 1000
    allowance = Allowance(lambda: now)
    for seconds in itertools.islice(itertools.cycle([0.12, *[0.02] * 9]), pages):
        waited += (wait := allowance.wait_seconds)
        assert wait <= pacing.LONGEST_WAIT_SECONDS + 1e-6
        now += wait + seconds
        allowance.use(seconds)
        now += reading_seconds
    assert (waited > 0) is waits
    assert 0.03 * pages / now < 1.5 * pacing.SHARE


@pytest.mark.parametrize(
    ("method", "commits_meanwhile", "waits"),
    [("GET", 5, True), ("GET", 1, False), ("POST", 5, False)],
)
async def test_changes_and_a_quiet_colony_never_wait(monkeypatch, method, commits_meanwhile, waits):
    pauses = []

    async def note(what):
        pauses.append(what)

    async def page(scope, receive, send):
        await send({"type": "http.response.start"})

    monkeypatch.setattr(pacing, "BURST_SECONDS", 0)
    monkeypatch.setattr(pacing, "SHARE", 1e-12)
    monkeypatch.setattr(pacing.asyncio, "sleep", note)
    monkeypatch.setattr(pacing, "LONGEST_WAIT_SECONDS", 1000)
    paced = Pacing(page, itertools.count(step=commits_meanwhile).__next__)
    for each in ("GET", method):
        await paced({"method": each, "path": "/"}, None, note)
    assert any(isinstance(pause, float) and pause > 0 for pause in pauses) is waits
