"""An item as a job: what the agent is told, what it is given, and what it must pass."""

from lamarck.jobs.backlog.document import Header, Item
from lamarck.jobs.checks import Command
from lamarck.jobs.kits import Kit
from lamarck.jobs.reading import dependencies
from lamarck_boot.tree import Tree

_BLOCKED = (
    'If you cannot finish, POST {"tried": "...", "needs": "..."} to $LAMARCK_API/blocked, '
    "with the header `Authorization: Bearer $LAMARCK_TOKEN`. The owner will read it."
)


def check_for(header: Header, item: Item | None, own_path: str) -> Command:
    return Command(
        command=header.test_command,
        known_failures=header.known_failures,
        acceptance=item.checks if item else (),
        editable=item.may_edit if item else (),
        forbidden=(own_path, *header.never_change),
        delivered=True,
        timeout_seconds=header.timeout_seconds,
    )


def kit_for(header: Header, files: Tree) -> Kit:
    return Kit(files, dependencies=dependencies(header.install, files))


def prompt_for(header: Header, item: Item, check: Command, last_failure: str) -> str:
    lists = {
        "These commands must pass": [f"`{each}`" for each in (*item.checks, check.command)],
        "These tests fail already, and may go on failing": header.known_failures,
        "Hard rules": [*header.hard_rules, f"Never change {', '.join(check.forbidden)}."],
    }
    return "\n\n".join(
        [
            f"# {item.number}. {item.title}",
            item.text,
            *("\n- ".join([f"{name}:", *lines]) for name, lines in lists.items() if lines),
            *([f"The last attempt was thrown away. {last_failure}"] if last_failure else []),
            "The commands must pass both with and without any changes that you make to tests.",
            _BLOCKED,
        ]
    )
