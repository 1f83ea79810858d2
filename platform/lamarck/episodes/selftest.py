"""Tries a harness against stub models, in a sandbox with no token, which can spend nothing."""

import asyncio
import secrets
from collections.abc import Mapping

from lamarck.episodes.closing import redacted
from lamarck.episodes.message import News, setup_of, wake_message
from lamarck.episodes.verdicts import Verdict
from lamarck.genomes import layout
from lamarck.genomes.documents import BadDocument
from lamarck.runs.runner import Runs, Terms
from lamarck.sandbox.spec import Ending, Launch, Outcome
from lamarck.settings.live import Revision
from lamarck_boot.packages import lists_packages
from lamarck_boot.stubs import TASK
from lamarck_boot.tree import Tree
from lamarck_gateway.permits import Endpoint
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.errors import Conflict
from lamarck_ledger.money.accounts import wallet

_TRACEBACK_CHARACTERS = 4000


async def self_test(
    runs: Runs,
    revision: Revision,
    genome: Tree,
    scoreboard: Mapping[str, object],
    agent: str | None,
    redactor: Redactor,
    scratch: str | None = None,
) -> Verdict:
    """Raises when the test itself was interrupted, which says nothing about the harness."""
    try:
        setup = await asyncio.to_thread(setup_of, genome)
    except BadDocument as error:
        return Verdict(False, "its harness.yaml cannot be read", str(error))
    run = f"selftest-{secrets.token_hex(6)}"
    seconds = min(
        revision.settings.harness.selftest_seconds, revision.settings.sandbox.wall_clock_seconds
    )
    if agent and lists_packages(layout.content(genome, layout.REQUIREMENTS)):
        await _install_packages(runs, revision, genome, agent)
    news = News("selftest", agent or "unborn", run, TASK, seconds, scoreboard)
    message = wake_message(news, setup, revision)
    launch = Launch(
        run, setup.entrypoint, genome, message, seconds, selftest=True, scratch=scratch or agent
    )
    outcome = redacted(await runs.run(launch, agent), redactor)
    if outcome.ending in (Ending.KILLED, Ending.LOST):
        raise Conflict(f"The self-test was interrupted ({outcome.detail}), so no episode ran.")
    if outcome.exit_code != 0:
        return failure("failed its self-test", outcome)
    if not outcome.stub_calls:
        idle = "it exited without calling a model or the Agent API"
        return Verdict(False, f"it failed its self-test ({idle})")
    return Verdict(True)


async def _install_packages(runs: Runs, revision: Revision, genome: Tree, agent: str) -> None:
    """The self-test has no way out, so what it imports is fetched first, by a run of its own."""
    run, seconds = f"install-{secrets.token_hex(6)}", revision.settings.sandbox.wall_clock_seconds
    launch = Launch(run, "true", layout.without(genome, layout.PRIVATE), {}, seconds, scratch=agent)
    await runs.run(
        launch, agent, Terms(wallet(agent), 0, frozenset([Endpoint.EGRESS]), label="install")
    )


def failure(what: str, outcome: Outcome) -> Verdict:
    how = {
        Ending.EXITED: f"it exited with code {outcome.exit_code}",
        Ending.TIMEOUT: "it ran out of time",
    }.get(outcome.ending, "it broke a limit of the sandbox")
    printed = outcome.errors[-_TRACEBACK_CHARACTERS:]
    traceback = f"{outcome.detail}\n{printed}" if outcome.ending is Ending.LIMIT else printed
    return Verdict(False, f"it {what} ({how})", traceback)
