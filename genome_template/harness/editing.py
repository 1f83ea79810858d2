"""Replacing one passage of a text, forgiving slips in whitespace but never guessing the place."""


def replace_once(text: str, old: str, new: str) -> str:
    if not old.strip():
        raise ValueError("`old` is empty; quote the text to replace")
    if "\r\n" in text:
        old, new = (each.replace("\r\n", "\n").replace("\n", "\r\n") for each in (old, new))
    if text.count(old) == 1:
        return text.replace(old, new)

    lines = text.splitlines(keepends=True)
    words = [line.split() for line in lines]
    quoted = old.strip("\r\n").splitlines()
    wanted = [line.split() for line in quoted]
    starts = [n for n in range(len(lines)) if words[n : n + len(wanted)] == wanted]
    if matches := text.count(old) or len(starts) - 1:
        found = "more than one place; quote more of it" if matches > 0 else "nothing; read it again"
        raise ValueError(f"`old` matches {found}")

    start, end = starts[0], starts[0] + len(wanted)
    # Give each new line the indentation that the file has where the quote had the same one.
    pairs = zip(quoted, lines[start:end], strict=True)
    indents = {indent(slip): indent(real) for slip, real in pairs if slip.strip()}
    replacement = "".join(reindent(line, indents) for line in new.strip("\r\n").splitlines(True))
    ending = lines[end - 1][len(lines[end - 1].rstrip("\r\n")) :] if replacement else ""
    return "".join([*lines[:start], replacement, ending, *lines[end:]])


def indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindent(line: str, indents: dict[str, str]) -> str:
    known = [each for each in indents if line.startswith(each)]
    if not known or not line.strip():
        return line
    closest = max(known, key=len)
    return indents[closest] + line[len(closest) :]
