"""Commands for culls, death and teardown."""

import typer

commands = typer.Typer()
