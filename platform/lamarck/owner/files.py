"""A set of files as JSON."""

import base64

from pydantic import Base64Bytes, BaseModel

from lamarck_boot.tree import File, Tree


class EncodedFile(BaseModel):
    data: Base64Bytes
    executable: bool = False


def encoded(tree: Tree) -> dict[str, EncodedFile]:
    return {
        path: EncodedFile(data=base64.b64encode(file.data), executable=file.executable)
        for path, file in sorted(tree.items())
    }


def decoded(files: dict[str, EncodedFile]) -> Tree:
    return {path: File(file.data, file.executable) for path, file in files.items()}
