import asyncio
import contextlib

import pytest

from lamarck.sandbox.processes import LinkedProcess


@pytest.mark.parametrize("unread", [b"", b"never read"])
async def test_last_words_are_heard_though_a_write_to_the_ended_process_failed(unread):
    process = await LinkedProcess.start(["sh", "-c", "sleep 0.05; echo last words"], env=None)
    process.writer.write(unread)
    await process.wait()
    with contextlib.suppress(ConnectionError):
        process.writer.write(b"too late")
        await process.writer.drain()
    await asyncio.sleep(0.05)

    assert await process.reader.read() == b"last words\n"
    process.cut()
