"""Commands for culls, death and teardown."""

import sys
from typing import Annotated, Any

import typer

from lamarck.cli.common import AgentName, AsJson, colony
from lamarck.cli.terminal import dollars, one_line, report, say, table
from lamarck_ledger.errors import LamarckError

commands = typer.Typer()
appeals = typer.Typer(invoke_without_command=True)
resources = typer.Typer(invoke_without_command=True)
commands.add_typer(appeals, name="appeals")
commands.add_typer(resources, name="resources")

Id = Annotated[int, typer.Argument(metavar="ID")]


@commands.command()
def cull(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show who would go.")] = False,
    no_grace: Annotated[bool, typer.Option("--no-grace", help="Judge newborns too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Rank the agents, and kill those that are broke or under the cull line."""
    with colony(context) as client:
        ask = client.get if dry_run else client.post
        report(ask("cull", grace=not no_grace), as_json, _present_cull)


@commands.command()
def kill(context: typer.Context, agent: AgentName, as_json: AsJson = False) -> None:
    """End an agent for good, and destroy what it made."""
    with colony(context) as client:
        report(client.post("agents", agent, "kill"), as_json, _present_death)


@commands.command()
def teardown(
    context: typer.Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """End the colony: kill every agent, destroy what they made, and stop. It needs no server."""
    if not yes and sys.stdin.isatty():
        typer.confirm("Every agent will die, and that is final. Go on?", abort=True, err=True)
    with colony(context) as client:
        ended = client.post("teardown")
    report(ended, as_json, _present_teardown)
    if ended["left"] or ended["unlisted"]:
        raise LamarckError(
            "Not everything is known to be gone, and a stopped colony sends nothing. Run "
            "`lamarck start`, then `lamarck teardown` again or `lamarck resources retry ID`."
        )


@appeals.callback()
def list_appeals(context: typer.Context, as_json: AsJson = False) -> None:
    """List the condemned and their appeals, or overrule Anubis."""
    if context.invoked_subcommand is None:
        with colony(context) as client:
            report(client.get("appeals"), as_json, _present_cases)


@appeals.command()
def spare(context: typer.Context, case: Id, as_json: AsJson = False) -> None:
    """Give the agent a reprieve, whatever Anubis ruled."""
    with colony(context) as client:
        decided = client.post("appeals", str(case), spare=True)
        report(decided, as_json, f"{decided['agent']} is reprieved.")


@appeals.command()
def deny(context: typer.Context, case: Id, as_json: AsJson = False) -> None:
    """Carry out the sentence now, whatever Anubis ruled."""
    with colony(context) as client:
        decided = client.post("appeals", str(case), spare=False)
        report(decided, as_json, f"{decided['agent']} is dead.")


@resources.callback()
def list_resources(
    context: typer.Context,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also what is gone.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what agents have made, or deal with what a teardown left."""
    if context.invoked_subcommand is None:
        with colony(context) as client:
            found = client.get("resources", agent=agent, everything=everything)
            report(found, as_json, _present_resources)


@resources.command()
def retry(context: typer.Context, resource: Id, as_json: AsJson = False) -> None:
    """Try once more to destroy a resource."""
    with colony(context) as client:
        tried = client.post("resources", str(resource), "retry")
    report(tried, as_json, f"Resource {resource} is {tried['state']}.")
    if tried["state"] != "gone":
        raise LamarckError(f"It may still exist: {tried['error']}")


@resources.command()
def resolve(context: typer.Context, resource: Id, as_json: AsJson = False) -> None:
    """Say that you have dealt with a resource yourself."""
    with colony(context) as client:
        resolved = client.post("resources", str(resource), "resolve")
        report(resolved, as_json, f"Resource {resource} is off Charon's hands.")


@resources.command()
def sweep(context: typer.Context, as_json: AsJson = False) -> None:
    """Find and destroy orphans."""
    with colony(context) as client:
        swept = client.post("sweep")
    report(swept, as_json, f"Orphans found: {len(swept['orphans'])}.")
    if swept["unlisted"]:
        raise LamarckError(f"Could not list {', '.join(swept['unlisted'])}: see `lamarck flags`.")


def _present_cull(view: Any) -> None:
    amounts = ("balance", "earned", "spent", "rent", "fitness")
    table(
        ["rank", "agent", *amounts, "fate", "reason"],
        (
            [
                each["rank"],
                each["name"],
                *(dollars(each[amount]) for amount in amounts),
                each["fate"],
                each["reason"],
            ]
            for each in view["agents"]
        ),
        "No agent is alive.",
    )
    notes = [f"Round {view['round']:.1f}."]
    if view["line"] is not None:
        notes.append(f"The cull line is {dollars(view['line'])}.")
    if view["paused"]:
        notes.append("Scheduled culls are paused, as no paid work exists.")
    elif view["next_cull"] is not None:
        notes.append(f"The next scheduled cull is in {view['next_cull']:.1f} rounds.")
    say(" ".join(notes + ["Nobody was culled: this is a preview."] * view["dry_run"]))


def _present_death(dead: Any) -> None:
    say(f"{dead['name']} is dead, and its estate is back in the treasury.")
    if dead["left"]:
        say("These are not yet known to be gone. Charon tries again whenever the colony runs:")
        _present_resources(dead["left"])


def _present_teardown(ended: Any) -> None:
    say(f"Agents ended: {len(ended['killed'])}. The colony is stopped; its records stay readable.")
    _present_resources(ended["left"])


def _present_resources(found: list[Any]) -> None:
    columns = ["id", "agent", "kind", "name", "state", "error"]
    table(columns, ([each[column] for column in columns] for each in found), "No resources.")


def _present_cases(found: list[Any]) -> None:
    table(
        ["id", "agent", "state", "rounds left", "reason", "plea", "anubis"],
        (
            [
                case["id"],
                case["agent"],
                case["state"],
                None if case["rounds_left"] is None else f"{case['rounds_left']:.1f}",
                case["reason"],
                one_line(case["plea"], 60),
                one_line(case["opinion"], 60),
            ]
            for case in found
        ),
        "Nobody has been condemned.",
    )
