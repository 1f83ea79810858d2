"""What every command takes: the colony, and --json."""

from contextlib import AbstractContextManager
from typing import Annotated

import typer

from lamarck.app.creation import find_colony
from lamarck.app.lock import Stay
from lamarck.cli.client import Client, connect
from lamarck.folder import ColonyFolder

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AgentName = Annotated[str, typer.Argument(metavar="AGENT", help="An agent's name.")]

# Every other command is over in a moment.
_STAYS = {
    "run": Stay.RUN,
    "trial": Stay.RUN,
    "jobs escalate": Stay.RUN,
    "jobs survey": Stay.EPISODE,
    "jobs audit": Stay.EPISODE,
    "wake": Stay.EPISODE,
    "cull": Stay.EPISODE,
}


def folder_of(context: typer.Context) -> ColonyFolder:
    return find_colony(context.find_root().obj)


def colony(context: typer.Context) -> AbstractContextManager[Client]:
    command = context.command_path.removeprefix(f"{context.find_root().command_path} ")
    return connect(folder_of(context), _STAYS.get(command, Stay.MOMENT))
