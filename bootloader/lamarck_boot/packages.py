"""Installs bootstrap/requirements.txt into /scratch, again only when it or Python has changed."""

import os
import sys

REQUIREMENTS = "/genome/bootstrap/requirements.txt"
PACKAGES = "/scratch/packages"
_STAMP = f".installed-{sys.implementation.cache_tag}"

# The old packages stay until the new ones are whole. Standard output belongs to the harness.
_INSTALL = f"""exec >&2
set -e
rm -rf {PACKAGES}.new
mkdir {PACKAGES}.new
cp {REQUIREMENTS} {PACKAGES}.new/{_STAMP}
PYTHONPATH= python3 -m pip install --quiet --no-input --retries 1 --no-warn-script-location \\
    --target {PACKAGES}.new -r {REQUIREMENTS}
rm -rf {PACKAGES}
mv {PACKAGES}.new {PACKAGES}
"""
CLEAN_UP = f"rm -rf {PACKAGES}.new"


def lists_packages(requirements: bytes) -> bool:
    lines = (line.strip() for line in requirements.splitlines())
    return any(line and not line.startswith(b"#") for line in lines)


def pending_command() -> str | None:
    """The shell command that brings the packages up to date, unless they are."""
    wanted, installed = _read(REQUIREMENTS), _read(f"{PACKAGES}/{_STAMP}")
    if not lists_packages(wanted):
        return f"rm -rf {PACKAGES}" if installed else None
    return None if wanted == installed else _INSTALL


def _read(path: str) -> bytes:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return b""
    with open(path, "rb") as file:
        return file.read()
