"""`lamarck jobs`: the job board."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.cli.common import AsJson, colony
from lamarck.cli.terminal import complain, dollars, one_line, report, say, table
from lamarck_ledger.errors import LamarckError

commands = typer.Typer()
jobs = typer.Typer(help="Add, audit and list jobs.", no_args_is_help=True)
commands.add_typer(jobs, name="jobs")

_FAULTS_SHOWN = 20
_MAX_UPLOAD_BYTES = 256 * 1024 * 1024
_KINDS = "exact, numeric, pattern, contains, json, function, differential or rubric."
_FINISHED = ("merged", "accepted", "done")
_UNDER_WAY = ("working", "offered", "ready", "waiting")

TestCommand = Annotated[str | None, typer.Option(help="The test command, where none is named.")]
Install = Annotated[str | None, typer.Option(help="A command that fills /deps.")]


@jobs.command()
def add(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="JSON Lines, CSV, a folder, or a BACKLOG.md.")],
    bounty: Annotated[str | None, typer.Option(metavar="USD", help="Paid for each.")] = None,
    split: Annotated[str | None, typer.Option(help="Put all in work, gate or sealed.")] = None,
    checker: Annotated[str | None, typer.Option(help=_KINDS)] = None,
    tolerance: Annotated[str | None, typer.Option(help="How far a number may be off.")] = None,
    rubric: Annotated[str | None, typer.Option(help="What a judge looks for.")] = None,
    prompt_column: str | None = None,
    answer_column: str | None = None,
    id_column: str | None = None,
    split_column: str | None = None,
    encoding: Annotated[str | None, typer.Option(help="For a file that is not UTF-8.")] = None,
    fixes: Annotated[
        int | None, typer.Option(metavar="N", help="A repository's last fixes.")
    ] = None,
    command: TestCommand = None,
    install: Install = None,
    as_json: AsJson = False,
) -> None:
    """Add jobs, and audit their checks."""
    for_a_table = {"checker": checker, "tolerance": tolerance, "rubric": rubric}
    for_a_table |= {"prompt_column": prompt_column, "answer_column": answer_column}
    for_a_table |= {"id_column": id_column, "split_column": split_column, "encoding": encoding}
    for_a_folder = {"command": command, "install": install}
    size, where = path.stat().st_size, str(path.absolute())
    with colony(context) as client:
        if path.is_dir():
            _refuse(for_a_table, "a folder")
            body = {"path": where, "bounty": bounty, "split": split, "limit": fixes, **for_a_folder}
            result = client.post("jobs", "folders" if fixes is None else "fixes", **body)
        elif path.suffix.lower() == ".md":
            _refuse({**for_a_table, **for_a_folder, "split": split, "fixes": fixes}, "a backlog")
            result = client.post("backlogs", path=where, bounty=bounty)
        elif size > _MAX_UPLOAD_BYTES:
            raise LamarckError(f"{path} is larger than {_MAX_UPLOAD_BYTES:,} bytes. Split it up.")
        else:
            _refuse({**for_a_folder, "fixes": fixes}, "a table")
            query = {"filename": path.name, "bounty": bounty, "split": split, **for_a_table}
            result = client.call("POST", ("jobs",), query={**query}, body=path.read_bytes())
    report(result, as_json, _present_import)
    places = (row["name"] or f"line {row['line']}" for row in result["rejections"])
    reasons = (row["reason"] for row in result["rejections"])
    _list([f"{path.name}, {at}: {why}" for at, why in zip(places, reasons, strict=True)])
    _list_quarantined(result)
    if result["rejected"] and not result["added"] + result["repeated"]:
        raise typer.Exit(1)


@jobs.command("ls")
def list_jobs(
    context: typer.Context,
    split: Annotated[str | None, typer.Option(help="work, gate or sealed.")] = None,
    status: Annotated[str | None, typer.Option(help="Such as open or quarantined.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs."""
    with colony(context) as client:
        report(client.get("jobs", split=split, status=status), as_json, _present_jobs)


@jobs.command()
def audit(
    context: typer.Context,
    ids: Annotated[list[str] | None, typer.Argument(help="Default: all not yet solved.")] = None,
    as_json: AsJson = False,
) -> None:
    """Test the checks again. Quarantine unsound jobs, release sound ones; exit 1 on any unsound."""
    with colony(context) as client:
        result = client.post("jobs", "audit", ids=ids)
    unsound = len(result["quarantined"])
    report(result, as_json, f"Audited {result['audited']}, quarantined {unsound}.")
    _list_quarantined(result)
    raise typer.Exit(1 if unsound else 0)


@jobs.command()
def escalate(
    context: typer.Context,
    agent: str,
    model: Annotated[list[str] | None, typer.Option(help="An alias. Default: all.")] = None,
    job: Annotated[list[str] | None, typer.Option(help="An id. Default: all work jobs.")] = None,
    tries: Annotated[int, typer.Option(help="The most runs on one model.")] = 2,
    limit: Annotated[int | None, typer.Option(help="Only the first so many jobs.")] = None,
    as_json: AsJson = False,
) -> None:
    """Do work jobs on the cheapest model, and on the next only where the checker rejects."""
    with colony(context) as client:
        ladder = {"models": model, "jobs": job, "tries": tries, "limit": limit}
        result = client.post("jobs", "escalate", agent=agent, **ladder)
    report(result, as_json, _present_escalation)


@jobs.command()
def survey(
    context: typer.Context,
    repository: Path,
    write: Annotated[bool, typer.Option(help="Save it there as a new BACKLOG.md.")] = False,
    command: TestCommand = None,
    install: Install = None,
    as_json: AsJson = False,
) -> None:
    """Draft the header of a repository's BACKLOG.md. Its tests run once, in a sandbox."""
    target = repository / "BACKLOG.md"
    if write and target.exists():
        raise LamarckError(f"{target} exists. Leave out --write to see the draft.")
    with colony(context) as client:
        given = {"path": str(repository.absolute()), "command": command, "install": install}
        result = client.post("backlogs", "survey", **given)
    if write:
        with target.open("x", encoding="utf-8") as file:
            file.write(result["draft"])
    report(result, as_json, f"Wrote {target}." if write else result["draft"])
    complain(result["finding"])


@jobs.command()
def backlog(
    context: typer.Context,
    forget: Annotated[Path | None, typer.Option(help="Stop following this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report each backlog: what is finished, what has stopped and why, and what is to come."""
    with colony(context) as client:
        if forget:
            client.post("backlogs", "forget", path=str(forget.absolute()))
        report(client.get("backlogs"), as_json, _present_backlogs)


def _refuse(options: dict[str, Any], what: str) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise LamarckError(f"--{given[0].replace('_', '-')} does not apply to {what}.")


def _list(faults: list[str]) -> None:
    for fault in faults[:_FAULTS_SHOWN]:
        complain(fault)
    if len(faults) > _FAULTS_SHOWN:
        complain(f"… and {len(faults) - _FAULTS_SHOWN} more; --json lists them all.")


def _list_quarantined(result: Any) -> None:
    _list([f"{job['id']} is quarantined. {job['reason']}" for job in result["quarantined"]])


def _present_import(result: Any) -> None:
    repeated = f", {result['repeated']} already there" * bool(result["repeated"])
    unsound = f" {len(result['quarantined'])} in quarantine." * bool(result["quarantined"])
    say(f"Added {result['added']}, rejected {result['rejected']}{repeated}.{unsound}")


def _present_jobs(listed: list[Any]) -> None:
    table(
        ["id", "split", "status", "checker", "bounty", "claims", "prompt"],
        (
            [
                job["id"],
                job["split"],
                job["status"],
                job["checker"].replace("rubric", "rubric (soft evidence)"),
                _amount(job["bounty"]),
                job["claims"],
                one_line(job["quarantine"] or job["preview"], 60),
            ]
            for job in listed
        ),
        "No jobs yet. `lamarck jobs add FILE` adds some.",
    )


def _present_escalation(result: Any) -> None:
    runs = sum(tier["runs"] for tier in result["tiers"])
    total = result | {"model": "in all", "jobs": len(result["jobs"]), "runs": runs}
    table(
        ["model", "jobs", "runs", "solved", "cost", "per solved job"],
        (
            [
                *(tier[key] for key in ("model", "jobs", "runs", "solved")),
                *(_amount(tier[key]) for key in ("cost", "cost_per_solved")),
            ]
            for tier in [*result["tiers"], total]
        ),
        "",
    )
    if soft := sum(bool(job["soft"] and job["solved_by"]) for job in result["jobs"]):
        say(f"{soft} of them passed a rubric, which is soft evidence.")
    _list(
        [f"{job['job']} has no verdict. {job['error']}" for job in result["jobs"] if job["error"]]
    )
    if result["stopped"]:
        complain(f"It stopped early. {result['stopped']}")


def _present_backlogs(reports: list[Any]) -> None:
    if not reports:
        say("No backlog yet. `lamarck jobs add BACKLOG.md` follows one.")
    for each in reports:
        say(each["path"])
        if each["problem"]:
            say(f"  Nothing is offered. {each['problem']}")
        groups: dict[str, list[Any]] = {"Finished": [], "Stopped": [], "To come": []}
        for item in each["items"]:
            stopped = "To come" if item["state"] in _UNDER_WAY else "Stopped"
            groups["Finished" if item["state"] in _FINISHED else stopped].append(item)
        for heading, items in groups.items():
            say(f"\n{heading}: {len(items)}")
            for item in items:
                branch = f" as {item['branch']}" if item["branch"] else ""
                say(f"  {item['number']}. {one_line(item['title'], 70)}: {item['state']}{branch}")
                for line in item["why"].splitlines():
                    say(f"      {line}")


def _amount(amount: str | None) -> str | None:
    return amount and dollars(amount)
