"""`lamarck demo`."""

import os
import shlex
import tempfile
from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.app import lock
from lamarck.cli.agents import present_tree
from lamarck.cli.common import AsJson
from lamarck.cli.money import present_verification
from lamarck.cli.terminal import complain, dollars, report, say, table
from lamarck_ledger.errors import LamarckError

commands = typer.Typer()


class Api(StrEnum):
    OPENAI = "openai"
    ANTHROPIC = "anthropic"


@commands.command()
def demo(
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this model instead of the local one.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Its endpoint. Default: the API's maker.")
    ] = None,
    api: Annotated[Api, typer.Option(help="What the endpoint speaks.")] = Api.OPENAI,
    key_env: Annotated[
        str | None,
        typer.Option(metavar="VARIABLE", help="Holds its key. No other key is ever used."),
    ] = None,
    price: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="IN OUT", help="Dollars per million tokens. Known models need none."),
    ] = None,
    budget: Annotated[str, typer.Option(metavar="USD", help="The most it may spend.")] = "1.00",
    minutes: Annotated[float, typer.Option(min=0.01, help="How long the colony evolves.")] = 3,
    episodes: Annotated[int | None, typer.Option(min=1, help="End that sooner.")] = None,
    unseen: Annotated[int, typer.Option(min=1, max=1000, help="Tasks in the last test.")] = 30,
    seed: Annotated[int, typer.Option(help="For the tasks and the mutations.")] = 0,
    directory: Annotated[
        Path | None,
        typer.Option("--dir", metavar="DIR", help="Default: a new temporary folder."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a whole small colony on real tasks. It needs no API key."""
    import asyncio

    from lamarck.demo import setting, story
    from lamarck.demo.local_model import local_model

    tell = complain if as_json else say
    if model is None and (base_url or key_env or price or api is not Api.OPENAI):
        raise LamarckError("--base-url, --api, --key-env and --price go with --model NAME.")
    if model and not base_url and not key_env:
        raise LamarckError("Name the variable that holds the key to spend: --key-env VARIABLE.")
    if key_env and not os.environ.get(key_env):
        raise LamarckError("--key-env must name an environment variable that is set to the key.")
    if directory and directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise LamarckError(f"--dir must be a new or empty folder, and {directory} is not.")
    setting.require_tasks()
    with ExitStack() as stack:
        if model is None:
            keys = setting.local_settings(stack.enter_context(local_model()))
            tell(f"Model: {keys['name']}, on this machine. Its dollars are notional.")
        else:
            keys = setting.remote_settings(model, api.value, base_url, key_env, price)
            tell(f"Model: {model}. It may spend up to ${budget.removeprefix('$')}.")
        text = setting.settings_text(keys, budget, seed, unseen)
        folder = setting.create(directory or Path(tempfile.mkdtemp(prefix="lamarck-demo-")), text)
        tell(f"Colony: {folder.root}")
        stack.enter_context(lock.owning(folder))
        result = asyncio.run(story.play(folder, story.Plan(minutes, episodes, seed), tell))
    report(result.model_dump(mode="json"), as_json, _present)
    if not result.ledger.ok:
        raise typer.Exit(1)


def _present(result: Any) -> None:
    run = result["run"]
    say(
        f"\nIn {run['seconds']:.0f} s: episodes {run['episodes']}, births {run['births']}, "
        f"spent {dollars(run['spent'])}. {run['stop']['message']}\n"
    )
    present_tree(result["agents"])
    say()
    present_verification(result["ledger"])
    say()
    contestants = [(role, result[role]) for role in ("founder", "descendant") if result[role]]
    table(
        ["unseen tasks", "agent", "right", "95% interval", "cost"],
        (_row(role, each["name"], each["score"]) for role, each in contestants),
        result["not_compared"],
    )
    folder = shlex.quote(result["directory"])
    say(f"\nThe colony is kept. To look around: lamarck -C {folder} up --manual")


def _row(role: str, name: str, score: Any) -> list[str]:
    low, high = score["interval"]
    right = f"{score['passed']} of {score['tasks']}"
    return [role, name, right, f"{low:.0%} to {high:.0%}", dollars(score["cost"])]
