"""Runs a job's test command on a submission, in a fresh sandbox."""

import json
import re
import secrets
from dataclasses import dataclass, replace

from lamarck.jobs.changes import Changes, applied, between
from lamarck.jobs.checkers import tampering
from lamarck.jobs.checkers.bench import Bench, programs
from lamarck.jobs.checkers.failures import failures_in
from lamarck.jobs.checkers.text import compiled
from lamarck.jobs.checks import Command
from lamarck.jobs.inside import overseer
from lamarck.jobs.kits import Kit
from lamarck.jobs.records import Checked, CheckerFailed
from lamarck.sandbox.spec import Ending, Outcome
from lamarck_boot.tree import File, Tree

NOT_FOUND = "The test command could not be run."
LEFT_OUT = "Changes to the tests, and to what runs them, were left out."
# Harbor's absolute paths lie in the read-only root, so a task's files are rewritten to use these.
HARBOR_TESTS, HARBOR_SOLUTION, HARBOR_LOGS = "/genome/tests", "/genome/solution", "/tmp/logs"
_OUTPUT_KB = 4096
_SHOWN_CHARS = 3000
_REWARD = re.compile(rb"(?<![\w-])reward(?=\.(txt|json)\b)")
_SAYINGS: dict[int | None, str] = {
    overseer.NOT_FOUND: NOT_FOUND,
    overseer.NO_REWARD: "The tests gave no result.",
    overseer.ENDED_EARLY: "The tests were ended before they had finished.",
    overseer.ALWAYS_EQUAL: "It defines an object that is equal to anything.",
}


@dataclass(frozen=True)
class Commands:
    bench: Bench

    async def check(self, check: Command, kit: Kit, changes: Changes) -> Checked:
        if barred := [path for path in changes if tampering.matches(path, check.forbidden)]:
            return Checked(False, f"Wrong. {barred[0]!r:.200} may not be changed.")
        hiding = tampering.would_hide_tests(changes, kit.files, {} if check.harbor else kit.hidden)
        allowed = {
            path: file
            for path, file in changes.items()
            if path not in hiding and not tampering.is_protected(path, check, kit.files)
        }
        checked = await self._all_commands(check, kit, allowed)
        if len(allowed) == len(changes):
            return checked
        if not checked.passed:
            return replace(checked, feedback=f"{checked.feedback}\n{LEFT_OUT}")
        return await self._all_commands(check, kit, changes) if check.delivered else checked

    async def reference(self, check: Command, kit: Kit) -> Changes | None:
        if not check.harbor or not kit.solution:
            return kit.solution or None
        outcome = await self.bench.run(
            f"bash {HARBOR_SOLUTION}/solve.sh 2>&1",
            {f"solution/{path}": file for path, file in kit.solution.items() if file},
            check.timeout_seconds,
            job_files=kit.files,
            export_job=True,
            workdir="/job",
            dependencies=kit.dependencies,
        )
        if outcome.exit_code != 0 or outcome.job_files is None:
            raise CheckerFailed(f"solve.sh failed: {outcome.detail}. {outcome.output[-500:]}")
        return between(kit.files, outcome.job_files)

    async def _all_commands(self, check: Command, kit: Kit, changes: Changes) -> Checked:
        for path, lines in _new_lines(kit, changes).items():
            if tampering.reaches_for_the_runner(lines.values()):
                return Checked(False, f"Wrong. {path!r:.200} interferes with the test runner.")
        outright = {"known_failures": (), "expect": None}
        further = (check.model_copy(update={"command": c} | outright) for c in check.acceptance)
        for each in (*further, check):
            outcome = await self.run(each, kit, changes)
            if fault := _fault(each, outcome):
                printed = outcome.output[-_SHOWN_CHARS:]
                # Hidden tests show in a runner's output, and a submission can print them too.
                shown = "" if kit.hidden else f"\n$ {each.command}\n{printed}"
                return Checked(False, f"Wrong. {fault}{shown}", detail=printed)
        return Checked(True, "The tests pass.")

    async def run(self, check: Command, kit: Kit, changes: Changes) -> Outcome:
        files = applied(kit.files, changes)
        beside: Tree = {}
        rewards = ""
        if check.harbor:
            # A reward that is written under the usual name is never read.
            name = secrets.token_hex(8)
            rewards = f"{HARBOR_LOGS}/verifier/{name}"
            beside = {
                f"tests/{path}": file._replace(data=_REWARD.sub(name.encode(), file.data))
                for path, file in kit.hidden.items()
            }
        else:
            files = applied(files, kit.hidden)
        judges = {
            f"/job/{path}": file
            for path, file in files.items()
            if path in kit.hidden or tampering.is_protected(path, check, kit.files)
        } | {f"/genome/{path}": file for path, file in beside.items()}
        scripts = (file.data for path, file in judges.items() if path.endswith((".sh", "akefile")))
        order = {
            "command": check.command,
            "rewards": rewards,
            "tests": list(judges),
            "scripts": check.command + b"".join(scripts).decode(errors="replace"),
            "new_lines": {
                f"/job/{path}": list(lines) for path, lines in _new_lines(kit, changes).items()
            },
        }
        order_file = {"order.json": File(json.dumps(order).encode())}
        return await self.bench.run(
            "exec python3 -B /genome/overseer.py",
            {**programs("overseer.py", "witness.py"), **order_file, **beside},
            check.timeout_seconds,
            job_files=files,
            workdir="/job",
            output_kb=_OUTPUT_KB,
            dependencies=kit.dependencies,
        )


def _new_lines(kit: Kit, changes: Changes) -> dict[str, dict[int, bytes]]:
    """Of the submission's own Python, by path and line number."""
    return {
        path: tampering.new_lines(kit.files.get(path, File(b"")).data, file.data)
        for path, file in changes.items()
        if file
        and path.endswith(".py")
        and not (path in kit.hidden or tampering.is_test(path) or path.endswith("conftest.py"))
    }


def _fault(check: Command, outcome: Outcome) -> str | None:
    if outcome.ending is not Ending.EXITED:
        late = outcome.ending is Ending.TIMEOUT
        return "The tests ran out of time." if late else "The tests broke a limit of the sandbox."
    if outcome.exit_code == overseer.FAILED and check.known_failures:
        failed = set(failures_in(outcome.output))
        if failed and failed <= set(check.known_failures):
            return None
    if outcome.exit_code != overseer.PASSED:
        return _SAYINGS.get(outcome.exit_code, "The tests failed.")
    if check.expect and not compiled(check.expect).search(outcome.output):
        return _SAYINGS[overseer.ENDED_EARLY]
    return None
