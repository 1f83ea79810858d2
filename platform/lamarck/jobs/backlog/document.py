"""Reads BACKLOG.md. Whatever is in doubt keeps an item from starting, or a branch from merging."""

import difflib
import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from lamarck.jobs.fields import BadJob
from lamarck.jobs.reading import text_at
from lamarck_ledger.errors import LamarckError

MAX_ITEMS = 5000
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|(?<=##)(?=\d))(.*)")
_NUMBERED = re.compile(r"(?:item\s+|#)?(\d{1,9})(?![.,]?\d)\b[\s.:)–—-]*(.*)", re.IGNORECASE)
_BULLET = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_ENTRY = re.compile(r"[*_]{0,2}([A-Za-z][A-Za-z _-]{0,30}?)[*_]{0,2} ?[:|](?:[*_]{2})?\s*(.*)")
_A_GATE = re.compile(r"human[\s_-]*gate|\bgate[^\w\n]*human|^[^\w\n]*gated?\b", re.I | re.M)
_SPAN = re.compile(r"(`+)(.+?)\1")
_NOTHING = {"", "none", "no", "n/a", "-", "–", "—"}
_HEADER_KEYS = {
    **dict.fromkeys(("test command", "tests", "test"), "test command"),
    **dict.fromkeys(("install", "install command"), "install"),
    **dict.fromkeys(("default branch", "branch"), "default branch"),
    **dict.fromkeys(("known failures", "known failure"), "known failures"),
    **dict.fromkeys(("hard rules", "hard rule", "rules"), "hard rules"),
    **dict.fromkeys(("merge", "merging", "merging allowed", "merge allowed"), "merge"),
    **dict.fromkeys(("never change", "never touch", "do not change", "protected"), "never change"),
    **dict.fromkeys(("gate", "gates", "gated", "human gate", "human gates"), "gate"),
    **{key: key for key in ("attempts", "timeout seconds", "check")},
}
_ITEM_KEYS = {
    **dict.fromkeys(("status", "state"), "status"),
    **dict.fromkeys(("depends on", "depends", "dependencies", "blocked by"), "depends on"),
    **dict.fromkeys(("gate", "gates", "gated", "human gate"), "gate"),
    **dict.fromkeys(("check", "checks", "acceptance", "acceptance check"), "check"),
    "acceptance checks": "check",
    "may edit": "may edit",
}
# Prose may well begin a line with these words.
_NOT_A_TYPO = {"date", "rate", "stats", "note", "start"}


class BadBacklog(LamarckError):
    pass


@dataclass(frozen=True)
class Header:
    test_command: str
    default_branch: str
    install: str | None
    known_failures: tuple[str, ...]
    hard_rules: tuple[str, ...]
    never_change: tuple[str, ...]
    may_merge: bool
    attempts: int
    timeout_seconds: int


@dataclass(frozen=True)
class Item:
    number: int
    title: str
    text: str
    status: str
    gated: bool
    depends_on: tuple[int, ...]
    checks: tuple[str, ...]
    may_edit: tuple[str, ...]


@dataclass(frozen=True)
class Backlog:
    header: Header
    items: Mapping[int, Item]
    """Lowest first."""

    def version_of(self, item: Item) -> str:
        return hashlib.sha256(repr((self.header, item)).encode()).hexdigest()[:16]


@dataclass
class _Section:
    line: int
    level: int = 0
    number: int | None = None
    title: str = ""
    headings: tuple[str, ...] = ()
    """Its own, and those that it stands under."""
    lines: list[str] = field(default_factory=list)
    values: dict[str, list[str]] = field(default_factory=dict)

    def one(self, key: str, default: str = "") -> str:
        given = [each for value in self.values.get(key, []) for each in _code(value)]
        if len(set(given)) > 1:
            raise BadBacklog(f"{key!r} is given more than once, in the part from line {self.line}")
        return given[0] if given else default

    def word(self, key: str, default: str) -> str:
        return self.one(key, default).strip("*_. ").casefold()

    def names(self, key: str) -> tuple[str, ...]:
        found = (re.findall("`([^`]+)`", v) or v.split(",") for v in self.values.get(key, []))
        return tuple(
            n.strip() for names in found for n in names if n.strip().lower() not in _NOTHING
        )


def read_backlog(path: Path) -> Backlog:
    try:
        if not path.is_file():
            raise BadBacklog("there is no such file")
        return parse(text_at(path))
    except (BadBacklog, BadJob, OSError) as error:
        raise BadBacklog(f"Cannot read {path}: {error}.") from None


def parse(text: str) -> Backlog:
    header, *sections = _sections(text)
    items: dict[int, Item] = {}
    for section in sections:
        if section.number is None:
            if section.values:
                raise BadBacklog(f"the item on line {section.line} needs a number: ## 7. Title")
        elif items.setdefault(section.number, item := _item(section, section.number)) is not item:
            raise BadBacklog(f"line {section.line} uses the number {section.number} again")
    if len(items) > MAX_ITEMS:
        raise BadBacklog(f"it has more than {MAX_ITEMS:,} items")
    return Backlog(_header(header), dict(sorted(items.items())))


def _sections(text: str) -> list[_Section]:
    sections = [_Section(1)]
    listing: str | None = None  # The key whose values follow as a list.
    headings: dict[int, str] = {}
    for number, line, fenced in _lines(text):
        section = sections[-1]
        keys = _HEADER_KEYS if len(sections) == 1 else _ITEM_KEYS
        heading = None if fenced else _HEADING.fullmatch(line)
        if heading:
            level, title = len(heading[1]), heading[2].strip("*_# ")
            headings = {at: each for at, each in headings.items() if at < level}
            if level > 1 or any(section.lines) or len(sections) > 1:  # Not the file's own title.
                headings[level] = title
            listing = keys.get(title.casefold().rstrip(":"))
            named = _NUMBERED.fullmatch(title) if level > 1 else None
            within = section.number is not None and level > section.level
            if not within and (named or (len(sections) > 1 and not listing)):
                its_number, title = (int(named[1]), named[2]) if named else (None, title)
                sections.append(_Section(number, level, its_number, title, (*headings.values(),)))
                continue
        section.lines.append(line)
        bullet = _BULLET.match(line)
        bare = line[bullet.end() if bullet else 0 :].strip("|> \t")
        entry = None if fenced or heading else _ENTRY.fullmatch(bare)
        key = entry and _key(entry[1], keys, number)
        if entry and key and not (listing == "hard rules" and line[:1].isspace()):
            section.values.setdefault(key, []).extend(filter(None, [entry[2].strip()]))
            listing = None if entry[2].strip() else key
        elif listing and bare and (bullet or fenced) and not bare.startswith(("```", "~~~")):
            section.values.setdefault(listing, []).append(line.strip() if fenced else bare)
        elif bare and not (heading or fenced):
            listing = None
    return sections


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line outside comments, with its number, and whether it is in a code fence."""
    fenced = commented = False
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), start=1):
        if not fenced and (commented or line.lstrip().startswith("<!--")):
            commented = "-->" not in line
            continue
        fence = line.lstrip().startswith(("```", "~~~")) and line.count("```") < 2
        yield number, line.rstrip(), fenced or fence
        fenced ^= fence
    if fenced or commented:
        raise BadBacklog(f"a {'code fence' if fenced else 'comment'} is never closed")


def _key(written: str, keys: Mapping[str, str], line: int) -> str | None:
    name = " ".join(re.split(r"[\s_-]+", written.casefold().strip()))
    if name not in keys and name not in _NOT_A_TYPO:
        for close in difflib.get_close_matches(name, keys, 1, 0.75):
            raise BadBacklog(f"line {line} has {written!r}. Write {close!r}, or reword the line")
    return keys.get(name)


def _code(value: str) -> list[str]:
    """The code spans that a value begins with, where the rest is a remark; or else the value."""
    spans = []
    while span := _SPAN.match(value):
        spans.append(span[2].strip())
        value = re.sub(r"^(?:[\s,;&+]|and\b|then\b)*", "", value[span.end() :])
    return spans or [value]


def _header(section: _Section) -> Header:
    for key in ("test command", "default branch"):
        if section.one(key).lower() in _NOTHING:
            raise BadBacklog(f"its header names no {key}. `lamarck jobs survey REPO` drafts one")
    if "check" in section.values:
        raise BadBacklog(
            "a Check stands before the first item. An item needs a number: ## 7. Title"
        )
    if section.names("gate"):
        raise BadBacklog("a Gate stands before the first item. Put it in each item that it holds")
    merge = section.word("merge", "no")
    if merge not in ("yes", "true", "allowed", "no", "false", "never", "not allowed"):
        raise BadBacklog(f"Merge is {merge!r:.40}, not yes or no")

    def count(key: str, default: int, most: int) -> int:
        given = section.one(key, str(default))
        if not re.fullmatch("[0-9]{1,9}", given) or not 1 <= int(given) <= most:
            raise BadBacklog(f"{key} is {given!r:.40}, not a whole number from 1 to {most:,}")
        return int(given)

    install, rules = section.one("install"), section.values.get("hard rules", [])
    return Header(
        test_command=section.one("test command"),
        default_branch=section.one("default branch"),
        install=None if install.lower() in _NOTHING else install,
        known_failures=section.names("known failures"),
        hard_rules=tuple(rule for rule in rules if rule.lower() not in _NOTHING),
        never_change=section.names("never change"),
        may_merge=merge in ("yes", "true", "allowed"),
        attempts=count("attempts", 3, 100),
        timeout_seconds=count("timeout seconds", 600, 86_400),
    )


def _item(section: _Section, number: int) -> Item:
    text = "\n".join(section.lines).strip()
    spoken_of = _A_GATE.search("\n".join([*section.headings, text]))
    gate = section.word("gate", "human" if spoken_of or "gate" in section.values else "none")
    after = ", ".join(section.names("depends on"))
    if re.sub(r"(?i)\d{1,9}|\band\b|\bitems?\b|[\s,;#&]|\.$", "", after):
        raise BadBacklog(f"item {number} depends on {after!r:.60}. List numbers, such as 1, 2")
    checks = (each for value in section.values.get("check", []) for each in _code(value))
    return Item(
        number,
        section.title,
        text,
        status=section.word("status", "todo"),
        gated=gate not in ("none", "no", "false", "approved"),
        depends_on=tuple(map(int, re.findall(r"\d+", after))),
        checks=tuple(check for check in checks if check.lower() not in _NOTHING),
        may_edit=section.names("may edit"),
    )
