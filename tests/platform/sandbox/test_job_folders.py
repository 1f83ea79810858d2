"""What checkers and jobs need: /job in and out, standard input, and /deps."""

import os
from dataclasses import replace

import pytest

from lamarck.sandbox import dependencies
from lamarck.sandbox.spec import Dependencies, Ending
from lamarck_boot.tree import File
from tests.support.sandboxes import opened, sandbox_settings, shell


def installing(recipe):
    fields = {"job_files": recipe.files, "workdir": "/job", "dependencies": recipe}
    return shell(recipe.command, installs=True, **fields)


async def test_job_comes_back_apart_from_the_genome_even_after_a_timeout(sandboxes):
    command = "cat >>a; rm b; mkdir .git; ln -s /etc/passwd link; echo own >/genome/g; sleep 60"
    launch = shell(
        command,
        job_files={"a": File(b"one "), "b": File(b"")},
        stdin=b"two" * 100_000,
        workdir="/job",
        export=True,
        export_job=True,
        wall_clock_seconds=1.5,
    )
    outcome = await sandboxes.run(launch)
    assert outcome.ending is Ending.TIMEOUT
    assert outcome.job_files == {"a": File(b"one " + b"two" * 100_000)}
    assert outcome.genome == {"g": File(b"own\n")}
    assert sorted(note.split(":")[0] for note in outcome.dropped) == ["/job/.git", "/job/link"]


async def test_a_run_may_ask_for_more_output_and_gets_no_job_unasked(any_sandboxes):
    outcome = await any_sandboxes.run(shell("cat", stdin=b"x" * 900_000, output_kb=1024))
    assert (len(outcome.output), outcome.job_files) == (900_000, None)


async def test_a_job_cut_down_to_a_limit_does_not_pass_for_one_with_deletions(state_dir):
    swell = "head -c 600000 /dev/zero >/job/a; ln /job/a /job/b"
    async with opened(sandbox_settings("bubblewrap", job_mb=1), state_dir) as sandboxes:
        outcome = await sandboxes.run(shell(swell, export_job=True))
    assert outcome.job_files is None
    assert "past the limit" in outcome.dropped[0]


async def test_a_job_too_big_for_its_folder_names_the_setting(state_dir):
    async with opened(sandbox_settings("bubblewrap", job_mb=1), state_dir) as sandboxes:
        outcome = await sandboxes.run(shell("true", job_files={"big": File(bytes(2 << 20))}))
    assert outcome.ending is Ending.LIMIT
    assert "job_mb" in outcome.detail


async def test_dependencies_are_offered_read_only_and_no_run_changes_them(sandboxes):
    recipe = Dependencies(
        "cp lib.py /deps; mkdir /deps/bin; ln -s /bin/echo /deps/bin/tool",
        {"lib.py": File(b"print('installed')")},
    )
    use = shell("python3 -c 'import lib'; tool ran", dependencies=recipe, scratch="ada")
    assert (await sandboxes.run(use)).ending is Ending.LOST
    assert (await sandboxes.run(installing(recipe))).exit_code == 0
    await sandboxes.run(shell("echo mine >/scratch/f", scratch="ada"))

    spoil = "touch /deps/new; echo x >/deps/lib.py; exec 2>&-; chmod -R u+w /deps; : >/deps/lib.py"
    spoilt = await sandboxes.run(replace(use, command=spoil))

    assert spoilt.errors.count("Permission denied") == 2
    assert (await sandboxes.run(use)).output == "installed\nran\n"


async def test_a_run_cannot_change_its_own_dependencies_either(sandboxes):
    recipe = Dependencies("mkdir /deps/in; echo installed >/deps/in/lib")
    await sandboxes.run(installing(recipe))
    ask = "python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))'"
    if int((await sandboxes.run(shell(ask))).output) < 3:
        pytest.skip("this sandbox's kernel has no Landlock, or an old one")
    spoil = """
chmod -R u+w /deps; cp -r /deps/in /tmp
for at in /deps/in /tmp/in; do
    cd $at; mkdir dir; echo more >>lib; ln -s lib link; mkfifo pipe; touch new; mv lib dir/lib
    python3 -c 'import os; os.truncate("lib", 1)' 2>/dev/null
    echo $(find . | sort) $(cat lib dir/lib) >/dev/stdout; rm -rf $at
done
cat /deps/in/lib /tmp/in/dir/lib
"""
    outcome = await sandboxes.run(shell(spoil, dependencies=recipe))
    assert outcome.output.splitlines() == [
        ". ./lib installed",
        ". ./dir ./dir/lib ./link ./new ./pipe installed more",
        "installed",
    ]


async def test_only_a_finished_installation_of_the_same_recipe_counts(any_sandboxes, state_dir):
    failing, empty = Dependencies("touch /deps/half; false"), Dependencies("true")
    for recipe in (failing, empty):
        await any_sandboxes.run(installing(recipe))
    store = any_sandboxes.dependencies
    assert (store.has(failing), store.has(empty)) == (False, True)
    assert not store.has(Dependencies("true", {"requirements.txt": File(b"more")}))
    assert (await any_sandboxes.run(shell("ls /deps", dependencies=empty))).exit_code == 0
    assert len(list(state_dir.glob("dependencies/*"))) == 1


async def test_those_used_longest_ago_make_room(any_sandboxes, state_dir, monkeypatch):
    monkeypatch.setattr(dependencies, "KEPT", 2)
    used, idle, new = (Dependencies(f"touch /deps/{name}") for name in "abc")
    for seconds, recipe in enumerate((used, idle)):
        await any_sandboxes.run(installing(recipe))
        stored = state_dir / "dependencies" / any_sandboxes.dependencies.key(recipe)
        os.utime(stored, (seconds, seconds))
    await any_sandboxes.run(shell("true", dependencies=used))
    await any_sandboxes.run(installing(new))
    assert list(map(any_sandboxes.dependencies.has, (used, idle, new))) == [True, False, True]
