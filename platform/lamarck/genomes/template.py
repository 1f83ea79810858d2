"""What a founder is born with."""

from functools import cache

from lamarck.genomes import layout
from lamarck.shipped import shipped
from lamarck_boot.tree import File, Tree
from lamarck_ledger.errors import NotFound

_STYLES = "styles/"
_CONSTITUTION = "constitution.md"


@cache
def _shipped_files() -> Tree:
    root = shipped("genome_template")
    return {
        path.relative_to(root).as_posix(): File(path.read_bytes())
        for path in sorted(root.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def reference_harness() -> Tree:
    return layout.inside(_shipped_files(), layout.HARNESS)


def default_constitution() -> bytes:
    return _shipped_files()[_CONSTITUTION].data


def styles() -> list[str]:
    return [path.removesuffix(".md") for path in layout.inside(_shipped_files(), _STYLES)]


def founder_genome(overlay: Tree, style: str | None = None) -> Tree:
    """The template with the owner's files laid over it; their `harness/` replaces its own."""
    genome = laid_over(
        layout.without(layout.without(_shipped_files(), _STYLES), _CONSTITUTION), overlay
    )
    if style is None:
        return genome
    if style.lower() not in styles():
        raise NotFound(f"There is no style {style!r:.40}. Choose from: {', '.join(styles())}.")
    manner = _shipped_files()[f"{_STYLES}{style.lower()}.md"].data.decode()
    return layout.appended(genome, "SOUL.md", f"\n{manner}")


def laid_over(genome: Tree, overlay: Tree) -> Tree:
    # A harness is last good only once the platform has seen it work.
    overlay = layout.without(overlay, layout.LAST_GOOD)
    if layout.inside(overlay, layout.HARNESS):
        genome = layout.without(genome, layout.HARNESS)
    folders = {folder for path in overlay for folder in _folders_of(path)}
    kept = {
        path: file
        for path, file in genome.items()
        if path not in folders and not any(folder in overlay for folder in _folders_of(path))
    }
    return kept | overlay


def _folders_of(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]
