import re
from pathlib import Path

MAX_MATCHES = 100
MAX_FILE_BYTES = 20_000_000


def search_files(pattern: str, path: str = ".", glob: str = "*") -> str:
    """Find lines that match a regular expression."""
    wanted, root = re.compile(pattern), Path(path)
    if not root.exists():
        raise FileNotFoundError(path)
    matches = []
    for file in [root] if root.is_file() else sorted(root.rglob(glob)):
        skipped = {".git", "harness_last_good"} & set(file.relative_to(root).parts)
        if skipped or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
            continue
        text = file.read_text("utf-8-sig", "replace")
        for number, line in enumerate([] if "\0" in text else text.split("\n"), 1):
            if wanted.search(line):
                matches.append(f"{file}:{number}: {line[:300]}")
            if len(matches) == MAX_MATCHES:
                return "\n".join([*matches, "[Stopped here; narrow the search]"])
    return "\n".join(matches) or "No matches."
