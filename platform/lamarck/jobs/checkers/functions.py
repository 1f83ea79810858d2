"""Function tests and differential checks.

The submission runs in a sandbox that holds arguments and nothing else. What it returns comes back
as plain data, and is compared here or handed to the job's tests in another sandbox.
"""

import asyncio
import builtins
import hashlib
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lamarck.folder import write_whole
from lamarck.jobs.checkers.bench import Bench, programs
from lamarck.jobs.checkers.text import fenced
from lamarck.jobs.checks import Function
from lamarck.jobs.inside import plain
from lamarck.jobs.records import CORRECT, Checked, CheckerFailed
from lamarck.sandbox.spec import Dependencies, Ending

_REPLY_KB = 16 * 1024
_ERRORS = {
    name: f"It raised {name}."
    for name, value in vars(builtins).items()
    if isinstance(value, type) and issubclass(value, Exception)
}
# A submission sees the hidden inputs, so none of its own words may come back as feedback.
_SAYINGS = _ERRORS | {
    "KeyError": "The function is not defined, or loading it raised KeyError.",
    "NotPlain": "It returned something other than plain data.",
}


class _Failed(Exception):
    def __init__(self, feedback: str, detail: str = "") -> None:
        self.feedback, self.detail = feedback, detail


@dataclass(frozen=True)
class Functions:
    bench: Bench
    recordings: Path
    """What each reference returned, so that it runs once and not for every check."""

    async def check(
        self, check: Function, reference: str, answer: str, needs: Dependencies | None
    ) -> Checked:
        calls, expected = await self._expected(check, reference, needs)
        try:
            source = _program(check, answer)
            results = (await self._ask(check, needs, "call", source=source, calls=calls))["results"]
            if len(results) != len(calls):
                raise _Failed("It ended before the tests did.")
            # Only a result that is the reference's to the letter is sure to pass its tests.
            if check.tests and repr(results) == repr(expected):
                return CORRECT
            pairs = zip(expected, results, strict=True)
            wrong = [given for wanted, given in pairs if not _same(wanted, given, check.tolerance)]
            if check.tests and not any(map(_holds_nan, wrong)):
                await self._replay(check, needs, calls, results, _advice(wrong))
            elif wrong:
                raise _Failed(_advice(wrong))
        except _Failed as failure:
            return Checked(False, f"Wrong. {failure.feedback}", detail=failure.detail)
        except RecursionError:
            return Checked(False, "Wrong. Its result is nested too deeply.")
        return CORRECT

    async def _replay(
        self, check: Function, needs: Dependencies | None, calls: Any, results: Any, advice: str
    ) -> None:
        """Tests may allow more than one right result, so they have the last word."""
        if any(
            "returns" not in each and str(each.get("raises")) not in _ERRORS for each in results
        ):
            raise _Failed(advice)
        order = {"preamble": check.preamble, "tests": check.tests}
        try:
            await self._ask(check, needs, "replay", calls=calls, results=results, **order)
        except _Failed as failure:
            raise _Failed(advice, failure.detail) from None

    async def _expected(
        self, check: Function, reference: str, needs: Dependencies | None
    ) -> tuple[list[Any], list[Any]]:
        if check.cases:
            calls = [plain.encode([case.args, {}]) for case in check.cases]
            return calls, [{"returns": plain.encode(case.expected)} for case in check.cases]
        key = hashlib.sha256(repr((check, reference, needs)).encode()).hexdigest()
        path = self.recordings / key
        if not path.exists():
            recording = json.dumps(await self._record(check, reference, needs)).encode()
            self.recordings.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(write_whole, path, recording)
        calls, results = json.loads(path.read_bytes())
        return calls, results

    async def _record(
        self, check: Function, reference: str, needs: Dependencies | None
    ) -> tuple[list[Any], list[Any]]:
        calls = [plain.encode([args, {}]) for args in check.inputs]
        order = {"preamble": check.preamble, "tests": check.tests, "calls": calls}
        action = "record" if check.tests else "call"
        try:
            reply = await self._ask(
                check, needs, action, source=_program(check, reference), **order
            )
        except _Failed as failure:
            why = f"{failure.feedback} {failure.detail}".strip()
            raise CheckerFailed(f"The reference does not pass. {why}") from None
        if not any("returns" in result for result in reply["results"]):
            raise CheckerFailed(f"No call of the reference's {check.name} returned a value.")
        return reply.get("calls", calls), reply["results"]

    async def _ask(
        self, check: Function, needs: Dependencies | None, action: str, **order: object
    ) -> dict[str, Any]:
        outcome = await self.bench.run(
            "exec python3 -B calling.py",
            programs("calling.py", "plain.py"),
            check.timeout_seconds,
            stdin=json.dumps({"do": action, "name": check.name, **order}).encode(),
            output_kb=_REPLY_KB,
            dependencies=needs,
            env={"PYTHONHASHSEED": "0"},
        )
        if outcome.ending is not Ending.EXITED:
            late = outcome.ending is Ending.TIMEOUT
            raise _Failed("It ran out of time." if late else "It broke a limit.", outcome.detail)
        try:
            reply = json.loads(outcome.output)
        except (ValueError, RecursionError):
            reply = None
        match reply:
            case {"results": list(results)} if all(isinstance(each, dict) for each in results):
                return dict(reply)
            case {"error": str(name), "detail": str(detail)} if name in _SAYINGS:
                raise _Failed(_SAYINGS[name], detail[:500])
        raise _Failed("It ended before the tests did.", outcome.errors[-500:])


def _program(check: Function, answer: str) -> str:
    """The answer may be the whole function or only its body, bare or in a code fence."""
    blocks = fenced(answer)
    defining = [block for block in blocks if f"def {check.name}" in block]
    code = defining[-1] if defining else blocks[0] if blocks else answer
    lines = code.split("\n")
    future = [line for line in lines if line.startswith("from __future__ import ")]
    return "\n".join([*future, check.preamble, *(line for line in lines if line not in future), ""])


def _advice(wrong: list[dict[str, Any]]) -> str:
    raised = (_ERRORS.get(str(result.get("raises"))) for result in wrong)
    return next(filter(None, raised), "It returned a wrong result for a hidden input.")


def _holds_nan(value: Any) -> bool:
    """NaN slips through a test such as `not error > limit`."""
    if isinstance(value, dict | list):
        return any(map(_holds_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float) and math.isnan(value)


def _same(wanted: Any, given: Any, tolerance: float) -> bool:
    """On encoded values. A tuple counts as a list, and True is not 1."""
    wanted, given = _comparable(wanted), _comparable(given)
    kinds = {type(wanted), type(given)}
    if float in kinds and kinds <= {int, float}:
        if repr(wanted) == repr(given):
            return True
        return abs(given) < 1e308 and math.isclose(
            wanted, given, rel_tol=min(tolerance, 1e-9), abs_tol=tolerance
        )
    if kinds == {list}:
        pairs = zip(wanted, given, strict=False)
        return len(wanted) == len(given) and all(_same(*pair, tolerance) for pair in pairs)
    if kinds == {dict}:
        return wanted.keys() == given.keys() and all(
            _same(wanted[key], given[key], tolerance) for key in wanted
        )
    return len(kinds) == 1 and bool(wanted == given)


def _comparable(value: Any) -> Any:
    match value:
        case {"tuple": list(items)}:
            return items
        case {"dict": list(pairs)}:
            return {"dict": sorted(pairs, key=repr)}
    return value
