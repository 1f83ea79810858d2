"""`lamarck genome`: read and restore versions."""

import base64
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.cli.births import read_folder
from lamarck.cli.common import AgentName, AsJson, colony
from lamarck.cli.terminal import one_line, report, say, table, when
from lamarck_ledger.errors import Conflict

commands = typer.Typer()
genome = typer.Typer(help="Read, compare and restore genomes.", no_args_is_help=True)
commands.add_typer(genome, name="genome")

AtVersion = Annotated[
    str | None, typer.Option("--version", "--at", help="A version from `genome log`, or its start.")
]


class Edits(StrEnum):
    APPLY = "apply"
    HOLD = "hold"
    DEFAULT = "default"


@genome.command()
def checkout(
    context: typer.Context,
    agent: AgentName,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    version: AtVersion = None,
    as_json: AsJson = False,
) -> None:
    """Write a genome into a folder. An agent wrote these files: read before you run them."""
    require_empty(directory)
    with colony(context) as client:
        files = client.get("agents", agent, "genome", version=version)
    write_files(directory, files)
    result = {"directory": str(directory), "files": list(files)}
    report(result, as_json, f"Wrote {len(files)} files to {directory}.")


def require_empty(directory: Path) -> None:
    if directory.exists() and any(directory.iterdir()):
        raise Conflict(f"{directory} is not empty. Name a new folder.")


def write_files(directory: Path, files: dict[str, Any]) -> None:
    for name, file in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # Exclusive, so that two names which this file system treats as one are an error.
        with path.open("xb") as written:
            written.write(base64.b64decode(file["data"]))
        if file["executable"]:
            path.chmod(path.stat().st_mode | 0o100)


@genome.command()
def put(
    context: typer.Context,
    agent: AgentName,
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="Laid out as the genome is.")],
    as_json: AsJson = False,
) -> None:
    """Lay a folder's files over a genome, as a new version. Nothing is deleted."""
    files = read_folder(directory)
    with colony(context) as client:
        report(client.post("agents", agent, "genome", files=files), as_json, _present_change)


@genome.command()
def cat(
    context: typer.Context,
    agent: AgentName,
    path: str,
    version: AtVersion = None,
    as_json: AsJson = False,
) -> None:
    """Print one file of a genome."""
    query: dict[str, object] = {"path": path, "version": version}
    with (
        colony(context) as client,
        client.stream("GET", ("agents", agent, "genome", "file"), query=query) as response,
    ):
        data = response.read()
    if as_json or sys.stdout.isatty():
        text = data.decode(errors="replace")
        report({"path": path, "text": text}, as_json, text.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(data)


@genome.command()
def diff(
    context: typer.Context,
    agent: AgentName,
    against: Annotated[
        str,
        typer.Argument(
            help="parent, birth, previous, last-good, reference, an agent or a version."
        ),
    ] = "parent",
    version: AtVersion = None,
    as_json: AsJson = False,
) -> None:
    """Show how a genome differs from another. A founder's parent is the template."""
    with colony(context) as client:
        result = client.get("agents", agent, "genome", "diff", against=against, version=version)
    report(result, as_json, result["diff"].removesuffix("\n") or "No difference.")


@genome.command()
def log(
    context: typer.Context,
    agent: AgentName,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many versions.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List a genome's versions, newest first."""
    with colony(context) as client:
        report(
            client.get("agents", agent, "genome", "versions", limit=limit), as_json, _present_log
        )


@genome.command()
def revert(
    context: typer.Context,
    agent: AgentName,
    version: Annotated[str, typer.Argument(help="A version from `genome log`, or its start.")],
    harness_only: Annotated[bool, typer.Option("--harness-only", help="Only harness/.")] = False,
    as_json: AsJson = False,
) -> None:
    """Restore an old version as a new one. Lessons, ideas and history are kept."""
    with colony(context) as client:
        made = client.post(
            "agents", agent, "genome", "revert", version=version, harness_only=harness_only
        )
        report(made, as_json, _present_change)


@genome.command()
def approve(
    context: typer.Context, agent: AgentName, version: AtVersion = None, as_json: AsJson = False
) -> None:
    """Install the harness edit that waits for you."""
    with colony(context) as client:
        report(
            client.post("agents", agent, "genome", "approve", version=version),
            as_json,
            _present_change,
        )


@genome.command()
def upgrade(context: typer.Context, agent: AgentName, as_json: AsJson = False) -> None:
    """Give an agent the reference harness of this version of Lamarck, as a recorded edit."""
    with colony(context) as client:
        report(client.post("agents", agent, "genome", "upgrade"), as_json, _present_change)


@genome.command()
def edits(context: typer.Context, agent: AgentName, policy: Edits, as_json: AsJson = False) -> None:
    """Apply one agent's harness edits unasked, hold them for you, or follow the colony."""
    with colony(context) as client:
        on = {Edits.APPLY: True, Edits.HOLD: False}.get(policy)
        report(
            client.post("agents", agent, "auto-apply", on=on),
            as_json,
            f"{agent}'s edits: {policy}.",
        )


def _present_change(version: Any) -> None:
    say(f"{version['agent']} is now at {version['version'][:10]}: {version['summary']}.")


def _present_log(versions: list[Any]) -> None:
    table(
        ["version", "when", "kind", "harness", "change"],
        (
            [
                v["version"][:10],
                when(v["at"]),
                v["kind"],
                {True: "stands", False: "failed", None: None}[v["stands"]],
                v["summary"] + (f": {one_line(v['reason'], 80)}" if v["reason"] else ""),
            ]
            for v in versions
        ),
        "No versions.",
    )
