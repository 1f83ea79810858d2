"""Commands for the console, for access to the Owner API, and for transcripts."""

import textwrap
import time
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from lamarck.cli.client import Client
from lamarck.cli.common import AsJson, colony
from lamarck.cli.terminal import dollars, one_line, report, say, table, when
from lamarck_ledger.errors import Conflict

commands = typer.Typer()
access = typer.Typer(help="Sessions, and tokens for the Owner API.", no_args_is_help=True)
commands.add_typer(access, name="access")

ReadOnly = Annotated[bool, typer.Option("--read-only", help="It can look, and change nothing.")]

_FOLLOW_SECONDS = 0.5


def _role(read_only: bool) -> str:
    return "read-only" if read_only else "owner"


@commands.command()
def console(context: typer.Context, read_only: ReadOnly = False, as_json: AsJson = False) -> None:
    """Print a link that signs one browser in to the console, once."""
    with colony(context) as client:
        if not client.address.lasting:
            raise Conflict("The console is not up. `lamarck up` starts it, and prints a link.")
        link = client.post("access", "links", role=_role(read_only))
    report(link, as_json, link["url"])


@access.command()
def token(
    context: typer.Context,
    label: Annotated[str, typer.Argument(help="What it is for.")],
    read_only: ReadOnly = False,
    days: Annotated[float | None, typer.Option(help="Unset: until it is revoked.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token for the Owner API. It is shown this once."""
    with colony(context) as client:
        made = client.post("access", "tokens", label=label, role=_role(read_only), days=days)
    report(made, as_json, made["secret"])


@access.command("ls")
def list_access(context: typer.Context, as_json: AsJson = False) -> None:
    """List unused links, browser sessions and tokens."""
    with colony(context) as client:
        report(client.get("access"), as_json, _present_access)


@access.command()
def revoke(
    context: typer.Context,
    credential: Annotated[str, typer.Argument(metavar="ID", help="From `access ls`.")],
    as_json: AsJson = False,
) -> None:
    """End a link, a session or a token."""
    with colony(context) as client:
        client.call("DELETE", ("access", credential))
    report({"revoked": credential}, as_json, f"Revoked {credential}.")


@access.command()
def webhook_secret(context: typer.Context, as_json: AsJson = False) -> None:
    """Print the secret that the webhook's deliveries are signed with."""
    with colony(context) as client:
        found = client.post("access", "webhook-secret")
    report(found, as_json, found["secret"])


@commands.command()
def transcript(
    context: typer.Context,
    episode: Annotated[str, typer.Argument(help="From `lamarck log AGENT`, such as ada.3.")],
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until it ends.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print an episode's model calls, tool calls and network requests."""
    with colony(context) as client:
        steps = _steps(client, episode, follow)
        report(list(steps) if as_json else steps, as_json, _present_steps)


def _steps(client: Client, episode: str, follow: bool) -> Iterator[dict[str, Any]]:
    cursors: dict[str, int] = {}
    while True:
        # Asked first, so that the last page is read after the end.
        running = follow and client.get("episodes", episode)["status"] == "running"
        page = client.get("episodes", episode, "transcript", **cursors)
        yield from (step | page["threads"][step["permit"]] for step in page["steps"])
        cursors = {name: page[name] for name in ("after", "after_event")}
        if not page["more"]:
            if not running:
                return
            time.sleep(_FOLLOW_SECONDS)


def _present_steps(steps: Iterator[dict[str, Any]]) -> None:
    step = None
    for step in steps:
        tokens = f"{step['input_tokens']:,} in, {step['output_tokens']:,} out"
        about = [
            when(step["at"]),
            step["depth"] and f"[sub-agent {step['label']}]",
            step["kind"] + ("" if step["seen"] else " (the harness's word)"),
            step["title"],
            step["outcome"],
            step["kind"] == "reply" and f"{tokens}, {dollars(step['cost'])}",
        ]
        indent = "    " * step["depth"]
        say(indent + "  ".join(one_line(part, 400) for part in about if part))
        problem = [{"role": "problem", "text": step["problem"]}] if step["problem"] else []
        for passage in [*step["passages"], *problem]:
            say(f"{indent}  {one_line(passage['role'])}:")
            # The bar keeps an agent's text from passing for a step.
            say(textwrap.indent(passage["text"].rstrip(), f"{indent}  | ", lambda _: True))
    if step is None:
        say("Nothing is recorded: it made no calls, or its transcript has been erased.")


def _present_access(credentials: list[Any]) -> None:
    table(
        ["id", "kind", "role", "made", "expires", "label"],
        (
            [
                *(each[name] for name in ("id", "kind", "role")),
                when(each["made_at"]),
                each["expires_at"] and when(each["expires_at"]),
                each["label"],
            ]
            for each in credentials
        ),
        "Nobody has access. `lamarck console` prints a link.",
    )
