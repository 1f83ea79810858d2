"""The hidden colony in which `lamarck improve` keeps its ledger, results and sealed uses."""

import json
from pathlib import Path
from typing import Any

from lamarck.app.creation import create_colony
from lamarck.folder import ColonyFolder, write_whole
from lamarck.settings.file import BadSettings, parse
from lamarck.settings.model import DEFAULT_MODEL
from lamarck_ledger.errors import LamarckError

WORKSHOPS = ".lamarck-improve"
_WRITER = "writer"


def open_workshop(
    directory: Path, key: str, budget: str, model: dict[str, Any] | None, writer: str | None
) -> ColonyFolder:
    """With no `model`, it borrows the models, gates and search of the colony in `directory`."""
    sections: dict[str, Any] = {"models": {DEFAULT_MODEL: model}}
    if model is None:
        sections = _borrowed(ColonyFolder(directory.resolve()))
    models = sections["models"]
    if writer:
        # Another name at the same provider, whose price must be a known one.
        like = models.get(DEFAULT_MODEL) or next(iter(models.values()))
        provider = {name: like.get(name) for name in ("api", "base_url", "key_env")}
        alias = writer if writer in models else _WRITER
        models.setdefault(alias, provider | {"name": writer})
        sections["search"] = sections.get("search", {}) | {"model": alias}
    text = json.dumps(sections | {"budget": {"total": budget}}, indent=2)
    try:
        parse(text)
    except BadSettings as error:
        raise LamarckError(
            f"{str(error).removeprefix('lamarck.yaml: ').rstrip('.')}. "
            "Here the options --budget USD and --price IN,OUT stand for lamarck.yaml."
        ) from None

    folder = ColonyFolder((directory / WORKSHOPS / key).resolve())
    if not folder.settings.exists():
        create_colony(folder.root)
        (directory / WORKSHOPS / ".gitignore").write_text("*\n")
    write_whole(folder.settings, text.encode())
    return ColonyFolder.at(folder.root)


def _borrowed(folder: ColonyFolder) -> dict[str, Any]:
    if not folder.settings.exists():
        raise LamarckError(
            "Name the model that the file is for, such as --model gpt-4o-mini, or run this "
            "beside a lamarck.yaml."
        )
    settings = parse(folder.settings.read_text(encoding="utf-8-sig", errors="replace"))
    wanted = {"models", "gateway", "gates", "search", "sandbox"}
    sections = settings.model_dump(mode="json", include=wanted, exclude_unset=True)
    # They name the colony's jobs, which are not here.
    sections.get("gates", {}).pop("capabilities", None)
    return sections
