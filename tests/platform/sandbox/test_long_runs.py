"""A run that serves: connections from the platform into it, and its output as it comes."""

import asyncio
import random

import pytest

from lamarck.sandbox.spec import Ending, Inlet
from lamarck_boot import wire
from tests.support.sandboxes import python, shell, until

ECHO = """
import socketserver
class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.read(int(self.rfile.readline())))
class Server(socketserver.ThreadingTCPServer):
    request_queue_size = 128
server = Server(("127.0.0.1", 8000), Echo)
print("listening")
server.serve_forever()
"""


async def echoed(inlet, data):
    reader, writer = await inlet.connect()
    try:
        writer.write(b"%d\n" % len(data) + data)
        return await reader.read()
    finally:
        writer.close()


async def test_the_platform_reaches_a_port_for_as_long_as_the_run_lasts(sandboxes):
    inlet, heard = Inlet(8000), bytearray()
    launch = python(ECHO, inlet=inlet, on_output=lambda stream, data: heard.extend(data))
    with pytest.raises(ConnectionRefusedError):
        await inlet.connect()
    running = asyncio.create_task(sandboxes.run(launch))
    await until(lambda: heard == b"listening\n")

    dice = random.Random(0)
    sent = [dice.randbytes(size) for size in (3 * wire.WINDOW, *range(1, 2 * wire.MAX_CONNECTIONS))]
    assert await asyncio.gather(*(echoed(inlet, data) for data in sent)) == sent

    reader, writer = await inlet.connect()
    await sandboxes.kill(launch.run)
    assert await reader.read() == b""
    writer.close()
    assert (await running).ending is Ending.KILLED
    with pytest.raises(ConnectionRefusedError):
        await inlet.connect()


async def test_a_port_where_nothing_listens_closes_the_connection(sandboxes):
    inlet = Inlet(8000)
    launch = shell("sleep 600", inlet=inlet)
    running = asyncio.create_task(sandboxes.run(launch))
    await until(lambda: inlet.dial)
    reader, writer = await inlet.connect()
    assert await reader.read() == b""
    writer.close()
    assert not running.done()
    await sandboxes.kill(launch.run)
    await running


async def test_a_flood_of_live_output_is_cut_and_the_run_goes_on(any_sandboxes):
    heard = {1: b"", 2: b""}

    def hear(stream, data):
        heard[stream] += data

    launch = shell("head -c 100000 /dev/zero; echo on >&2", on_output=hear, output_kb=4)
    assert (await any_sandboxes.run(launch)).exit_code == 0
    assert heard == {1: bytes(4096) + b"\n[95904 bytes left out]\n", 2: b"on\n"}
