"""What passes from one agent's genome to a newborn's.

`workspace/.private/`, /scratch, relayed secrets, transcripts and resources are kept outside git,
so there is nothing of them here to leave out, and nothing in history to read.
"""

import re
from collections.abc import Sequence

from lamarck.genomes import custody, layout
from lamarck.population.births.scrubbing import scrub_code, scrub_prose
from lamarck_boot.tree import File, Tree
from lamarck_gateway.secrets.redaction import Redactor

_CACHES = r"__pycache__|\.?cache|\.\w+_cache|node_modules|\.?venv|\.npm"
_LOGINS = r"\.ssh|\.aws|\.gnupg|\.docker|\.kube|\.?accounts"
_LOGIN_FILES = (
    r"\.env(\.(?!example$|sample$)\w+)?|\.netrc|\.npmrc|\.pypirc|\.git-credentials"
    r"|(accounts|credentials|secrets|cookies)\.(json|ya?ml|txt|md|csv)"
)
_NEVER_INHERITED = re.compile(
    rf"(^|/)({_CACHES}|{_LOGINS}|\.?logs)/|(^|/)({_LOGIN_FILES})$|\.(pyc|log(\.\d+)?)$", re.I
)
# A project's own `cache/` or `accounts/` package is work, not state.
_SOURCE = re.compile(r"(?!(.*/)?(\.[^/]*|node_modules|venv)/).*\.(py|js|ts|go|rs|sh|html)")
_NOTES = ("MEMORY.md", "LESSONS.md", "IDEAS.md", "HISTORY.md")
_SKILLS = "skills/"
_PROSE_AND_DATA = (".md", ".txt", ".csv", ".tsv", ".json", ".jsonl")


def inherited(genome: Tree, redactor: Redactor) -> Tree:
    """Both harnesses pass unchanged, unless one holds what has since become a known secret."""
    kept = {path: _scrubbed(path, file) for path, file in genome.items() if _passes_on(path)}
    return custody.redacted(kept, redactor).genome


def with_unfinished(genome: Tree, parent: str, tasks: Sequence[str]) -> Tree:
    lines = [f"- {scrub_prose(' '.join(task.split()))}\n" for task in tasks if task.strip()]
    if not lines:
        return genome
    return layout.appended(
        genome, "IDEAS.md", f"\n## Left unfinished by {parent}\n{''.join(lines)}"
    )


def _passes_on(path: str) -> bool:
    if path.startswith((layout.HARNESS, layout.LAST_GOOD)):
        return True
    return not _NEVER_INHERITED.search(path) or bool(_SOURCE.fullmatch(path))


def _scrubbed(path: str, file: File) -> File:
    if (path not in _NOTES and not path.startswith(_SKILLS)) or b"\0" in file.data[:1024]:
        return file
    scrub = scrub_prose if path.lower().endswith(_PROSE_AND_DATA) else scrub_code
    # A stray byte neither stops the scrubbing nor is lost by it.
    text = scrub(file.data.decode(errors="surrogateescape"))
    return File(text.encode(errors="surrogateescape"), file.executable)
