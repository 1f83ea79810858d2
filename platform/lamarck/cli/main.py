"""Gathers the commands, and turns every expected failure into one message."""

import io
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from lamarck.app.signals import ending_signals
from lamarck.cli import (
    agents,
    births,
    colony,
    console,
    death,
    demo,
    doctor,
    genomes,
    jobs,
    life,
    money,
    proof,
    safety,
)
from lamarck.cli.terminal import complain
from lamarck_ledger.errors import LamarckError

app = typer.Typer(
    help="Run agents that rewrite their own harness, inside limits that they cannot change.",
    no_args_is_help=True,
    add_completion=False,
    # Rich's tracebacks print local variables, which may be keys; and plain help starts faster.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (
    demo,
    colony,
    doctor,
    life,
    console,
    births,
    agents,
    genomes,
    jobs,
    money,
    safety,
    death,
    proof,
):
    app.add_typer(group.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("lamarck-agents"))
        raise typer.Exit


@app.callback()
def choose_colony(
    context: typer.Context,
    directory: Annotated[Path, typer.Option("-C", metavar="DIR", help="The colony.")] = Path(),
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    context.obj = directory


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # An agent may print what the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Like Ctrl-C, so that a colony served by this process winds down.
    for number in ending_signals():
        signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="lamarck")
    except LamarckError as error:
        complain(str(error))
        sys.exit(1)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        complain(f"{where}{error.strerror or error}")
        sys.exit(1)
