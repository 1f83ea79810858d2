"""The public contract, through the real command."""

import csv
import io
import shutil
import signal
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest

from lamarck.app import lock
from lamarck.app.creation import find_colony
from lamarck.app.lock import Stay
from lamarck.cli import client
from lamarck.genomes.template import default_constitution
from tests.support.colony import KEY_VARIABLE, PUPPET, make_colony
from tests.support.command import Command


@pytest.fixture
def folder(tmp_path, model):
    return make_colony(tmp_path / "colony", model.url)


@pytest.fixture
def lamarck(folder):
    return Command(folder.root)


def test_a_life_from_spawn_to_death_with_a_server_up(lamarck, tmp_path):
    (tmp_path / "jobs.csv").write_text(
        "id,prompt,answer\nj1,\"api('/submit', {'answer': ask()})\",a scripted answer\nj2,,none\n"
    )
    with lamarck.up("--manual"):
        assert "sandbox" in lamarck("doctor")
        added = lamarck.json("jobs", "add", tmp_path / "jobs.csv", "--bounty", "0.5")
        assert (added["added"], added["rejected"]) == (1, 1)
        assert [(j["id"], j["split"], j["status"]) for j in lamarck.json("jobs", "ls")] == [
            ("j1", "work", "open")
        ]

        lamarck.spawn("ada", PUPPET, "--seed", "1")
        episode = lamarck.json("wake", "ada", "--job", "j1")
        assert (episode["harness"], episode["status"], episode["output"]) == ("current", "ok", "")
        lamarck("spawn", "bo", "--parent", "ada", "--seed", "0.25")
        lamarck("grant", "bo", "0.05")
        ada, bo = lamarck.json("ls")
        assert (ada["parent"], ada["spent"], ada["earned"]) == (None, episode["cost"], "0.50")
        assert (bo["parent"], bo["balance"], bo["earned"]) == ("ada", "0.30", "0.00")
        assert "└─ bo" in lamarck("tree")
        assert "j1 passed" in lamarck("log", "ada")
        assert "balance   $0.30" in lamarck("show", "bo")

        assert lamarck("genome", "cat", "bo", "harness/main.py") == PUPPET
        lamarck("genome", "checkout", "bo", tmp_path / "out")
        assert (tmp_path / "out/harness/main.py").read_text() == PUPPET
        assert "not empty" in lamarck.fails("genome", "checkout", "bo", tmp_path / "out")
        assert "+++ b/harness/main.py" in lamarck("genome", "diff", "ada")
        assert "birth" in lamarck("genome", "log", "bo")

        lamarck("cull", "--dry-run")
        lamarck("kill", "bo")
        assert (lamarck.json("show", "bo")["status"], lamarck.json("show", "bo")["balance"]) == (
            "dead",
            "0.00",
        )
        assert "dead" in lamarck.fails("wake", "bo")
        assert "verifies" in lamarck("ledger", "verify")
        kinds = {row["kind"] for row in csv.DictReader(io.StringIO(lamarck("ledger", "export")))}
        assert {"funding", "seed", "model", "bounty", "birth", "grant", "estate"} <= kinds
        assert "ada" in lamarck("ledger", "statement")
        assert "total" in lamarck("budget")
        assert "agent.born" in lamarck("events")


def test_with_no_server_commands_run_side_by_side(lamarck):
    lamarck.spawn("ada", PUPPET)
    commands = [lamarck.start("wake", "ada", "--task", f"print({n} * 111)") for n in (1, 2)]
    commands.append(lamarck.start("ls"))
    outputs = [command.communicate()[0] for command in commands]
    assert [command.returncode for command in commands] == [0, 0, 0]
    assert [output.split()[0] for output in outputs] == ["111", "222", "NAME"]


def test_a_short_command_is_never_kept_by_a_longer_one(folder):
    def joins(stay):
        with client.connect(folder, stay) as joined:
            return joined.address

    with ThreadPoolExecutor() as others:
        with client.connect(folder, Stay.EPISODE) as host:
            run = others.submit(joins, Stay.RUN)
            assert others.submit(joins, Stay.MOMENT).result() == host.address
            assert others.submit(joins, Stay.EPISODE).result() == host.address
        assert run.result().token != host.address.token


def test_a_server_names_a_missing_key_and_under_nohup_outlives_its_terminal(lamarck, folder):
    folder.settings.write_text(folder.settings.read_text().replace(KEY_VARIABLE, "NEVER_SET"))
    with Command(lamarck.root, ("nohup", *lamarck.program)).up("--manual") as server:
        server.send_signal(signal.SIGHUP)
        assert "already served" in lamarck.fails("up", "--port", "-1")
        server.terminate()
        assert "NEVER_SET is not set" in server.stderr.read()


def test_a_folder_with_only_its_settings_is_a_colony(folder, tmp_path):
    bare = tmp_path / "bare"
    bare.mkdir()
    shutil.copy(folder.settings, bare)
    assert Command(bare).json("spawn", "ada")["status"] == "alive"
    assert (bare / "constitution.md").read_bytes() == default_constitution()
    assert (bare / ".lamarck/.gitignore").read_text() == "*\n"

    # From now on it may have been the owner's own, which the default must not stand in for.
    (bare / "constitution.md").unlink()
    assert not find_colony(bare).constitution.exists()


def test_each_failure_is_one_clear_message(lamarck, folder, tmp_path):
    assert "is not a colony" in Command(tmp_path).fails("ls")
    assert "already a colony" in lamarck.fails("init")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in lamarck.fails("up", "--port", taken.getsockname()[1])
    with lamarck.up("--manual"):
        assert "already served" in lamarck.fails("up")
        lamarck("spawn", "ada")
        for words, message in [
            (["show", "nobody"], "no agent named 'nobody'"),
            (["show", "../ledger/verify"], "has no slash"),
            (["spawn", "ADA"], "taken"),
            (["spawn", "../x"], "cannot be a name"),
            (["grant", "ada", "-1"], "not between 0"),
            (["grant", "ada", "1000"], "treasury"),
            (["set", "budget.totl", "1"], "did you mean total"),
            (["jobs", "add", "missing.csv"], "missing.csv: No such file"),
            (["wake", "ada", "--job", "none"], "no job"),
            (["genome", "revert", "ada", "ffffffff"], "No version"),
        ]:
            assert message in lamarck.fails(*words)
        address = lock.announced(folder)
        for token, status in [("wrong", 401), (address.token, 200)]:
            headers = {"Authorization": f"Bearer {token}"}
            assert (
                httpx.get(f"{address.url}/api/agents", headers=headers, trust_env=False).status_code
                == status
            )


def test_an_agent_cannot_write_to_the_terminal(lamarck, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    with lamarck.up("--manual"):
        lamarck.spawn("ada", PUPPET)
        task = "print('\\x1b]0;owned\\x07\\x9b2J\\u2713'); Path('MEMORY.md').write_text('\\x1b[2J'); sys.exit('\\x1b[31m')"
        done = lamarck.run("wake", "ada", "--task", task)
        shown = done.stdout + done.stderr + lamarck("log", "ada") + lamarck("genome", "diff", "ada")
    assert done.returncode == 0
    assert "\\x1b]0;owned" in shown and "\\u2713" in shown
    assert not set("\x1b\x07\x9b") & set(shown)


def test_verify_fails_on_an_edited_ledger(lamarck, folder):
    lamarck("spawn", "ada", "--seed", "1")
    with closing(sqlite3.connect(folder.database)) as raw, raw:
        for (trigger,) in raw.execute(
            "SELECT name FROM sqlite_master WHERE type = 'trigger'"
        ).fetchall():
            raw.execute(f"DROP TRIGGER {trigger}")
        raw.execute("UPDATE ledger_entries SET amount = amount * 2 WHERE kind = 'seed'")
    assert "broken" in lamarck.fails("ledger", "verify")


def test_a_secret_goes_in_by_standard_input_and_never_comes_out(lamarck, folder):
    with lamarck.up("--manual"):
        lamarck(
            "secret", "set", "TRACKER", "--host", "tracker.example", input="the-tracker-password\n"
        )
        listed = lamarck("secret", "ls")
        lamarck.spawn("ada", PUPPET)
        echoed = lamarck("wake", "ada", "--task", "print('the-tracker-' + 'password')")
    assert "tracker.example" in listed
    assert "the-tracker-password" not in listed + echoed
    assert folder.state.stat().st_mode & 0o777 == 0o700
