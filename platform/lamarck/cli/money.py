"""Commands for grants, caps and the ledger."""

import shutil
import sys
from enum import StrEnum
from typing import Annotated, Any

import typer

from lamarck.cli.client import Client
from lamarck.cli.common import AgentName, AsJson, colony
from lamarck.cli.terminal import complain, dollars, report, say, table

commands = typer.Typer()
ledger = typer.Typer(help="Verify, summarise and export the ledger.", no_args_is_help=True)
commands.add_typer(ledger, name="ledger")

# So that a negative amount is refused as an amount, not as an unknown option.
_AMOUNTS = {"ignore_unknown_options": True}

Day = Annotated[str | None, typer.Option(metavar="YYYY-MM-DD", help="A UTC day, included.")]


class Capped(StrEnum):
    AGENT = "agent"
    LINEAGE = "lineage"


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"


@commands.command(context_settings=_AMOUNTS)
def grant(
    context: typer.Context,
    agent: AgentName,
    amount: Annotated[str, typer.Argument(metavar="USD")],
    as_json: AsJson = False,
) -> None:
    """Give an agent money from the treasury."""
    with colony(context) as client:
        granted = client.post("agents", agent, "grant", amount=amount)
        report(granted, as_json, f"{agent} now has {dollars(granted['balance'])}.")


@commands.command(context_settings=_AMOUNTS)
def cap(
    context: typer.Context,
    scope: Capped,
    name: str,
    amount: Annotated[str, typer.Argument(metavar="USD", help="`none` removes its own cap.")],
    as_json: AsJson = False,
) -> None:
    """Cap what one agent or lineage may spend in its life."""
    chosen = None if amount.lower() == "none" else amount
    with colony(context) as client:
        client.post("caps", scope=scope, name=name, amount=chosen)
        done = f"may spend {chosen} dollars in all" if chosen else "has no cap of its own"
        report(
            {"scope": scope, "name": name, "amount": chosen}, as_json, f"The {scope} {name} {done}."
        )


@commands.command()
def budget(context: typer.Context, as_json: AsJson = False) -> None:
    """Show spending against each cap."""
    with colony(context) as client:
        report(client.get("budget"), as_json, _present_budget)


@ledger.command()
def verify(context: typer.Context, as_json: AsJson = False) -> None:
    """Replay the ledger and the audit trail. Exits 1 on any break."""
    with colony(context) as client:
        result = client.get("ledger", "verify")
    report(result, as_json, present_verification)
    if not result["ok"]:
        raise typer.Exit(1)


@ledger.command()
def statement(
    context: typer.Context,
    by: Annotated[str, typer.Option(help="agent, lineage, model or day.")] = "agent",
    agent: str | None = None,
    lineage: str | None = None,
    model: str | None = None,
    since: Day = None,
    until: Day = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Total the spending on model calls."""
    query: dict[str, object] = {
        "by": by,
        "agent": agent,
        "lineage": lineage,
        "model": model,
        "since": since,
        "until": until,
    }
    with colony(context) as client:
        if as_csv:
            _print_file(client, "statement", query | {"format": "csv"})
        else:
            report(
                client.get("ledger", "statement", **query),
                as_json,
                lambda lines: _present_statement(by, lines),
            )


@ledger.command()
def export(
    context: typer.Context,
    form: Annotated[Format, typer.Option("--format")] = Format.CSV,
    agent: str | None = None,
    lineage: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Print every entry, oldest first."""
    with colony(context) as client:
        _print_file(
            client,
            "export",
            {"format": Format.JSON if as_json else form, "agent": agent, "lineage": lineage},
        )


def present_verification(result: Any) -> None:
    size = f"{result['entries']:,} entries and {result['events']:,} events"
    if result["ok"]:
        say(f"The ledger verifies: {size}.")
    else:
        complain("\n  ".join([f"The ledger is broken ({size}):", *result["problems"]]))


def _print_file(client: Client, what: str, query: dict[str, object]) -> None:
    with client.stream("GET", ("ledger", what), query=query) as response:
        shutil.copyfileobj(response, sys.stdout.buffer)


def _present_budget(result: Any) -> None:
    say(
        f"Spent {dollars(result['spent'])}, and {dollars(result['spent_notional'])} notional, "
        f"in {result['calls']:,} calls. The treasury holds {dollars(result['treasury'])}."
    )
    rows = (
        [c["title"], *(dollars(c[part]) for part in ("amount", "spent", "held"))]
        for c in result["caps"]
    )
    table(["cap", "amount", "spent", "held"], rows, "")


def _present_statement(by: str, lines: list[Any]) -> None:
    table(
        [by, "spent", "notional", "calls", "tokens in", "tokens out"],
        (
            [
                line["name"] or "(platform)",
                dollars(line["spent"]),
                dollars(line["spent_notional"]),
                line["calls"],
                line["input_tokens"],
                line["output_tokens"],
            ]
            for line in lines
        ),
        "No model call has been made.",
    )
