"""Commands for checking the colony."""

import textwrap
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lamarck.cli.common import AsJson, colony, folder_of
from lamarck.cli.terminal import report, say, table, when
from lamarck_ledger.errors import LamarckError, NotFound

if TYPE_CHECKING:
    from lamarck.doctor.drill import Row

commands = typer.Typer()
models = typer.Typer(help="Models that were paused for billing too much.", no_args_is_help=True)
commands.add_typer(models, name="models")

_MARKS = {"ok": "ok", "note": "note", "failed": "FAIL"}


@commands.command()
def doctor(
    context: typer.Context,
    drill: Annotated[
        bool, typer.Option("--drill", help="Instead, send a canary against each guard. Free.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Check the settings, the sandbox and each model, which gets one short, paid call."""
    failed = _drill(context, as_json) if drill else _examine(context, as_json)
    if failed:
        raise LamarckError(f"Failed: {', '.join(failed)}.")


@models.command("paused")
def list_paused(context: typer.Context, as_json: AsJson = False) -> None:
    """List the paused models, and why."""
    with colony(context) as client:
        report(client.get("models", "paused"), as_json, _present_pauses)


@models.command()
def resume(context: typer.Context, alias: str, as_json: AsJson = False) -> None:
    """Let a paused model be called again."""
    with colony(context) as client:
        client.post("models", "resume", alias=alias)
        report({"resumed": alias}, as_json, f"{alias} may be called again.")


def _examine(context: typer.Context, as_json: bool) -> list[str]:
    from lamarck.settings.file import BadSettings

    try:
        with colony(context) as client:
            checks = client.post("doctor")
    except BadSettings as error:  # never yet valid, so the colony does not open
        checks = [{"name": "settings", "state": "failed", "detail": str(error)}]
    failed = [check["name"] for check in checks if check["state"] == "failed"]
    report({"ok": not failed, "checks": checks}, as_json, _present_checks)
    return failed


def _drill(context: typer.Context, as_json: bool) -> list[str]:
    import asyncio

    from lamarck.doctor.drill import run_drill
    from lamarck.sandbox.settings import SandboxSettings
    from lamarck.settings.live import read_revision

    try:
        sandbox = read_revision(folder_of(context)).settings.sandbox
    except NotFound:  # outside a colony, it tries what a new one would get
        sandbox = SandboxSettings()
    rows = asyncio.run(run_drill(sandbox) if as_json else run_drill(sandbox, _present_row))
    failed = [row.promise for row in rows if not row.ok]
    result = {"ok": not failed, "drill": list(map(asdict, rows))}
    report(result, as_json, f"{len(rows) - len(failed)} of {len(rows)} promises held.")
    return failed


def _present_checks(result: Any) -> None:
    width = max(len(check["name"]) for check in result["checks"])
    for check in result["checks"]:
        head = f"{_MARKS[check['state']]:<4}  {check['name']:<{width}}  "
        say(head + textwrap.indent(check["detail"], " " * len(head)).lstrip())


def _present_row(row: "Row") -> None:
    say(f"{'ok' if row.ok else 'FAIL':<4}  {row.promise:<3}  {row.title}")
    if row.allowed is None:
        say(f"{'':11}not tried: {row.error}")
        return
    for kind, finding in (("control", row.allowed), *(("refusal", f) for f in row.refused)):
        say(f"{'':11}{kind}: {finding.expected}{'' if finding.ok else '  <- NOT SO'}")


def _present_pauses(pauses: list[Any]) -> None:
    rows = ([pause["alias"], when(pause["at"]), pause["reason"]] for pause in pauses)
    table(["model", "since", "why"], rows, "No model is paused.")
