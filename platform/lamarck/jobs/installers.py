"""The Python packages that a shell script installs, so that they can be installed beforehand."""

import re
import shlex

_GAP = r"(?:[ \t]|\\\n)+"
_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|<>#()\\"'])+"""
_WORDS = rf"(?:{_GAP}(?!\d>){_WORD})*"
_COMMAND = r"(?P<lead>(?:^|[;&|(]|\b(?:if|then|do|else)\b)[ \t]*(?:! |sudo |\w+=\w* )*)"
_FOLDER = r"(?:[\w$./~]*/)?"
_PIP = rf"{_FOLDER}(?:python[\d.]* -m |uv )?pip3?{_GAP}install|uv add"
_UV_OPTION = rf"(?:-p|--python|-w|--with|--from)(?:=|{_GAP}){_WORD}|-q|--quiet|--no-project"
_INSTALLS = re.compile(rf"{_COMMAND}(?:{_PIP})(?P<words>{_WORDS})", re.MULTILINE)
_RUNS = re.compile(
    rf"{_COMMAND}{_FOLDER}(?P<uv>uvx|uv run)(?P<words>(?:{_GAP}(?:{_UV_OPTION}))*)"
    rf"{_GAP}(?P<tool>\w[\w.-]*)",
    re.MULTILINE,
)
_PREPARES = re.compile(
    rf"{_COMMAND}(?:(?:apt-get|apt|uv venv|uv init)(?=\s){_WORDS}"
    r"|curl [^\n|]*/uv/[\w./]*install\.sh *\| *(?:ba)?sh"
    r"""|(?:source|\.) \S*/(?:\.local/bin/env|bin/activate)["']?)""",
    re.MULTILINE,
)
_NOT_FOR_HERE = {"--no-cache-dir", "--no-cache", "--break-system-packages", "--system", "--user"}


def pip_arguments(script: str) -> list[str]:
    words = (word for found in _INSTALLS.finditer(script) for word in _words(found))
    return [word for word in words if word not in _NOT_FOR_HERE]


def offline(script: str) -> tuple[str, list[str]]:
    """The script without what it would download, and the arguments with which pip supplies that."""
    packages = pip_arguments(script)

    def directly(found: re.Match[str]) -> str:
        options = " ".join(_words(found))
        packages.extend(re.findall(r"(?:^| )(?:-w|--with|--from)[= ](\S+)", options))
        if found["uv"] == "uvx" and "--from" not in options:
            packages.append(found["tool"])
        return found["lead"] + found["tool"] + "3" * (found["tool"] == "python")

    for needless in (_INSTALLS, _PREPARES):
        script = needless.sub(r"\g<lead>true", script)
    return _RUNS.sub(directly, script), packages


def _words(found: re.Match[str]) -> list[str]:
    return shlex.split(found["words"].replace("\\\n", " "))
