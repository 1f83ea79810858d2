"""The owner's files for a newborn. They meet the rules for those that come back from a sandbox."""

from lamarck.genomes import custody
from lamarck.sandbox import intake
from lamarck.sandbox.settings import MEGABYTE, SandboxSettings
from lamarck_boot.archive import pack_tree
from lamarck_boot.folders import PAGE_BYTES
from lamarck_boot.tree import Tree
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger.errors import LamarckError


def admitted(files: Tree, limits: SandboxSettings, redactor: Redactor) -> Tree:
    _require_size(files, limits)
    for path in files:
        why = intake.objection(path.encode(errors="surrogatepass"))
        if not why and redactor.redact(path) != path:
            why = "the name holds a secret"
        if why:
            raise LamarckError(f"A genome cannot hold {redactor.redact(path)!a:.200}: {why}.")
    return custody.redacted(files, redactor).genome


def require_whole(genome: Tree, limits: SandboxSettings) -> None:
    """For the genome once they are laid over it: its first episode must not lose any of it."""
    _require_size(genome, limits)
    taken_in = intake.admit(pack_tree(genome), limits.genome_mb * MEGABYTE, limits.genome_files)
    if taken_in.dropped:
        raise LamarckError(f"A genome cannot hold {taken_in.dropped[0]}.")


def _require_size(files: Tree, limits: SandboxSettings) -> None:
    if len(files) > limits.genome_files:
        raise LamarckError(
            f"A genome may hold {limits.genome_files:,} files (sandbox.genome_files), "
            f"and this one has {len(files):,}."
        )
    # /genome is held in memory, where a file takes whole pages.
    pages = sum(-(-len(file.data) // PAGE_BYTES) for file in files.values())
    if pages * PAGE_BYTES > limits.genome_mb * MEGABYTE:
        raise LamarckError(f"A genome may hold {limits.genome_mb} MB (sandbox.genome_mb).")
