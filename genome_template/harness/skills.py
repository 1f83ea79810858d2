"""Skills are folders under skills/, each with a SKILL.md that opens with a name and description."""

import re

from text import read
from verdicts import SKILL_SCORES, load
from wake import GENOME

SKILLS = GENOME / "skills"


def skill_index() -> str:
    """One line a skill. The body costs nothing until the model asks for it."""
    scores = load(SKILL_SCORES)
    lines = []
    for path in sorted(SKILLS.glob("*/SKILL.md")):
        name = path.parent.name
        score = (
            " (passed {passed} of {tried} jobs)".format(**scores[name]) if name in scores else ""
        )
        lines.append(f"- {name}: {description(read(path))}{score}")
    return "\n".join(lines)


def description(skill: str) -> str:
    """The front matter's description, which may be quoted or run on over indented lines."""
    front_matter = skill.partition("\n---")[0]
    found = re.search(r"^description: *[>|]?[+-]?(.*(?:\n[ \t]+.*)*)", front_matter, re.MULTILINE)
    return " ".join(found[1].split()).strip("\"'")[:1024] if found else ""
