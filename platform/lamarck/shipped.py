"""Finds the files that ship beside the code."""

from pathlib import Path

_SOURCE_ROOT = Path(__file__).resolve().parents[1]


def shipped(name: str) -> Path:
    """A folder of the repository, such as "genome_template", in a checkout or in the wheel."""
    in_checkout = _SOURCE_ROOT.name == "platform"
    return _SOURCE_ROOT.parent / name if in_checkout else _SOURCE_ROOT / "lamarck_data" / name
