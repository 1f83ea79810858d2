"""What comes back from a /genome that the harness has left in a bad state."""

import asyncio

import pytest

from lamarck.sandbox.spec import Ending
from lamarck_boot.tree import File
from tests.support.sandboxes import new_mark, opened, python, sandbox_settings, shell

BORN_WITH = {"MEMORY.md": "old", "workspace/notes.md": "old"}


async def test_odd_files_are_named_and_the_rest_is_kept(any_sandboxes):
    command = r"""
        echo new >MEMORY.md; ln MEMORY.md twin; ln -s /etc/passwd link; ln -s / workspace/root
        mkfifo pipe; truncate -s 1T sparse; mkdir -p .git/objects x/__pycache__
        touch .git/config x/__pycache__/a.pyc "$(printf 'caf\351')" memory.md
        touch -d 1901-01-01 twin; mkdir -p $(printf 'deep/%.0s' $(seq 300))
    """
    outcome = await any_sandboxes.run(shell(command, BORN_WITH, export=True))
    assert outcome.genome == {
        "MEMORY.md": File(b"new\n"),
        "twin": File(b"new\n"),
        "workspace/notes.md": File(b"old"),
    }
    assert sorted(note.replace("deep/", "") for note in outcome.dropped) == [
        ".git: git's own files are not kept",
        "caf\\xe9: the name is not UTF-8",
        "deep: a path longer than 1024 bytes",
        "link: a symbolic link",
        "memory.md: the name clashes with MEMORY.md",
        "pipe: not a regular file",
        "sparse: a sparse file",
        "workspace/root: a symbolic link",
    ]


FLOOD = """
import os
made = None
for n in range({count}):
    folder = f"{folder}"
    if folder != made:
        os.makedirs(made := folder, exist_ok=True)
    os.mknod(f"{{folder}}/{{n}}")
open("workspace/notes.md", "w").write("new")
os.makedirs("skills/sums")
open("skills/sums/SKILL.md", "w").write("new")
"""


@pytest.mark.parametrize(
    ("count", "folder"),
    [
        (3000, "."),
        (3000, "workspace"),
        (3000, "workspace/{n // 50}"),
        pytest.param(1_000_000, "workspace", marks=pytest.mark.slow),
    ],
)
async def test_a_flood_of_files_does_not_cost_the_rest_of_the_work(state_dir, count, folder):
    settings = sandbox_settings("bubblewrap", genome_files=100, memory_mb=2048)
    async with opened(settings, state_dir) as sandboxes:
        source = FLOOD.format(count=count, folder=folder)
        outcome = await sandboxes.run(python(source, BORN_WITH, export=True))
    assert outcome.exit_code == 0, outcome
    assert outcome.genome["workspace/notes.md"].data == b"new"
    assert outcome.genome["skills/sums/SKILL.md"].data == b"new"
    assert outcome.genome["MEMORY.md"].data == b"old"
    assert len(outcome.genome) <= 100
    assert 0 < len(outcome.dropped) < 300
    assert all(note.startswith(folder.partition("/")[0]) for note in outcome.dropped)


async def test_past_the_size_limit_new_big_files_go_first(state_dir):
    async with opened(sandbox_settings("bubblewrap", genome_mb=1), state_dir) as sandboxes:
        command = "head -c 1500000 /dev/zero >big; echo small >small"
        outcome = await sandboxes.run(shell(command, BORN_WITH, export=True))
        too_big = await sandboxes.run(shell("true", {"big": "x" * 3_000_000}, export=True))
    assert set(outcome.genome) == {*BORN_WITH, "small"}
    assert outcome.dropped == ("big: past the limit of 1 MB in all",)
    assert (too_big.ending, too_big.genome) == (Ending.LIMIT, None)
    assert "sandbox.genome_mb" in too_big.detail


async def test_a_killed_run_keeps_its_last_checkpoint(state_dir):
    settings = sandbox_settings("bubblewrap", checkpoint_seconds=0.1)
    async with opened(settings, state_dir) as sandboxes:
        launch = shell(f"echo saved >t; mv t work; sleep {new_mark()}", export=True)
        running = asyncio.create_task(sandboxes.run(launch))
        async with asyncio.timeout(60):
            while not _checkpointed(sandboxes):
                await asyncio.sleep(0.05)
        await sandboxes.kill(launch.run)
        outcome = await running
    assert (outcome.ending, outcome.genome) == (Ending.KILLED, {"work": File(b"saved\n")})


def _checkpointed(sandboxes):
    links = [session._link for session in sandboxes._sessions]
    return any(link and link.intakes and "work" in link.intakes[0].genome for link in links)


async def test_checkpoints_of_a_genome_in_motion_do_no_harm(state_dir):
    churn = """
import os, time
until = time.monotonic() + 1
while time.monotonic() < until:
    open("moving", "wb").write(b"x" * 3_000_000)
    os.remove("moving")
    os.mkfifo("moving")
    os.remove("moving")
open("work", "w").write("done")
"""
    settings = sandbox_settings("bubblewrap", checkpoint_seconds=0.1)
    async with opened(settings, state_dir) as sandboxes:
        outcome = await sandboxes.run(python(churn, export=True))
    assert (outcome.exit_code, set(outcome.genome)) == (0, {"main.py", "work"})
