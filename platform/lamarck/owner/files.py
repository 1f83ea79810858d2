"""A set of files as JSON, or as an archive to download."""

import base64
import io
import stat
import zipfile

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


def zipped(folder: str, tree: Tree) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for path, file in sorted(tree.items()):
            member = zipfile.ZipInfo(f"{folder}/{path}")
            member.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            archive.writestr(member, file.data, zipfile.ZIP_DEFLATED)
    return data.getvalue()
