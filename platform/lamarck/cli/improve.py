"""`lamarck improve`: one prompt or skill file, in a colony that the owner never has to see."""

import codecs
import hashlib
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from lamarck.cli.client import Client, connect
from lamarck.cli.common import AsJson
from lamarck.cli.following import follow
from lamarck.cli.reports import progress, save_report
from lamarck.cli.terminal import complain, report
from lamarck.folder import write_whole
from lamarck_ledger.errors import LamarckError

_MAX_FILE_BYTES = 1024 * 1024


def improve(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A system prompt or a SKILL.md. It is not changed.")],
    jobs: Annotated[Path, typer.Option(metavar="FILE", help="CSV or JSON Lines of tasks.")],
    budget: Annotated[str, typer.Option(metavar="USD", help="For all runs on these tasks.")] = "2",
    edits: Annotated[int, typer.Option(min=0, help="The most to try, over all runs.")] = 20,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the models in ./lamarck.yaml.")
    ] = None,
    writer: Annotated[
        str | None, typer.Option(metavar="NAME", help="A stronger model to write the edits.")
    ] = None,
    api: Annotated[str | None, typer.Option(help="openai or anthropic.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL")] = None,
    key_env: Annotated[
        str | None,
        typer.Option(metavar="VARIABLE", help="Holds its key. No other key is ever used."),
    ] = None,
    price: Annotated[
        str | None, typer.Option(metavar="IN,OUT", help="Dollars per million tokens, if unknown.")
    ] = None,
    checker: Annotated[str | None, typer.Option(help="As for `jobs add`. Default: exact.")] = None,
    tolerance: str | None = None,
    rubric: str | None = None,
    prompt_column: str | None = None,
    answer_column: str | None = None,
    encoding: Annotated[str | None, typer.Option(help="Of both files, if not UTF-8.")] = None,
    as_json: AsJson = False,
) -> None:
    """Search for a better version of one file, and test it on tasks that the search never saw."""
    from lamarck.app.workshop import open_workshop

    saved, document = _read(file, encoding)
    if not model and (api or base_url or key_env or price):
        raise LamarckError("--base-url, --api, --key-env and --price go with --model NAME.")
    described = _model(model, api, base_url, key_env, price) if model else None
    options: dict[str, object] = {"checker": checker, "tolerance": tolerance, "rubric": rubric}
    options |= {"prompt_column": prompt_column, "answer_column": answer_column}
    options |= {"encoding": encoding}
    tasks = jobs.read_bytes()
    # Changed tasks start afresh, or a corrected answer would be refused as a rival to the old one.
    key = hashlib.sha256(repr((file.resolve(), options)).encode() + tasks).hexdigest()[:12]
    folder = open_workshop(context.obj, key, budget, described, writer)
    with connect(folder) as client:
        _add_jobs(client, jobs.name, tasks, options)
        result = follow(
            client, "improve", {"document": document, "edits": edits}, progress(as_json)
        )
        lines, result["file"] = result["report"]["summary"], None
        if result["text"] != document:
            result["file"] = str(_write_beside(file, result["text"], saved))
            lines = [*lines, f"The best version is in {result['file']}."]
        report(result, as_json, "\n" + "\n".join(lines))
        save_report(client, file.with_name(f"{file.stem}.report.html"), as_json)


def _read(file: Path, encoding: str | None) -> tuple[bytes, str]:
    from lamarck.jobs.sources import decoded

    if file.stat().st_size > _MAX_FILE_BYTES:
        raise LamarckError(f"{file} is far too large to be a prompt.")
    saved = file.read_bytes()
    try:
        return saved, decoded(saved, encoding)
    except LamarckError as error:
        raise LamarckError(f"Cannot read {file}: {error}") from None


def _add_jobs(client: Client, name: str, data: bytes, options: dict[str, object]) -> None:
    added = client.call("POST", ("jobs",), query=options | {"filename": name}, body=data)
    if added["rejected"]:
        first = added["rejections"][0]
        complain(f"{added['rejected']} left out. {name}, line {first['line']}: {first['reason']}")


def _model(
    name: str, api: str | None, base_url: str | None, key_env: str | None, price: str | None
) -> dict[str, Any]:
    api = api or ("anthropic" if name.startswith("claude") and not base_url else "openai")
    if not base_url and not key_env:
        raise LamarckError("Name the variable that holds the key to spend: --key-env VARIABLE.")
    if key_env and not os.environ.get(key_env):
        raise LamarckError("--key-env must name an environment variable that is set to the key.")
    model: dict[str, Any] = {"name": name, "api": api, "base_url": base_url, "key_env": key_env}
    if price is not None:
        per_input, _, per_output = price.partition(",")
        model["price"] = {"input": per_input, "output": per_output}
    return model


def _write_beside(file: Path, text: str, saved: bytes) -> Path:
    """Never over a file that holds something else: the owner may have edited it."""
    data = (text.replace("\n", "\r\n") if b"\r\n" in saved else text).encode()
    data = codecs.BOM_UTF8 * saved.startswith(codecs.BOM_UTF8) + data
    path, number = file.with_stem(f"{file.stem}.improved"), 1
    while path.exists() and path.read_bytes() != data:
        number += 1
        path = file.with_stem(f"{file.stem}.improved-{number}")
    write_whole(path, data)
    path.chmod(file.stat().st_mode | 0o200)
    return path
