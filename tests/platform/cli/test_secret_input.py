import asyncio
import subprocess

import pytest

from tests.support.command import Command


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_secret_is_read_however_its_file_was_saved(colony, tmp_path, encoding):
    saved = tmp_path / "token.txt"
    saved.write_bytes("a-token-for-tests\r\n".encode(encoding))
    words = ("secret", "set", "TOKEN", "--host", "example.com")
    with saved.open() as file:
        process = Command(colony.folder.root).start(*words, stdin=file, stdout=subprocess.DEVNULL)
        _, errors = await asyncio.to_thread(process.communicate)
    assert not errors
    assert list(await colony.db.read(colony.parts.core.vault.values)) == ["a-token-for-tests"]
