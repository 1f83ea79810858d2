"""Commands for running the colony."""

from typing import Annotated, Any

import typer

from lamarck.cli.common import AgentName, AsJson, colony, folder_of
from lamarck.cli.following import follow
from lamarck.cli.reports import save_report
from lamarck.cli.terminal import complain, dollars, one_line, report, say, table, when

commands = typer.Typer()


@commands.command()
def run(
    context: typer.Context,
    episodes: Annotated[int | None, typer.Option(metavar="N", help="Stop after N.")] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Start no episode after N.")
    ] = None,
    proof: Annotated[
        bool, typer.Option(help="Keep money back, and test the best agents on unseen jobs.")
    ] = True,
    as_json: AsJson = False,
) -> None:
    """Let agents work, breed and be selected, until a limit, a plateau or the budget's end."""
    body: dict[str, object] = {"episodes": episodes, "minutes": minutes, "prove": proof}
    show = complain if as_json else say
    with colony(context) as client:
        result = follow(client, "run", body, lambda progress: show(progress_line(progress)))
        report(result, as_json, present_run)
        if result["proof"]:
            save_report(client, folder_of(context).root / "report.html", as_json)


@commands.command()
def schedule(context: typer.Context, agent: AgentName, as_json: AsJson = False) -> None:
    """Show when an agent wakes next."""
    with colony(context) as client:
        report(client.get("agents", agent, "schedule"), as_json, _present_schedule)


def progress_line(progress: Any) -> str:
    text = one_line(progress["text"], 2000)
    if progress["kind"] != "episode":
        return f"{'':>5}  {text}"
    line = f"{progress['episodes']:>5}  {text:<32} {dollars(progress['cost']):>10}"
    tried = progress["recent_tried"]
    return line + f"   {progress['recent_passed']} of the last {tried} passed" * bool(tried)


def present_run(result: Any) -> None:
    say(f"\n{result['stop']['message']}\n")
    say(
        f"Episodes: {result['episodes']} in {result['seconds']:.0f} s. Born: {result['births']}. "
        f"Died: {result['deaths']}. Alive: {result['alive']}."
    )
    say(
        f"Spent {dollars(result['spent'])}; {dollars(result['budget_left'])} of the budget is left."
    )
    jobs, first, last = result["jobs"], result["first"], result["last"]
    if jobs["tried"] >= first["tried"] + last["tried"] > 0:
        say(
            f"Work jobs passed: {first['passed']} of the first {first['tried']}, "
            f"{last['passed']} of the last {last['tried']}."
        )
    elif jobs["tried"]:
        say(f"Work jobs passed: {jobs['passed']} of {jobs['tried']}.")
    if result["leaders"]:
        say()
        columns = ["name", "status", "generation", "passed", "tried"]
        rows = (
            [*(leader[column] for column in columns), dollars(leader["spent"]), leader["origin"]]
            for leader in result["leaders"]
        )
        table(["best", *columns[1:], "spent", "origin"], rows, "")
    if result["proof"]:
        say("\n" + "\n".join(result["proof"]["summary"]))


def _present_schedule(shown: Any) -> None:
    say(f"Next wake: {when(shown['next_wake']) if shown['next_wake'] else 'none is scheduled'}")
    if shown["resting"]:
        say(f"It rests, because {one_line(shown['resting'], 500)}.")
    if shown["problem"]:
        say(one_line(shown["problem"], 2000))
    rows = (
        [f"{wake['kind']} {wake['when']}", wake["due_at"] and when(wake["due_at"]), wake["task"]]
        for wake in shown["wakes"]
    )
    table(["wake", "due", "task"], rows, "Its schedule is empty.")
