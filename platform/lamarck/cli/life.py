"""Commands for running the colony."""

import typer

commands = typer.Typer()
