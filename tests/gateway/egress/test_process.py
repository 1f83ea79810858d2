"""The proxy's process: what it is given, and what happens when it or the server fails."""

import asyncio
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from lamarck_gateway.egress.process import ProxyUnavailable
from tests.support.web import Site, open_egress, until


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_it_starts_on_first_need_holds_no_keys_and_is_restarted(tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL_KEY", "a provider's key")
    async with open_egress(tmp_path) as egress, Site() as site:
        egress.allow(site)
        certificate = egress.proxy.ca_pem()
        assert b"PRIVATE" not in certificate and egress.proxy.pid is None
        assert len(set(await asyncio.gather(*(egress.proxy.address() for _ in range(5))))) == 1

        child = psutil.Process(egress.proxy.pid)
        assert "PYTHONPATH" in child.environ() and "MODEL_KEY" not in child.environ()
        assert not [file for file in child.open_files() if file.path.startswith(str(tmp_path))]
        assert [each.laddr.ip for each in child.net_connections()] == ["127.0.0.1"]

        async with egress.client() as client:
            assert (await client.get(site.url)).is_success
            child.kill()
            await until(lambda: egress.proxy.pid is None)
            with pytest.raises(httpx.TransportError):
                await client.get(site.url)
        assert (await egress.fetch(site.url)).is_success
        assert egress.proxy.ca_pem() == certificate
        second = egress.proxy.pid
    assert is_gone(second)
    with pytest.raises(ProxyUnavailable):
        await egress.proxy.address()


async def test_silence_denies_and_a_late_answer_sends_nothing(tmp_path):
    async with open_egress(tmp_path, patience_seconds=2) as egress, Site(tls=False) as site:
        egress.allow(site)
        thawed = asyncio.Event()
        egress.before_rules = thawed.wait
        assert (await egress.fetch(site.url)).status_code == 503
        thawed.set()
        await until(lambda: egress.events("egress.reply"))
        assert site.connections == 0
        assert (await egress.fetch(site.url)).is_success


async def test_a_failed_start_is_an_error_and_can_be_tried_again(tmp_path, monkeypatch):
    async with open_egress(tmp_path) as egress:
        with monkeypatch.context() as patch:
            patch.setattr(sys, "executable", "false")
            with pytest.raises(ProxyUnavailable, match="did not start"):
                await egress.proxy.address()
        assert (await egress.fetch("http://unlisted.test/")).status_code == 403


SERVER = """
import asyncio, pathlib, sys
from tests.support.web import open_egress

async def main():
    async with open_egress(pathlib.Path(sys.argv[1])) as egress:
        await egress.proxy.address()
        print(egress.proxy.pid, flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


async def test_it_dies_with_a_server_that_is_killed(tmp_path, pytestconfig):
    server = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", SERVER, tmp_path),
        stdout=asyncio.subprocess.PIPE,
        cwd=pytestconfig.rootpath,
    )
    try:
        pid = int(await server.stdout.readline())
        socket_path = Path(psutil.Process(pid).cmdline()[-3])
        assert socket_path.is_socket()
    finally:
        server.kill()
        await server.wait()
    await until(lambda: is_gone(pid))
    assert not socket_path.parent.exists()
