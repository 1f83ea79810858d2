"""The `model` operator: another of the owner's aliases."""

from random import Random

from lamarck.genomes.documents import BadDocument, read_mapping
from lamarck.mutation.mutant import Inapplicable, Mutant, label
from lamarck.mutation.yaml_edits import with_value
from lamarck.settings.model import Settings
from lamarck_boot.tree import Tree

_CONFIG = "config.yaml"


def switch_model(genome: Tree, settings: Settings, random: Random) -> Mutant:
    try:
        asked = str(read_mapping(genome, _CONFIG).get("model"))
    except BadDocument as error:
        raise Inapplicable(f"{_CONFIG} cannot be read") from error
    present = asked if asked in settings.models else settings.default_alias
    others = [alias for alias in settings.models if alias != present]
    if not others:
        raise Inapplicable("the colony has only one model")
    alias = random.choice(others)
    files = with_value(genome, _CONFIG, ("model",), alias)
    return Mutant(files, f"model: {label(present)} → {label(alias)}")
