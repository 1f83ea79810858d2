"""The parts of a genome, and how to take them out and put them back."""

import hashlib

from lamarck_boot.tree import File, Tree

HARNESS = "harness/"
LAST_GOOD = "harness_last_good/"
PRIVATE = "workspace/.private/"
REQUIREMENTS = "bootstrap/requirements.txt"
ANCESTRY = "ANCESTRY.md"
HISTORIES = ("HISTORY.md", "history.jsonl")
APPEND_ONLY = ("LESSONS.md", "IDEAS.md", *HISTORIES)


def inside(tree: Tree, folder: str) -> Tree:
    """A folder's files, named relative to it."""
    return {path[len(folder) :]: file for path, file in tree.items() if path.startswith(folder)}


def without(tree: Tree, name: str) -> dict[str, File]:
    """The tree less whatever is at that name, be it a file or a folder."""
    name = name.removesuffix("/")
    return {
        path: file
        for path, file in tree.items()
        if path != name and not path.startswith(f"{name}/")
    }


def with_folder(tree: Tree, folder: str, files: Tree) -> dict[str, File]:
    return without(tree, folder) | {folder + path: file for path, file in files.items()}


def with_file(tree: Tree, path: str, data: bytes) -> dict[str, File]:
    return without(tree, path) | {path: File(data)}


def appended(tree: Tree, path: str, text: str) -> dict[str, File]:
    old = content(tree, path)
    gap = b"\n" if old and not old.endswith(b"\n") else b""
    return with_file(tree, path, old + gap + text.encode())


def content(tree: Tree, path: str) -> bytes:
    return tree[path].data if path in tree else b""


def fingerprint(files: Tree) -> str:
    digest = hashlib.sha256()
    for path, file in sorted(files.items()):
        digest.update(f"{path}\0{file.executable:d}\0{len(file.data)}\0".encode())
        digest.update(file.data)
    return digest.hexdigest()


def harness_hash(genome: Tree) -> str:
    return fingerprint(inside(genome, HARNESS))
