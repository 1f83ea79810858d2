"""Puts back the owner's comments, which ruamel.yaml drops with the value that they follow."""

import re
from difflib import SequenceMatcher

_COMMENT = re.compile(r"(?<=\S)\s+#.*")


def with_comments_of(before: str, after: str) -> str:
    old, new = before.splitlines(), after.splitlines()
    lines: list[str] = []
    matcher = SequenceMatcher(a=list(map(_bare, old)), b=list(map(_bare, new)))
    for change, old_start, old_end, start, end in matcher.get_opcodes():
        was, now = old[old_start:old_end], new[start:end]
        if change == "equal":
            lines += map(_with_comment_of, was, now)
        else:
            lines += now + [line for line in was if line.lstrip()[:1] in ("", "#")]
    return "".join(f"{line}\n" for line in lines)


def _bare(line: str) -> str:
    return _COMMENT.sub("", line).strip()


def _with_comment_of(was: str, now: str) -> str:
    comment = _COMMENT.search(was)
    return now + comment[0] if comment and not _COMMENT.search(now) else now
