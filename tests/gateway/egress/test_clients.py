"""Stock clients, set up by nothing but environment variables: on this machine, and in a sandbox."""

import asyncio
import base64
import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import zipfile
from email.parser import BytesHeaderParser

import pytest
import pytest_asyncio
from aiohttp import web

from lamarck.sandbox.spec import Service
from tests.support.sandboxes import opened, sandbox_settings, shell

pytestmark = pytest.mark.asyncio(loop_scope="module")

PASSWORD = "the-git-password"
GIT = "git -c user.name=agent -c user.email=agent@agent.test"
# The program that each needs, and a command that prints "hello" by way of $SITE.
CLIENTS = {
    "curl": ("curl", 'curl -q -fsS "$SITE/"'),
    "urllib": (
        "python3",
        """python3 -c 'import os, urllib.request as u
print(u.urlopen(os.environ["SITE"]).read().decode())'""",
    ),
    "pip": (
        "pip",
        """pip install -q --disable-pip-version-check --no-cache-dir --trusted-host "$PLAIN" \
        --index-url "$SITE/simple" --target got greeting >&2 && cat got/greeting.txt""",
    ),
    "npm": (
        "npm",
        """echo {} > package.json && npm install --no-audit --no-update-notifier \
        --fetch-retries 0 --registry "$SITE/npm/" @scope/greeting >&2 && \
        cat node_modules/@scope/greeting/greeting.txt""",
    ),
    "git": (
        "git",
        f"""git clone -q "$GIT_URL" clone && cd clone && cat greeting.txt && \
        head -c 3000000 /dev/urandom > large && git add large && {GIT} commit -qm Large && \
        git push -q origin HEAD:refs/heads/pushed""",
    ),
}
HTTPX = f"""{sys.executable} -c 'import httpx, os; print(httpx.get(os.environ["SITE"]).text)'"""


def wheel():
    files = {
        "greeting.txt": "hello",
        "greeting-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n",
        "greeting-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "greeting-1.0.dist-info/RECORD": "",
        "padding": random.Random(0).randbytes(2_000_000),
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def npm_tarball():
    manifest = json.dumps({"name": "@scope/greeting", "version": "1.0.0"}).encode()
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, content in {"package.json": manifest, "greeting.txt": b"hello"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


class Registries:
    """A package index, an npm registry and git's own smart HTTP server, all on one site."""

    def __init__(self, site, folder):
        self.site, self.folder = site, folder
        self.wheel, self.tarball = wheel(), npm_tarball()
        self.secure = site.url.startswith("https")
        (folder / "repo").mkdir(parents=True)
        (folder / "repo" / "greeting.txt").write_text("hello")
        self.git(f"git init -q && git add . && {GIT} commit -qm Greet")

    def git(self, command):
        env = {"PATH": os.environ["PATH"]}
        return subprocess.check_output(command, shell=True, cwd=self.folder / "repo", env=env)

    def variables(self):
        login = "//agent:{{secret:GIT}}@" if self.secure else "//"
        return {
            "SITE": self.site.url,
            "PLAIN": "unused.test" if self.secure else self.site.host,
            "GIT_URL": self.site.url.replace("//", login) + "/repo/.git",
        }

    async def __call__(self, request):
        name = "greeting-1.0-py3-none-any.whl"
        match request.raw_path.lower():
            case "/simple/greeting/":
                link = f"/{name}#sha256={hashlib.sha256(self.wheel).hexdigest()}"
                return web.Response(text=f'<a href="{link}">{name}</a>', content_type="text/html")
            case "/npm/@scope%2fgreeting":
                dist = {
                    "tarball": f"{self.site.url}/greeting.tgz",
                    "shasum": hashlib.sha1(self.tarball).hexdigest(),
                }
                version = {"name": "@scope/greeting", "version": "1.0.0", "dist": dist}
                return web.json_response(
                    {"dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
                )
            case path if path.startswith("/repo/"):
                return await self._smart_git(request)
            case path:
                return web.Response(
                    body={f"/{name}": self.wheel, "/greeting.tgz": self.tarball}.get(path, b"hello")
                )

    async def _smart_git(self, request):
        login = "Basic " + base64.b64encode(f"agent:{PASSWORD}".encode()).decode()
        if self.secure and request.headers.get("Authorization") != login:
            return web.Response(status=401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "agent",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.content_type,
        }
        output = await asyncio.to_thread(
            subprocess.check_output, ["git", "http-backend"], env=env, input=self.site.seen[-1].body
        )
        head, _, body = output.partition(b"\r\n\r\n")
        return web.Response(body=body, headers=dict(BytesHeaderParser().parsebytes(head)))


@pytest_asyncio.fixture(loop_scope="module")
async def registries(egress, any_site, tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    any_site.handler = registries = Registries(any_site, tmp_path / "served")
    if registries.secure:
        egress.secret("GIT", PASSWORD, any_site)
    return registries


def check_it_came_through_the_proxy(egress, registries, client):
    assert len(egress.events("egress.request")) == len(registries.site.seen) > 0
    if client == "git":
        assert registries.git("git cat-file -s pushed:large") == b"3000000\n"


@pytest.mark.parametrize("client", [*CLIENTS, "httpx"])
async def test_on_this_machine(egress, registries, tmp_path, client):
    program, command = CLIENTS.get(client, (sys.executable, HTTPX))
    path = os.pathsep.join([os.path.dirname(os.path.realpath(sys.executable)), os.environ["PATH"]])
    if not shutil.which(program, path=path):
        pytest.skip(f"{program} is not installed")
    (ca := tmp_path / "ca.pem").write_bytes(egress.proxy.ca_pem())
    trusting = (
        "SSL_CERT_FILE",
        "CURL_CA_BUNDLE",
        "PIP_CERT",
        "GIT_SSL_CAINFO",
        "npm_config_cafile",
    )
    env = {
        **dict.fromkeys(("http_proxy", "https_proxy"), await egress.url()),
        **dict.fromkeys(trusting, str(ca)),
        **registries.variables(),
        "PATH": path,
        "HOME": str(tmp_path),
        "PIP_CONFIG_FILE": os.devnull,
    }
    done = await asyncio.to_thread(
        subprocess.run, command, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.strip()) == (0, "hello"), done.stderr
    check_it_came_through_the_proxy(egress, registries, client)


async def in_sandbox(egress, folder, command, variables):
    launch = shell(
        command,
        token=egress.token,
        services={Service.EGRESS: egress.proxy.address},
        ca_pem=egress.proxy.ca_pem(),
        env=variables,
    )
    async with opened(sandbox_settings("bubblewrap"), folder / "state") as sandboxes:
        return await sandboxes.run(launch)


@pytest.mark.parametrize("client", CLIENTS)
async def test_in_a_sandbox(egress, registries, tmp_path, client):
    program, command = CLIENTS[client]
    command = f"command -v {program} >&2 || exit 99\n{command}"
    outcome = await in_sandbox(egress, tmp_path, command, registries.variables())
    if outcome.exit_code == 99:
        pytest.skip(f"the sandbox has no {program}")
    assert (outcome.exit_code, outcome.output.strip()) == (0, "hello"), outcome.errors
    check_it_came_through_the_proxy(egress, registries, client)


async def test_a_harness_is_told_how_to_ask_for_a_host(egress, any_site, tmp_path):
    egress.set(allow=[])
    outcome = await in_sandbox(egress, tmp_path, CLIENTS["urllib"][1], {"SITE": any_site.url})
    assert "403" in outcome.errors and "POST $LAMARCK_API/hosts" in outcome.errors
    assert any_site.connections == 0
