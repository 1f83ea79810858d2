"""Commands for trials, promotion and export."""

import typer

commands = typer.Typer()
