"""Commands for the colony as a whole."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.app import lock
from lamarck.cli.client import loading
from lamarck.cli.common import AsJson, colony, folder_of
from lamarck.cli.terminal import complain, one_line, report, say, table, when
from lamarck.settings.starter import Preset
from lamarck_ledger.errors import Conflict

commands = typer.Typer()

# Long enough for a passing command, such as `lamarck ls`, to finish.
_LOCK_SECONDS = 10


@commands.command()
def init(
    context: typer.Context,
    directory: Annotated[Path, typer.Argument(metavar="DIR")] = Path(),
    preset: Annotated[
        Preset, typer.Option(help="Count births, rent and culls in episodes, or by the clock.")
    ] = Preset.EXPERIMENT,
    as_json: AsJson = False,
) -> None:
    """Create a colony."""
    from lamarck.app.creation import create_colony

    root = create_colony(context.obj / directory, preset).root
    next_steps = (
        f"Created a colony in {root}. Next, in that folder:\n"
        "  edit lamarck.yaml          your model, its key's variable, and the budget\n"
        "  lamarck doctor             checks the model and the sandbox\n"
        "  lamarck jobs add FILE      tasks with answers, as CSV or JSON Lines\n"
        "  lamarck spawn NAME         a founder\n"
        "  lamarck run                lets it work, breed and be selected"
    )
    report({"directory": str(root), "preset": preset}, as_json, next_steps)


@commands.command()
def up(
    context: typer.Context,
    port: Annotated[int, typer.Option(help="0 picks a free one.")] = 0,
    manual: Annotated[
        bool, typer.Option("--manual", help="No wakes, rent or culls unless asked.")
    ] = False,
) -> None:
    """Serve the colony in the foreground, until Ctrl-C."""

    def ready(link: str, sandbox: str) -> None:
        say(f"Sandbox: {sandbox}")
        say(f"Lamarck is up at {link}")

    folder = folder_of(context)
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        with lock.owning(folder) as owned:
            if owned:
                with loading():
                    from lamarck.app.server import serve_until_signalled

                serve_until_signalled(
                    folder, host="127.0.0.1", port=port, manual=manual, ready=ready, warn=complain
                )
                return
        other = lock.announced(folder)
        if other and other.lasting:
            raise Conflict(f"This colony is already served, at {other.url}.")
        if time.monotonic() > deadline:
            raise Conflict("Another lamarck command is running this colony. Wait for it to end.")
        time.sleep(0.1)


@commands.command("set", context_settings={"ignore_unknown_options": True})
def set_setting(
    context: typer.Context,
    key: Annotated[str, typer.Argument(help="Dotted, such as budget.total.")],
    value: Annotated[str, typer.Argument(help="YAML. null removes the key.")],
    as_json: AsJson = False,
) -> None:
    """Change one setting in lamarck.yaml."""
    with colony(context) as client:
        client.post("settings", key=key, value=value)
        report({"key": key, "value": value}, as_json, f"{key} is now {value}.")


@commands.command()
def flags(
    context: typer.Context,
    resolved: Annotated[bool, typer.Option("--all", help="Resolved ones too.")] = False,
    resolve: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Mark as dealt with.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Read the owner's inbox."""
    with colony(context) as client:
        for flag in resolve or ():
            client.post("flags", str(flag), "resolve")
        report(client.get("flags", resolved=resolved), as_json, _present_flags)


@commands.command()
def events(
    context: typer.Context,
    agent: str | None = None,
    kind: Annotated[list[str] | None, typer.Option(help="Such as agent.born.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many events.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Read the end of the audit trail."""
    with colony(context) as client:
        report(
            client.get("events", agent=agent, kind=kind, limit=limit)[::-1],
            as_json,
            _present_events,
        )


def _present_flags(listed: list[Any]) -> None:
    if not listed:
        say("Nothing needs you.")
    for flag in listed:
        notes = f" ×{flag['count']}" * (flag["count"] > 1) + " (resolved)" * bool(
            flag["resolved_at"]
        )
        say(f"{flag['id']:>4}  {when(flag['last_raised_at'])}  {flag['kind']}{notes}")
        say(f"      {one_line(flag['summary'], 2000)}")
        if flag["text"]:
            say(f"      > {one_line(flag['text'][-300:], 300)}")


def _present_events(listed: list[Any]) -> None:
    table(
        ["id", "when", "kind", "actor", "agent", "facts"],
        (
            [
                *(event["id"], when(event["at"]), event["kind"], event["actor"], event["agent"]),
                " ".join(f"{name}={value}" for name, value in event["facts"].items()),
            ]
            for event in listed
        ),
        "Nothing has happened yet.",
    )
