"""The `crossover` operator: knob values and skills from a fitter agent of another lineage."""

from dataclasses import dataclass
from random import Random

from lamarck.genomes import layout
from lamarck.mutation import knobs
from lamarck.mutation.mutant import Inapplicable, Mutant
from lamarck_boot.tree import File, Tree

MAX_TRAITS = 8
MAX_SKILL_BYTES = 256 * 1024
_SKILLS = "skills/"


@dataclass(frozen=True)
class Donor:
    name: str
    files: Tree  # As a child of its own would inherit them.


def cross(genome: Tree, donor: Donor, random: Random) -> Mutant:
    """Takes one of the donor's traits for sure, and each of the others on the toss of a coin."""
    theirs = knobs.values_of(donor.files)
    values = {
        name: theirs[name]
        for name, knob in knobs.declared(genome).items()
        if name in theirs and theirs[name] != knob.value and knob.allows(theirs[name])
    }
    skills = _new_skills(genome, donor.files)
    traits = [(name, False) for name in values] + [(name, True) for name in sorted(skills)]
    if not traits:
        raise Inapplicable(f"{donor.name} has no knob value or skill to add")
    random.shuffle(traits)
    taken = [traits[0], *(trait for trait in traits[1:] if random.random() < 0.5)][:MAX_TRAITS]
    for name, is_skill in taken:
        if is_skill:
            genome = layout.with_folder(genome, f"{_SKILLS}{name}/", skills[name])
        else:
            genome = knobs.turned(genome, name, values[name])
    kinds = sorted({"skills" if is_skill else "knobs" for _, is_skill in taken})
    return Mutant(genome, f"crossover: {' and '.join(kinds)} from {donor.name}")


def _new_skills(genome: Tree, donor: Tree) -> dict[str, Tree]:
    if _SKILLS.removesuffix("/") in genome:
        return {}
    own = {path.partition("/")[0].casefold() for path in layout.inside(genome, _SKILLS)}
    skills: dict[str, dict[str, File]] = {}
    for path, file in layout.inside(donor, _SKILLS).items():
        name, slash, rest = path.partition("/")
        if slash and name.casefold() not in own:
            skills.setdefault(name, {})[rest] = file
    return {
        name: files
        for name, files in skills.items()
        if sum(len(file.data) for file in files.values()) <= MAX_SKILL_BYTES
    }
