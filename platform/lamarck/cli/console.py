"""Commands for the console and transcripts."""

import typer

commands = typer.Typer()
