"""Commands that look at agents, or act on one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from lamarck.cli.common import AgentName, AsJson, colony
from lamarck.cli.terminal import complain, dollars, one_line, report, say, table, when

commands = typer.Typer()

# Deeper than this, the tree is drawn no further to the right, so a long line of descent still fits.
_MAX_INDENT = 24


@commands.command("ls")
def list_agents(
    context: typer.Context,
    living: Annotated[bool, typer.Option("--living", help="Leave out the dead.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the agents."""
    with colony(context) as client:
        agents = client.get("agents", status=["alive", "suspended"] if living else None)
        report(agents, as_json, present_agents)


@commands.command()
def show(context: typer.Context, agent: AgentName, as_json: AsJson = False) -> None:
    """Show one agent."""
    with colony(context) as client:
        report(client.get("agents", agent), as_json, _present_agent)


@commands.command()
def tree(context: typer.Context, as_json: AsJson = False) -> None:
    """Draw the family tree."""
    with colony(context) as client:
        agents = client.get("agents")
        children = _children_of(agents)
        named = [a | {"children": [c["name"] for c in children[a["name"]]]} for a in agents]
        report(named, as_json, present_tree)


@commands.command()
def wake(
    context: typer.Context,
    agent: AgentName,
    task: Annotated[str | None, typer.Option(help="What to ask of it.")] = None,
    job: Annotated[str | None, typer.Option(help="The id of a work job to give it.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run one episode and wait for it."""
    with colony(context) as client:
        report(client.post("agents", agent, "wake", task=task, job=job), as_json, _present_wake)


@commands.command()
def log(
    context: typer.Context,
    agent: AgentName,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many episodes.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List an agent's latest episodes."""
    with colony(context) as client:
        report(client.get("agents", agent, "episodes", limit=limit)[::-1], as_json, _present_log)


@commands.command()
def suspend(context: typer.Context, agent: AgentName, as_json: AsJson = False) -> None:
    """Pause one agent at once."""
    with colony(context) as client:
        report(client.post("agents", agent, "suspend"), as_json, f"{agent} is suspended.")


@commands.command()
def resume(context: typer.Context, agent: AgentName, as_json: AsJson = False) -> None:
    """Let a suspended agent run again."""
    with colony(context) as client:
        report(client.post("agents", agent, "resume"), as_json, f"{agent} may run again.")


@commands.command()
def protect(
    context: typer.Context,
    agent: AgentName,
    off: Annotated[bool, typer.Option("--off", help="End the protection.")] = False,
    as_json: AsJson = False,
) -> None:
    """Keep an agent out of culls."""
    with colony(context) as client:
        done = f"{agent} is {'no longer ' * off}protected."
        report(client.post("agents", agent, "protect", on=not off), as_json, done)


@commands.command()
def message(context: typer.Context, agent: AgentName, text: str, as_json: AsJson = False) -> None:
    """Leave an agent a message for its next wake."""
    with colony(context) as client:
        client.post("agents", agent, "messages", text=text)
        report({"agent": agent}, as_json, f"{agent} will read it at its next wake.")


def present_agents(agents: list[Any]) -> None:
    table(
        ["name", "status", "parent", "balance", "spent", "earned", "episodes", "jobs"],
        (
            [
                a["name"],
                a["status"],
                a["parent"],
                *(dollars(a[amount]) for amount in ("balance", "spent", "earned")),
                a["episodes"],
                _jobs(a),
            ]
            for a in agents
        ),
        "No agents yet. `lamarck spawn NAME` makes one.",
    )


def present_tree(agents: list[Any]) -> None:
    say("\n".join(_tree_lines(agents)) or "No agents yet. `lamarck spawn NAME` makes one.")


def _children_of(agents: list[Any]) -> dict[str | None, list[Any]]:
    children = defaultdict(list)
    for agent in agents:
        children[agent["parent"]].append(agent)
    return children


def _tree_lines(agents: list[Any]) -> Iterator[str]:
    children = _children_of(agents)
    pending = [(founder, "", "") for founder in reversed(children[None])]
    while pending:
        agent, branch, indent = pending.pop()
        state = "" if agent["status"] == "alive" else f" ({agent['status']})"
        facts = f"jobs {_jobs(agent)}, earned {dollars(agent['earned'])}"
        yield f"{branch}{agent['name']}{state}  {facts}  {one_line(agent['origin'], 80)}"
        if len(indent) > 3 * _MAX_INDENT:
            indent = "…  " + indent[6:]
        for place, child in enumerate(reversed(children[agent["name"]])):
            twig, below = ("├─ ", "│  ") if place else ("└─ ", "   ")
            pending.append((child, indent + twig, indent + below))


def _jobs(agent: Any) -> str:
    return f"{agent['jobs_passed']}/{agent['jobs_tried']}"


def _present_agent(agent: Any) -> None:
    notional = f" ({dollars(agent['spent_notional'])} notional)" * (
        agent["spent_notional"] != "0.00"
    )
    lines = {
        "status": agent["status"] + ", protected" * agent["protected"],
        "parent": agent["parent"],
        "lineage": f"{agent['lineage']}, generation {agent['generation']}",
        "origin": agent["origin"],
        "born": when(agent["born_at"]),
        "died": agent["died_at"] and f"{when(agent['died_at'])}: {agent['cause_of_death']}",
        "balance": dollars(agent["balance"]),
        "spent": dollars(agent["spent"]) + notional,
        "earned": dollars(agent["earned"]),
        "episodes": str(agent["episodes"]),
        "jobs": f"{agent['jobs_passed']} passed of {agent['jobs_tried']}",
    }
    say(agent["name"])
    for label, value in lines.items():
        if value:
            say(f"  {label:<9} {one_line(value)}")


def _verdict(episode: Any) -> str | None:
    if episode["job"] is None:
        return None
    word = {True: "passed", False: "failed", None: "not answered"}[episode["passed"]]
    return f"{episode['job']} {word}"


def _present_wake(episode: Any) -> None:
    if episode["output"]:
        say(episode["output"].rstrip("\n"))
    if episode["status"] == "ok" and episode["excused"] and episode["detail"]:
        complain(episode["detail"])
    elif episode["errors"] and (episode["status"] != "ok" or episode["excused"]):
        complain(episode["errors"][-4000:].rstrip("\n"))
    parts = [
        f"{episode['episode']}: {episode['status']}",
        episode["detail"] * (episode["status"] != "ok"),
        f"{episode['harness'].replace('_', ' ')} harness",
        f"cost {dollars(episode['cost'])}",
        episode["job"] and f"job {_verdict(episode)}, earned {dollars(episode['earned'])}",
    ]
    say(", ".join(filter(None, parts)))


def _present_log(episodes: list[Any]) -> None:
    table(
        ["episode", "started", "status", "harness", "cost", "earned", "job", "output"],
        (
            [
                e["episode"],
                when(e["started_at"]),
                e["status"],
                e["harness"],
                dollars(e["cost"]),
                dollars(e["earned"]),
                _verdict(e),
                one_line(e["output"], 50),
            ]
            for e in episodes
        ),
        "No episodes yet.",
    )
