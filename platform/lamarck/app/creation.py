"""Makes a new colony's folder."""

from pathlib import Path

from lamarck.folder import ColonyFolder
from lamarck.genomes.template import default_constitution
from lamarck.settings.starter import Preset, starter_settings
from lamarck_ledger.errors import Conflict


def create_colony(path: Path, preset: Preset = Preset.EXPERIMENT) -> ColonyFolder:
    folder = ColonyFolder(path.resolve())
    if folder.settings.exists():
        raise Conflict(f"{folder.root} is already a colony. Nothing was changed.")
    folder.root.mkdir(parents=True, exist_ok=True)
    folder.settings.write_text(starter_settings(preset))
    folder = find_colony(folder.root)
    folder.colony_id()
    return folder


def find_colony(path: Path) -> ColonyFolder:
    """A lamarck.yaml alone is a new colony. One that has run and lost its constitution is not."""
    folder = ColonyFolder.at(path)
    if not folder.constitution.exists() and not folder.database.exists():
        folder.constitution.write_bytes(default_constitution())
    return folder
