"""Reads which tests failed from the output of pytest, unittest, Go and cargo."""

import re

_FAILED = re.compile(
    r"^(?:FAILED|ERROR) (?P<pytest>[^\s(]\S*\.py\b.*?)(?: - .*)?$"
    r"|^(?:FAIL|ERROR|UNEXPECTED SUCCESS): \S+ \((?P<unittest>[\w.]+)\)"
    r"|^ *--- FAIL: (?P<go>\S+)"
    r"|^test (?P<cargo>\S+) \.\.\. FAILED$",
    re.MULTILINE,
)
_FINISHED = re.compile(
    r"\d failed.{0,120} in \d|\d errors? in \d|^Ran \d+ test|^FAIL\t|^test result:", re.M
)
_CUT_SHORT = re.compile(
    r"stopping after \d|Interrupted: |\[build failed\]|^panic: |bytes left out\]", re.M
)
_LONGEST_LINE = 1000


def failures_in(output: str) -> list[str]:
    """Empty unless the runner went through all its tests, since otherwise more may be failing."""
    output = "\n".join(line[:_LONGEST_LINE] for line in output.splitlines())
    if not _FINISHED.search(output) or _CUT_SHORT.search(output):
        return []
    return sorted({found[found.lastgroup or 0] for found in _FAILED.finditer(output)})
