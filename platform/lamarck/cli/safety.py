"""The kill switch and the vault."""

import codecs
import getpass
import sys
from typing import Annotated, Any

import typer

from lamarck.cli.common import AsJson, colony, folder_of
from lamarck.cli.terminal import report, table, when
from lamarck_gateway.stop import StopMarker

_MAX_PIPED_BYTES = 1 << 20  # far past what the vault takes

commands = typer.Typer()
secret = typer.Typer(help="Keep secrets that agents may use and never see.", no_args_is_help=True)
commands.add_typer(secret, name="secret")


@commands.command()
def stop(context: typer.Context, as_json: AsJson = False) -> None:
    """The kill switch: refuse all spending and end every sandbox. It needs no server."""
    folder = folder_of(context)
    try:
        StopMarker(folder.stop_marker).engage("the owner")
    finally:
        # Even when a full disk refuses the marker.
        from lamarck.sandbox.halt import kill_everything

        ended = kill_everything(folder.colony_id(), folder.state)
    done = f"Stopped; {ended} running sandboxes were ended. `lamarck start` releases the colony."
    report({"stopped": True, "sandboxes_ended": ended}, as_json, done)


@commands.command()
def start(context: typer.Context, as_json: AsJson = False) -> None:
    """Release the kill switch."""
    with colony(context) as client:
        client.post("start")
        report({"stopped": False}, as_json, "The colony may run again.")


@secret.command("set")
def set_secret(
    context: typer.Context,
    name: str,
    host: Annotated[list[str], typer.Option(help="Where it may be sent. Repeat for more.")],
    agent: Annotated[list[str] | None, typer.Option(help="Who may use it. Default: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Read a value from standard input into the vault."""
    value = getpass.getpass(f"Value of {name}: ") if sys.stdin.isatty() else _piped_text()
    body: dict[str, object] = {"value": value.strip(), "hosts": host, "agents": agent}
    with colony(context) as client:
        stored = client.call("PUT", ("secrets", name), body=body)
        usage = f"Stored. An agent writes {{{{secret:{stored['name']}}}}} in a header to use it."
        report(stored, as_json, f"{usage} Its hosts must also be in egress.allow.")


@secret.command("ls")
def list_secrets(context: typer.Context, as_json: AsJson = False) -> None:
    """List the secrets' names and bindings."""
    with colony(context) as client:
        report(client.get("secrets"), as_json, _present_secrets)


@secret.command("rm")
def remove_secret(context: typer.Context, name: str, as_json: AsJson = False) -> None:
    """Remove a secret."""
    with colony(context) as client:
        client.call("DELETE", ("secrets", name))
        report({"removed": name}, as_json, f"Removed {name}.")


def _piped_text() -> str:
    """Windows starts a file with a byte order mark, and PowerShell writes UTF-16."""
    data = sys.stdin.buffer.read(_MAX_PIPED_BYTES)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")


def _present_secrets(bindings: list[Any]) -> None:
    table(
        ["name", "hosts", "agents", "set"],
        (
            [
                binding["name"],
                ", ".join(binding["hosts"]),
                "all" if binding["agents"] is None else ", ".join(binding["agents"]) or "none",
                when(binding["set_at"]),
            ]
            for binding in bindings
        ),
        "The vault is empty.",
    )
