"""What a bubblewrap sandbox sees of the host: programs and libraries, read-only."""

import hashlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PYTHON = "/opt/bin/python3"
_STAGE = Path("/var/cache/lamarck")
_OLDEST_MINOR, _NEWEST_MINOR = 11, 30
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec")
_PUBLIC_SETTINGS = (
    "alternatives",
    "chromium.d",
    "fonts",
    "ld.so.cache",
    "pki/ca-trust/extracted",
    "pki/tls/certs",
    "ssl/certs",
)
_SHOWN = (
    *(Path(top, name) for top in ("/usr", "/usr/local", "/") for name in _PROGRAM_FOLDERS),
    *(Path(top, name) for top in ("/usr", "/usr/local") for name in ("share", "include")),
    *(Path("/etc", name) for name in _PUBLIC_SETTINGS),
)


def arguments(state_dir: Path) -> list[str]:
    """bubblewrap's arguments for the read-only part of the root."""
    shown: dict[Path, Path] = {}  # the path inside, by the real path outside
    links: list[str] = []
    for path in _SHOWN:
        if path.is_symlink():
            links += ["--symlink", os.readlink(path), str(path)]
        elif path.exists():
            shown[path.resolve()] = path

    python = _system_python()
    if python is None:
        prefix = _own_python()
        shown |= {prefix / name: Path("/opt/python", name) for name in ("bin", "lib")}
        python = Path(f"/opt/python/bin/python3.{sys.version_info.minor}")
        links += ["--setenv", "LD_LIBRARY_PATH", "/opt/python/lib"]
    for name in (PYTHON, PYTHON.removesuffix("3")):
        links += ["--symlink", str(python), name]

    binds = [word for real, inside in shown.items() for word in ("--ro-bind", real, inside)]
    return [*map(str, binds), *links, *_masks(shown, state_dir)]


def python_name() -> str:
    return (_system_python() or Path(f"python3.{sys.version_info.minor}")).name


def _masks(shown: dict[Path, Path], state_dir: Path) -> Iterator[str]:
    """Cover the colony, the owner's home and the owner's private files, where they would show."""
    private = {state_dir.resolve(), state_dir.absolute().parent.resolve(), Path.home().resolve()}
    if os.geteuid() != 0:  # root's sandboxes run as a user who owns nothing
        for real in shown:
            private.update(_private_paths(real, levels=int(real.is_relative_to("/usr/local"))))
    for path in sorted(private):
        if not path.exists() or any(parent in private for parent in _parents_within(path, shown)):
            continue
        for real, inside in shown.items():
            if path.is_relative_to(real):
                target = str(inside / path.relative_to(real))
                if path.is_dir():
                    yield from ("--tmpfs", target, "--remount-ro", target)
                else:
                    yield from ("--ro-bind", os.devnull, target)


def _parents_within(path: Path, shown: dict[Path, Path]) -> Iterator[Path]:
    return (parent for parent in path.parents if any(map(parent.is_relative_to, shown)))


def _private_paths(folder: Path, levels: int) -> Iterator[Path]:
    """What we may read and others may not. Folders of our own are searched to the bottom."""
    try:
        entries = [(entry.path, entry.stat(follow_symlinks=False)) for entry in os.scandir(folder)]
    except OSError:
        return
    for path, status in entries:
        is_folder = stat.S_ISDIR(status.st_mode)
        if not status.st_mode & (stat.S_IXOTH if is_folder else stat.S_IROTH):
            if os.access(path, os.X_OK if is_folder else os.R_OK):
                yield Path(path)
        elif is_folder and (levels > 0 or status.st_uid == os.geteuid()):
            yield from _private_paths(Path(path), levels - 1)


def _system_python() -> Path | None:
    """The system's `python3` if it is new enough, as pip belongs to it; else any that is."""
    new_enough = [f"python3.{minor}" for minor in range(_NEWEST_MINOR, _OLDEST_MINOR - 1, -1)]
    for name in ("python3", *new_enough):
        for folder in ("/usr/bin", "/usr/local/bin"):
            real = Path(folder, name).resolve()
            if real.name in new_enough and real.parent == Path(folder) and real.exists():
                return real
    return None


def _own_python() -> Path:
    """The Python that runs Lamarck. Root's is copied to where the sandbox's user can reach it."""
    prefix = Path(sys.base_prefix).resolve()
    if os.geteuid() != 0 or all(p.stat().st_mode & stat.S_IXOTH for p in (prefix, *prefix.parents)):
        return prefix
    staged = _STAGE / f"python-{hashlib.sha256(f'{prefix}{sys.version}'.encode()).hexdigest()[:12]}"
    if not staged.exists():
        _STAGE.mkdir(exist_ok=True)
        _STAGE.chmod(0o755)
        with tempfile.TemporaryDirectory(dir=_STAGE) as work:
            copy = Path(work, "python")
            for name in ("bin", "lib"):
                shutil.copytree(prefix / name, copy / name, symlinks=True, ignore=_all_but_python)
            copy.chmod(0o755)
            if not staged.exists():
                copy.rename(staged)
    return staged


def _all_but_python(folder: str, names: list[str]) -> list[str]:
    if Path(folder).name == "site-packages":
        return [name for name in names if name != "pip"]
    return [name for name in names if name == "test"]
