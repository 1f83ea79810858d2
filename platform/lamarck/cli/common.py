"""What every command takes: the colony, and --json."""

from contextlib import AbstractContextManager
from typing import Annotated

import typer

from lamarck.cli.client import Client, connect
from lamarck.folder import ColonyFolder

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AgentName = Annotated[str, typer.Argument(metavar="AGENT", help="An agent's name.")]


def folder_of(context: typer.Context) -> ColonyFolder:
    return ColonyFolder.at(context.find_root().obj)


def colony(context: typer.Context) -> AbstractContextManager[Client]:
    return connect(folder_of(context))
