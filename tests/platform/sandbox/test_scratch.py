import io
import zipfile

import pytest

from lamarck.sandbox.spec import Ending, Service
from tests.support.sandboxes import (
    listening,
    opened,
    sandbox_settings,
    service_at,
    shell,
)


async def test_it_comes_back_as_it_was_left_and_only_to_its_agent(any_sandboxes):
    make = r"""cd /scratch; mkdir -p empty d/__pycache__; echo 'echo hi' >d/tool; chmod 750 d/tool
        ln -s d/tool link; touch -d 2020-01-01 d/tool d/__pycache__/x "$(printf '\377')";"""
    show = "cd /scratch; find . -printf '%p %y %l\n' | sort; stat -c '%a %Y' d/tool; ./link"
    before = await any_sandboxes.run(shell(make + show, scratch="ada"))
    after = await any_sandboxes.run(shell(show, scratch="ada"))
    other = await any_sandboxes.run(shell("ls -A /scratch", scratch="Ada"))
    assert after.output == before.output
    assert after.output.endswith("750 1577836800\nhi\n")
    assert other.output == ""
    assert await any_sandboxes.has_scratch("ada")
    assert not await any_sandboxes.has_scratch("Ada")


async def test_a_timeout_saves_it_and_a_selftest_does_not(any_sandboxes):
    late = shell("echo kept >/scratch/f; sleep 60", scratch="ada", wall_clock_seconds=1)
    assert (await any_sandboxes.run(late)).ending is Ending.TIMEOUT
    spoil = shell("cat /scratch/f && echo spoilt >/scratch/f", scratch="ada", selftest=True)
    for _ in range(2):
        outcome = await any_sandboxes.run(spoil)
        assert (outcome.output, outcome.exit_code) == ("kept\n", 0)


async def test_a_borrowed_one_is_left_as_it_was(any_sandboxes):
    await any_sandboxes.run(shell("echo kept >/scratch/f", scratch="ada"))
    spoil = shell("cat /scratch/f; echo spoilt >/scratch/f", scratch="ada", keep_scratch=False)
    assert [(await any_sandboxes.run(spoil)).output for _ in range(2)] == ["kept\n"] * 2


async def test_the_cap_holds_across_episodes_and_on_the_hosts_disk(state_dir):
    grow = "head -c 3000000 /dev/urandom >/scratch/$N"
    async with opened(sandbox_settings("bubblewrap", scratch_mb=4), state_dir) as sandboxes:
        first = await sandboxes.run(shell(grow, scratch="ada", env={"N": "a"}))
        second = await sandboxes.run(shell(grow, scratch="ada", env={"N": "b"}))
        swell = "cd /scratch; truncate -s 1T hole; for n in 1 2 3; do ln a twin$n; done"
        third = await sandboxes.run(shell(swell, scratch="ada"))
    assert (first.exit_code, second.exit_code, second.dropped) == (0, 1, ())
    assert "No space left" in second.errors
    assert "/scratch/hole: past the limit of 4 MB in all" in third.dropped
    assert 4_000_000 < sum(file.stat().st_size for file in state_dir.glob("scratch/*")) < 4_200_000


async def test_a_lowered_cap_or_a_damaged_file_does_not_stop_the_agent(state_dir):
    async with opened(sandbox_settings("bubblewrap"), state_dir) as sandboxes:
        fill = "echo small >/scratch/small; head -c 3000000 /dev/zero >/scratch/big"
        await sandboxes.run(shell(fill, scratch="ada"))
    async with opened(sandbox_settings("bubblewrap", scratch_mb=1), state_dir) as sandboxes:
        lowered = await sandboxes.run(shell("cd /scratch; ls; cat small", scratch="ada"))
        (saved,) = state_dir.glob("scratch/*")
        saved.write_bytes(b"\x01" * 5000)
        damaged = await sandboxes.run(shell("echo ran", scratch="ada"))
    assert (lowered.output, damaged.output) == ("small\nsmall\n", "ran\n")
    for outcome in (lowered, damaged):
        assert outcome.dropped[0].startswith("/scratch/: only part of it could be restored")


def wheel():
    info = "heirloom-1.0.dist-info"
    files = {
        "heirloom.py": "WORD = 'inherited'",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: heirloom\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as package:
        for name, text in files.items():
            package.writestr(name, text)
    return data.getvalue()


@pytest.mark.slow
async def test_packages_are_installed_once_and_again_in_a_child(driver, state_dir):
    """The test's server stands where the egress proxy would, and is the package index too."""
    name = "heirloom-1.0-py3-none-any.whl"
    pages = {"/simple/heirloom/": f'<a href="/{name}">{name}</a>'.encode(), f"/{name}": wheel()}
    heads = []

    async def index(reader, writer):
        heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode())
        body = pages.get(head.split()[1].removeprefix("http://index.test"), b"")
        writer.write(
            f"HTTP/1.0 {200 if body else 404} -\r\nContent-Type: text/html\r\n"
            f"Content-Length: {len(body)}\r\n\r\n".encode()
            + body
        )

    def launch(agent, packages="heirloom", **fields):
        listed = f"--index-url http://index.test/simple\n--trusted-host index.test\n{packages}\n"
        files = {"bootstrap/requirements.txt": listed if packages else "# none\n"}
        if not fields:
            fields = {"token": "token", "services": {Service.EGRESS: service_at(port)}}
        use = "python3 -c 'import heirloom; print(heirloom.WORD)'"
        return shell(use, files, scratch=agent, **fields)

    def downloads():
        return sum(name in head for head in heads)

    async with listening(index) as port, opened(sandbox_settings(driver), state_dir) as sandboxes:
        for each in (launch("parent"), launch("parent"), launch("parent", selftest=True)):
            outcome = await sandboxes.run(each)
            assert (outcome.output, downloads()) == ("inherited\n", 1), outcome
        assert ((await sandboxes.run(launch("child"))).output, downloads()) == ("inherited\n", 2)

        mistaken = await sandboxes.run(launch("child", "heirloom\nno-such-package"))
        assert mistaken.output == "inherited\n"
        assert "could not be installed" in mistaken.errors
        assert "ModuleNotFoundError" in (await sandboxes.run(launch("child", ""))).errors
    assert all("Basic bGFtYXJjazp0b2tlbg==" in head for head in heads)  # lamarck:token
