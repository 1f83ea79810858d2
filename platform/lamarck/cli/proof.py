"""Commands for trials, promotion and what leaves the colony."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.cli.client import Client
from lamarck.cli.common import AsJson, colony, folder_of
from lamarck.cli.following import follow
from lamarck.cli.genomes import require_empty, write_files
from lamarck.cli.improve import improve
from lamarck.cli.reports import progress, save_report
from lamarck.cli.terminal import complain, one_line, report, say, table, when
from lamarck_ledger.errors import LamarckError

commands = typer.Typer()
commands.command()(improve)

_VERSION_HELP = "An agent, a version id, champion, or trial:N for that trial's candidate."
Named = Annotated[str, typer.Argument(metavar="AGENT", help=_VERSION_HELP)]
_NEXT = {
    "proven": "`lamarck promote {id}` previews it.",
    "awaiting_review": "Read `lamarck trials {id} --diff`, then `lamarck review {id} approve`.",
}


class Opinion(StrEnum):
    APPROVE = "approve"
    VETO = "veto"


@commands.command()
def precheck(
    context: typer.Context,
    target: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="harness, model, genome or a path.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Exit 0 to proceed, 10 when switched off, 11 when that target is paused; else in doubt."""
    with colony(context) as client:
        result = client.get("precheck", target=target)
    report(result, as_json, _present_precheck)
    raise typer.Exit(result["code"])


@commands.command()
def trial(
    context: typer.Context,
    candidate: Named,
    against: Annotated[
        str | None, typer.Option(help="Default: the champion, or else its founder at birth.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="What may differ: harness, model, genome or a path.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="ALIAS", help="Try the same agent on a cheaper model.")
    ] = None,
    claim: Annotated[str | None, typer.Option(help="better, or cheaper and no worse.")] = None,
    as_json: AsJson = False,
) -> None:
    """Put one change through the gates. The treasury pays."""
    body: dict[str, object] = {"candidate": candidate, "against": against, "target": target}
    with colony(context) as client:
        result = follow(
            client, "trials", body | {"model": model, "claim": claim}, progress(as_json)
        )
    report(result, as_json, _present_trial)


@commands.command()
def trials(
    context: typer.Context,
    number: Annotated[int | None, typer.Argument(metavar="[TRIAL]")] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Print the trial's change.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the trials, or show one with each gate's evidence."""
    with colony(context) as client:
        if number is None:
            report(client.get("trials"), as_json, _present_trials)
        elif diff:
            change = client.get("trials", str(number), "diff")
            report(change, as_json, change["diff"])
        else:
            report(client.get("trials", str(number)), as_json, _present_trial)


@commands.command()
def review(
    context: typer.Context,
    number: Annotated[int, typer.Argument(metavar="TRIAL")],
    opinion: Opinion,
    as_json: AsJson = False,
) -> None:
    """Be the sixth gate, for a trial that no second vendor could review."""
    with colony(context) as client:
        result = client.post("trials", str(number), "review", approve=opinion is Opinion.APPROVE)
    report(result, as_json, _present_trial)


@commands.command()
def promote(
    context: typer.Context,
    number: Annotated[
        int | None, typer.Argument(metavar="[TRIAL]", help="Default: the latest that passed.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a preview diff. Once armed, also make the candidate the champion."""
    with colony(context) as client:
        result = client.post("promotion", trial=number)
    outcome = (
        "It is now the champion, which new founders start from. `lamarck rollback` undoes that."
        if result["promoted"]
        else "Nothing else changed. `lamarck arm` lets promotion take effect."
    )
    report(result, as_json, f"Wrote trial {result['trial']} to {result['preview']}.\n{outcome}")


@commands.command()
def arm(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", help="Accept what the checklist finds.")] = False,
    as_json: AsJson = False,
) -> None:
    """Walk the checklist, and let `promote` change the champion."""
    with colony(context) as client:
        if not _walk_checklist(client) and not yes:
            if not sys.stdin.isatty():
                raise LamarckError("Not armed. Run it in a terminal, or accept with --yes.")
            typer.confirm(
                "New founders will start from what you promote. Arm?", abort=True, err=True
            )
        report(client.post("promotion", "arm"), as_json, "Armed. `lamarck disarm` undoes it.")


@commands.command()
def disarm(context: typer.Context, as_json: AsJson = False) -> None:
    """Make `promote` write only previews again."""
    with colony(context) as client:
        report(client.post("promotion", "disarm"), as_json, "Disarmed.")


@commands.command()
def rollback(context: typer.Context, as_json: AsJson = False) -> None:
    """Undo the latest promotion. Agents that were born meanwhile are not changed."""
    with colony(context) as client:
        result = client.post("promotion", "rollback")
    now = f"that of trial {result['champion']['trial']}" if result["champion"] else "none"
    report(result, as_json, f"Rolled back. The champion is now {now}.")


@commands.command("report")
def latest_report(context: typer.Context, as_json: AsJson = False) -> None:
    """Show the last run's proof again, and write it as report.html."""
    with colony(context) as client:
        result = client.get("report")
        report(result, as_json, "\n".join(result["summary"]))
        save_report(client, folder_of(context).root / "report.html", as_json)


@commands.command()
def export(
    context: typer.Context,
    name: Named,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    as_json: AsJson = False,
) -> None:
    """Write a version as an agent that runs by itself, with the gates that it passed."""
    require_empty(directory)
    with colony(context) as client:
        result = client.get("export", name=name)
    write_files(directory, result["files"])
    result |= {"directory": str(directory), "files": list(result["files"])}
    standing = "It is proven" if "proven" in result["verdicts"] else "It is UNPROVEN"
    if result["verdicts"] == ["awaiting_review"]:
        standing = "It passed its sealed test, and nobody has reviewed it"
    report(
        result, as_json, f"Wrote {name} to {directory}. {standing}. EXPORT.md says how to run it."
    )


def _walk_checklist(client: Client) -> bool:
    """Whether a required item failed, in which case there is nothing to ask."""
    items = client.get("promotion", "checklist")
    for item in items:
        complain(f"[{'yes' if item['ok'] else 'NO':^3}] {item['question']} {item['detail']}")
    return any(item["required"] and not item["ok"] for item in items)


def _present_precheck(result: Any) -> None:
    (complain if result["code"] else say)(result["reason"])


def _present_trial(result: Any) -> None:
    sides = f"{result['candidate']['name']} against {result['incumbent']['name']}"
    say(f"\nTrial {result['id']}: {sides}, {result['verdict'].replace('_', ' ').upper()}")
    for number, gate in enumerate(result["gates"], 1):
        soft = " Soft evidence: a model judged." * gate["soft"]
        say(f"  {number}. {gate['gate']:<9} {gate['standing']:<10} {gate['summary']}{soft}")
        for detail in gate["details"]:
            say(f"{'':26}{one_line(detail, 1000)}")
    if result["verdict"] in _NEXT:
        say(_NEXT[result["verdict"]].format(id=result["id"]))


def _present_trials(listed: list[Any]) -> None:
    rows = (
        [
            each["id"],
            when(each["at"]),
            each["candidate"]["name"],
            each["incumbent"]["name"],
            each["target"],
            each["verdict"],
        ]
        for each in listed
    )
    headers = ["trial", "began", "candidate", "against", "target", "verdict"]
    table(headers, rows, "No trials yet. `lamarck trial AGENT` runs one.")
