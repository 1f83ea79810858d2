"""Commands for checking the colony."""

import typer

commands = typer.Typer()
