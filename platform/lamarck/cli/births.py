"""`lamarck spawn` and `lamarck mutations`."""

import base64
import os
import stat
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.cli.common import AsJson, colony
from lamarck.cli.terminal import complain, dollars, one_line, report, say, table
from lamarck_ledger.errors import LamarckError

commands = typer.Typer()

# The server applies the colony's own limits. These stop a wrong folder from being read whole.
MAX_FILES = 100_000
MAX_MEGABYTES = 180
_SKIPPED = frozenset({".git", "__pycache__", ".DS_Store"})


@commands.command()
def spawn(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new agent's name.")],
    genome: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Files to lay over its genome. harness/ replaces it whole."
        ),
    ] = None,
    seed: Annotated[str | None, typer.Option(metavar="USD", help="Its first balance.")] = None,
    parent: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Make a child, paid for by this agent.")
    ] = None,
    mutate: Annotated[bool, typer.Option("--mutate", help="Apply one mutation.")] = False,
    operator: Annotated[
        str | None, typer.Option(help="Mutate with this operator; `mutations` lists them.")
    ] = None,
    random_seed: Annotated[int | None, typer.Option(help="Repeat a recorded mutation.")] = None,
    style: Annotated[
        str | None, typer.Option(help="builder, concentrator, explorer or operator.")
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="AGENT", help="Copy this agent's genome, living or dead."),
    ] = None,
    version: Annotated[
        str | None, typer.Option("--version", "--at", help="Copy this version, from `genome log`.")
    ] = None,
    champion: Annotated[
        bool, typer.Option("--champion", help="Copy the agent with the best verified record.")
    ] = False,
    count: Annotated[
        int | None, typer.Option(help="Make this many founders: NAME-1, NAME-2 and so on.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a founder, or a child."""
    body = {
        "name": name,
        "files": None if genome is None else read_folder(genome),
        "seed": seed,
        "parent": parent,
        "mutate": mutate,
        "operator": operator,
        "random_seed": random_seed,
        "style": style,
        "source": source,
        "version": version,
        "champion": champion,
        "count": count,
    }
    with colony(context) as client:
        result = client.post("agents" if count is None else "founders", **body)
        born = [result] if count is None else result
        report(result, as_json, lambda _: _present_born(born))
        if genome and (problem := client.get("agents", born[0]["name"], "schedule")["problem"]):
            complain(one_line(problem, 2000))
        if count is None and (mutate or operator):
            tried = client.get("agents", name, "mutations")
            if all(attempt["fate"] != "kept" for attempt in tried):
                complain(f"{name} was born with no mutation: `lamarck mutations {name}` says why.")
    if seed is None and not Decimal(born[-1]["balance"]):
        complain("Nothing was left for a default seed. `lamarck grant AGENT USD` gives it money.")


@commands.command()
def mutations(
    context: typer.Context,
    agent: Annotated[str | None, typer.Argument(help="Show what was tried at its birth.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show each mutation operator's record."""
    with colony(context) as client:
        if agent is None:
            report(client.get("mutations"), as_json, _present_operators)
        else:
            report(client.get("agents", agent, "mutations"), as_json, _present_attempts)


def read_folder(folder: Path) -> dict[str, dict[str, object]]:
    files: dict[str, dict[str, object]] = {}
    total_bytes = 0
    for path, status in _plain_files(folder):
        total_bytes += status.st_size
        if len(files) >= MAX_FILES or total_bytes > MAX_MEGABYTES * 2**20:
            raise LamarckError(
                f"{folder} holds more than {MAX_FILES:,} files or {MAX_MEGABYTES} MB. "
                "Name a folder that holds only the genome."
            )
        files[path.relative_to(folder).as_posix()] = {
            "data": base64.b64encode(path.read_bytes()).decode(),
            "executable": bool(status.st_mode & stat.S_IXUSR),
        }
    return files


def _plain_files(root: Path) -> Iterator[tuple[Path, os.stat_result]]:
    folders = [root]
    while folders:
        for path in sorted(folders.pop().iterdir()):
            status = path.lstat()
            if path.name in _SKIPPED:
                continue
            if path.name == ".lamarck":
                raise LamarckError(f"{path} holds a colony's keys, which no agent may be given.")
            if stat.S_ISDIR(status.st_mode):
                folders.append(path)
            elif stat.S_ISREG(status.st_mode):
                yield path, status
            else:
                kind = "a symbolic link" if stat.S_ISLNK(status.st_mode) else "not a regular file"
                raise LamarckError(f"{path} is {kind}. A genome holds plain files only.")


def _present_born(agents: list[Any]) -> None:
    for agent in agents:
        to = f" to {agent['parent']}" if agent["parent"] else ""
        say(f"{agent['name']} was born{to} with {dollars(agent['balance'])} ({agent['origin']}).")


def _present_operators(operators: list[Any]) -> None:
    counts = ["kept", "dropped", "better", "not_better"]
    table(
        ["operator", "enabled", *(count.replace("_", " ") for count in counts)],
        (
            [o["operator"], "yes" if o["enabled"] else "no", *(o[count] for count in counts)]
            for o in operators
        ),
        "No operators.",
    )


def _present_attempts(attempts: list[Any]) -> None:
    table(
        ["operator", "fate", "random seed", "what"],
        (
            [a["operator"], a["fate"].replace("_", " "), a["random_seed"], a["summary"]]
            for a in attempts
        ),
        "No mutation was tried at its birth.",
    )
