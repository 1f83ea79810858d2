"""What is put on trial: a genome without its biography, or one file as a system prompt."""

from dataclasses import dataclass
from functools import cached_property

from lamarck.genomes import layout
from lamarck.genomes.documents import BadDocument, read_mapping
from lamarck.settings.model import Settings
from lamarck_boot.tree import File, Tree

CONFIG = "config.yaml"


def behaviour(genome: Tree) -> Tree:
    """The genome as a founder would be given it. This is what is tried, promoted and exported."""
    for name in (layout.LAST_GOOD, layout.PRIVATE, layout.ANCESTRY, *layout.HISTORIES):
        genome = layout.without(genome, name)
    return {**genome, "HISTORY.md": File(b"# History\n"), "history.jsonl": File(b"")}


def behaviour_hash(genome: Tree) -> str:
    return layout.fingerprint(behaviour(genome))


@dataclass(frozen=True)
class Subject:
    name: str
    files: Tree
    model: str | None = None  # Holds every call to this alias.
    prompt: str | None = None  # The file to send as the only system text. No harness runs.

    @classmethod
    def of(cls, name: str, genome: Tree, model: str | None = None) -> "Subject":
        return cls(name, behaviour(genome), model)

    @cached_property
    def identity(self) -> str:
        return f"{layout.fingerprint(self.files)}:{self.model or ''}:{self.prompt or ''}"

    def alias(self, settings: Settings) -> str:
        """The model that it asks for."""
        try:
            asked = self.model or str(read_mapping(self.files, CONFIG).get("model"))
        except BadDocument:
            return settings.default_alias
        return asked if asked in settings.models else settings.default_alias
