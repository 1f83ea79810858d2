"""`lamarck jobs`: the job board."""

from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.cli.common import AsJson, colony
from lamarck.cli.terminal import complain, dollars, one_line, report, say, table
from lamarck_ledger.errors import LamarckError

commands = typer.Typer()
jobs = typer.Typer(help="Add and list jobs.", no_args_is_help=True)
commands.add_typer(jobs, name="jobs")

_REJECTIONS_SHOWN = 20
_MAX_UPLOAD_BYTES = 256 * 1024 * 1024


@jobs.command()
def add(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="JSON Lines or CSV, with prompt and answer.")],
    bounty: Annotated[str | None, typer.Option(metavar="USD", help="Paid for each.")] = None,
    split: Annotated[str | None, typer.Option(help="Put all in work, gate or sealed.")] = None,
    prompt_column: str = "prompt",
    answer_column: str = "answer",
    id_column: str | None = None,
    split_column: str | None = None,
    encoding: Annotated[str | None, typer.Option(help="For a file that is not UTF-8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Add the jobs in a file."""
    if path.stat().st_size > _MAX_UPLOAD_BYTES:
        raise LamarckError(f"{path} is larger than {_MAX_UPLOAD_BYTES:,} bytes. Split it up.")
    query: dict[str, object] = {
        "filename": path.name,
        "bounty": bounty,
        "split": split,
        "encoding": encoding,
        "prompt_column": prompt_column,
        "answer_column": answer_column,
        "id_column": id_column,
        "split_column": split_column,
    }
    with colony(context) as client:
        result = client.call("POST", ("jobs",), query=query, body=path.read_bytes())
    report(result, as_json, _present_import)
    for row in result["rejections"][:_REJECTIONS_SHOWN]:
        complain(f"{path.name}, line {row['line']}: {row['reason']}")
    if result["rejected"] > _REJECTIONS_SHOWN and not as_json:
        complain(f"… and {result['rejected'] - _REJECTIONS_SHOWN} more; --json lists them all.")
    if result["rejected"] and not result["added"] + result["repeated"]:
        raise typer.Exit(1)


@jobs.command("ls")
def list_jobs(
    context: typer.Context,
    split: Annotated[str | None, typer.Option(help="work, gate or sealed.")] = None,
    status: Annotated[str | None, typer.Option(help="open, claimed, solved or retired.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs."""
    with colony(context) as client:
        report(client.get("jobs", split=split, status=status), as_json, _present_jobs)


def _present_import(result: Any) -> None:
    repeated = f", {result['repeated']} already there" * bool(result["repeated"])
    say(f"Added {result['added']}, rejected {result['rejected']}{repeated}.")


def _present_jobs(listed: list[Any]) -> None:
    table(
        ["id", "split", "status", "bounty", "claims", "prompt"],
        (
            [
                job["id"],
                job["split"],
                job["status"],
                job["bounty"] and dollars(job["bounty"]),
                job["claims"],
                one_line(job["preview"], 60),
            ]
            for job in listed
        ),
        "No jobs yet. `lamarck jobs add FILE` adds some.",
    )
