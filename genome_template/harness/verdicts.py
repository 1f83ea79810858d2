"""Learning from the checker without a model call.

A verdict arrives one wake after the work, so each attempt is noted privately until then. Solutions
that passed move into harness/examples.json, which children inherit.
"""

import json
import re
from pathlib import Path
from typing import NamedTuple

from session import Session
from text import log, read
from wake import GENOME, HARNESS, Json, Knobs

ATTEMPTS = GENOME / "workspace/.private/attempts.json"
EXAMPLES = HARNESS / "examples.json"
SKILL_SCORES = GENOME / "skills/scores.json"
MAX_ATTEMPTS = 20
MAX_EXAMPLES = 8  # for each approach; a full set never changes, which keeps caches warm
MAX_ALIKE = 2
MAX_EXAMPLE_CHARACTERS = 1200


class Example(NamedTuple):
    task: str
    solution: str


def examples(knobs: Knobs) -> list[Example]:
    kept = [Example(**example) for example in load(EXAMPLES).get(knobs.approach, [])]
    # One of each kind first, so that a few examples still cover the most ground.
    order = sorted(range(len(kept)), key=lambda n: count_alike(kept[n].task, kept[:n]))
    return [kept[n] for n in order[: int(knobs.examples)]]


def count_alike(task: str, others: list[Example]) -> int:
    """Tasks that open with the same words are taken to be of one kind."""
    openings = [re.findall(r"[^\W\d]+", text)[:6] for text in (task, *(e.task for e in others))]
    return openings[1:].count(openings[0])


def note_attempt(session: Session, solution: str) -> None:
    if not session.episode.submitted:
        return
    in_files = (session.episode.job or {}).get("files")
    is_example = len(solution) <= MAX_EXAMPLE_CHARACTERS and not in_files
    attempts = load(ATTEMPTS)
    attempts[session.wake.episode] = {
        "approach": session.wake.knobs.approach,
        "solution": solution if is_example else "",
        "skills": sorted(session.episode.skills_used),
    }
    save(ATTEMPTS, dict(list(attempts.items())[-MAX_ATTEMPTS:]))


def learn_from_verdicts(session: Session) -> None:
    attempts = load(ATTEMPTS)
    kept = 0
    for verdict in session.wake.verdicts:
        if not (attempt := attempts.pop(verdict.get("episode", ""), None)):
            continue
        save(ATTEMPTS, attempts)
        score_skills(attempt["skills"], verdict["passed"])
        # The loop has lessons and skills to learn by, so it keeps examples only when it shows them.
        wanted = attempt["approach"] != "loop" or session.wake.knobs.examples
        if verdict["passed"] and wanted and attempt["solution"]:
            solution = verdict["answer"] if attempt["approach"] == "loop" else attempt["solution"]
            kept += keep(attempt["approach"], Example(verdict["task"], solution))
    if kept:
        reason = f"Keep {kept} solution{'s' * (kept > 1)} that the checker passed, as examples"
        session.api.attempt("/edits", {"reason": reason})


def keep(approach: str, example: Example) -> bool:
    stored = load(EXAMPLES)
    kept = [Example(**each) for each in stored.get(approach, [])]
    if (
        not example.solution
        or len(example.task) + len(example.solution) > MAX_EXAMPLE_CHARACTERS
        or len(kept) >= MAX_EXAMPLES
        or example.task in [each.task for each in kept]
        or count_alike(example.task, kept) >= MAX_ALIKE
    ):
        return False
    save(EXAMPLES, stored | {approach: [each._asdict() for each in (*kept, example)]})
    return True


def score_skills(names: list[str], passed: bool) -> None:
    """Count how jobs went with each skill loaded, so that a useless one shows."""
    for name in names:
        scores = load(SKILL_SCORES)
        score = scores.setdefault(name, {"passed": 0, "tried": 0})
        score["passed"] += passed
        score["tried"] += 1
        save(SKILL_SCORES, scores)


def load(path: Path) -> Json:
    try:
        return dict(json.loads(read(path) or "{}"))
    except (ValueError, TypeError) as error:
        log(f"Ignoring {path.name}, which is not a JSON object: {error}")
        return {}


def save(path: Path, value: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1) + "\n")
