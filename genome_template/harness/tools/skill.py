import json
import re
from typing import Literal

from scripting import run_script
from session import Session
from skills import SKILLS, skill_index
from text import read

NAME = r"[a-z0-9]+(-[a-z0-9]+)*"
SCRIPT_SECONDS = 120


def skill(
    session: Session,
    action: Literal["read", "save", "run"],
    name: str,
    description: str = "",
    body: str = "",
    script: list[str] | None = None,
) -> str:
    """Read a skill, save one (description: when to use it), or run one of its Python files as
    code_run does (script: the file, then its arguments)."""
    if not re.fullmatch(NAME, name) or len(name) > 64:
        raise ValueError("a name is up to 64 lower-case letters, digits and single hyphens")
    folder = SKILLS / name
    page = folder / "SKILL.md"
    if action == "save":
        if not description.strip() or not body.strip():
            raise ValueError("a skill needs a description and a body")
        summary = json.dumps(" ".join(description.split()), ensure_ascii=False)
        folder.mkdir(parents=True, exist_ok=True)
        page.write_text(f"---\nname: {name}\ndescription: {summary}\n---\n{body}\n", "utf-8")
        return "Saved."
    if not page.is_file():
        raise FileNotFoundError(f"there is no such skill. You have:\n{skill_index()}")
    session.episode.skills_used.add(name)
    if action == "read":
        others = sorted(str(path) for path in folder.rglob("*") if path.is_file() and path != page)
        return "\n".join([read(page), *others])
    if not script:
        raise ValueError("name the script to run")
    return run_script(session, str(folder / script[0]), script[1:], SCRIPT_SECONDS, "skill")
