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
    if not folder.constitution.exists():
        folder.constitution.write_bytes(default_constitution())
    folder.settings.write_text(starter_settings(preset))
    folder = ColonyFolder.at(folder.root)
    # The state holds keys, and a colony may well sit inside a repository.
    (folder.state / ".gitignore").write_text("*\n")
    folder.colony_id()
    return folder
