import asyncio
import json
from decimal import Decimal

import pytest

from lamarck.gates import champion
from lamarck.genomes import template, versions
from lamarck_boot.scripted import Reply
from tests.support.births import KNOBS, balance, names, recorded, refusal, work
from tests.support.colony import PROVIDER_KEY, PUPPET
from tests.support.command import Command


async def test_a_founder_is_the_template_under_the_owners_files(colony):
    files = {"MEMORY.md": f"key {PROVIDER_KEY}", "workspace/.private/diary": "mine"}
    founder = await colony.spawn("ada", PUPPET, files, seed="0.5", style="Builder")
    assert (founder["parent"], founder["balance"], founder["status"]) == (None, "0.50", "alive")
    genome = await colony.genome("ada")
    assert [path for path in genome if path.startswith("harness")] == ["harness/main.py"]
    assert genome["SOUL.md"] == template.founder_genome({}, "builder")["SOUL.md"].data.decode()
    assert PROVIDER_KEY not in genome["MEMORY.md"]
    assert "workspace/.private/diary" not in genome
    woken = await colony.wake("ada", "print(Path('workspace/.private/diary').read_text())")
    assert woken["output"] == "mine\n"
    [born] = await recorded(colony, "agent.born")
    assert (
        born.facts.items() >= {"parent": None, "origin": founder["origin"], "seed": "0.50"}.items()
    )
    assert not colony.model.requests


async def test_a_founder_with_a_broken_harness_and_no_money_is_born_and_falls_back(colony):
    assert (await colony.spawn("ada", "raise SystemExit(3)", seed=0))["balance"] == "0.00"
    assert (await colony.wake("ada", "hello"))["harness"] == "reference"


async def test_default_seeds_never_take_more_than_a_quarter(start_colony):
    colony = await start_colony()
    batch = await colony.post("/founders", name="many", count=30)
    assert len({agent["balance"] for agent in batch}) <= 2  # Equal, but for a nano-dollar.
    singles = await asyncio.gather(*(colony.spawn(f"one-{number}") for number in range(10)))
    seeds = [Decimal(agent["balance"]) for agent in [*batch, *singles]]
    assert min(seeds) > 0
    assert 4 < sum(seeds) <= 5
    assert (await colony.spawn("chosen", seed=10))["balance"] == "10.00"


async def test_bad_orders_are_refused_and_leave_nothing(colony):
    await colony.spawn("ada")
    file = {"data": ""}
    for body, message in [
        ({"name": "ADA"}, "taken"),
        ({"name": "../x"}, "cannot be a name"),
        ({"seed": 21}, "budget.total"),
        ({"seed": -1}, "between 0"),
        ({"style": "nobody"}, "Choose from"),
        ({"parent": "nobody"}, "no agent named"),
        ({"parent": "ada", "seed": 5}, "lamarck grant ada"),
        ({"parent": "ada", "style": "builder"}, "one of these"),
        ({"source": "nobody"}, "no agent named"),
        ({"version": "ffffff"}, "No version"),
        ({"champion": True}, "no champion"),
        ({"operator": "luck"}, "crossover"),
        ({"files": {"../x": file}}, "not a path inside"),
        ({"files": {"/etc/x": file}}, "not a path inside"),
        ({"files": {"a/.GIT/config": file}}, "git's own"),
        ({"files": {"a": file, "a/b": file}}, "clashes"),
        ({"files": {"soul.md": file}}, "clashes"),
        ({"files": {PROVIDER_KEY: file}}, "holds a secret"),
        ({"files": {str(number): file for number in range(10_001)}}, "genome_files"),
    ]:
        said = await refusal(colony, **{"name": "bo"} | body)
        assert message in said and PROVIDER_KEY not in said, body
    assert "budget.total" in await refusal(colony, "/founders", name="bo", count=3, seed=7)
    assert await names(colony) == ["ada"]
    await colony.spawn("bo")


async def test_of_two_spawns_of_one_name_one_wins_whole(colony):
    await colony.spawn("ada", PUPPET)

    async def spawn(text, **options):
        try:
            await colony.spawn("bo", files={"workspace/.private/x": text}, **options)
        except AssertionError:
            return None
        return text

    results = await asyncio.gather(spawn("child", parent="ada"), spawn("founder"))
    [winner] = filter(None, results)
    assert colony.parts.core.genomes.private.load("bo")["x"].data.decode() == winner


async def test_a_founder_can_copy_an_old_version_of_a_dead_agent(colony):
    await colony.spawn("ada", PUPPET, {"MEMORY.md": "early, jo@acme.com"})
    first = (await colony.parts.genomes.at("ada")).commit
    await colony.wake("ada", "Path('MEMORY.md').write_text('late')")
    await colony.post("/agents/ada/kill")
    assert "dead" in await refusal(colony, name="bo", parent="ada")

    copy = await colony.spawn("bo", source="ada", version=first[:8])
    assert (copy["parent"], copy["lineage"], copy["origin"]) == (None, "bo", "copy of ada")
    assert (await colony.genome("bo"))["MEMORY.md"] == "early, [email]"
    assert (
        await colony.parts.core.genomes.parent_of((await colony.parts.genomes.at("bo")).commit)
        == first
    )
    await colony.spawn("cy", source="ada")
    assert (await colony.genome("cy"))["MEMORY.md"] == "late"


async def test_refounding_starts_from_the_champion_and_stops_at_the_cap(start_colony):
    colony = await start_colony({"population": {"max_alive": 4}})
    colony.script.reply = lambda request: Reply("no")
    for name, answer in [("weak", "no"), ("strong", "yes")]:
        await colony.spawn(name, PUPPET, {"harness/harness.yaml": KNOBS})
        await work(colony, name, [answer])
    await colony.post("/agents/strong/auto-apply", on=False)

    founders = await colony.parts.births.nursery.found(5, champion=True)
    assert [agent.name for agent in founders] == ["founder-3", "founder-4"]
    assert {(agent.origin, agent.auto_apply_patches) for agent in founders} == {
        ("copy of strong", False)
    }
    assert await balance(colony, "founder-3") > 0
    assert (await colony.spawn("beyond-the-cap", champion=True))["origin"] == "copy of strong"


async def test_plain_founders_start_from_what_was_promoted(colony):
    await colony.spawn("ada", PUPPET, {"SOUL.md": "the champion's soul"})
    commit = (await colony.db.read(versions.head, "ada")).commit
    await colony.db.write(champion.set_armed, True)
    await colony.db.write(champion.crown, 1, commit)
    await colony.set("population.births.mutation.operators", "[]")

    assert (await colony.spawn("bo"))["origin"] == "copy of the champion"
    (refounded,) = await colony.parts.births.nursery.found()
    for name in ("bo", refounded.name):
        assert (await colony.genome(name))["SOUL.md"] == "the champion's soul"
    assert (await colony.wake("bo", "print(1)"))["output"] == "1\n"
    await colony.spawn("cy", files={"MEMORY.md": "mine"})
    assert "champion's" not in (await colony.genome("cy"))["SOUL.md"]


async def test_what_a_dead_founder_gives_back_can_seed_another(start_colony):
    colony = await start_colony()
    batch = await colony.post("/founders", name="old", count=40)
    scraps = Decimal((await colony.spawn("late"))["balance"])
    await colony.post(f"/agents/{batch[0]['name']}/kill")
    assert Decimal((await colony.spawn("later"))["balance"]) > scraps


async def test_the_command_reads_a_folder_as_people_keep_it(colony, tmp_path):
    folder = tmp_path / "my genome"
    for path in ["harness/main.py", "harness/__pycache__/main.pyc", ".git/HEAD", "é/run.sh"]:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(b"\xef\xbb\xbfpass\r\n")
    (folder / "é/run.sh").chmod(0o755)

    async def run(*arguments):
        return await asyncio.to_thread(Command(colony.folder.root).run, *arguments)

    done = await run("spawn", "ada", "--genome", folder, "--seed", "0", "--json")
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["balance"] == "0.00"
    files = await colony.parts.genomes.files("ada")
    assert set(files) - set(template.founder_genome({})) == {"é/run.sh", "ANCESTRY.md"}
    assert files["é/run.sh"].executable
    assert files["harness/main.py"].data == b"\xef\xbb\xbfpass\r\n"

    (folder / "link").symlink_to(folder / "harness")
    for directory, message in [
        (folder, "link is a symbolic link"),
        (tmp_path / "nowhere", "No such file"),
        (colony.folder.root, "holds a colony's keys"),
    ]:
        done = await run("spawn", "bo", "--genome", directory)
        assert done.returncode == 1 and message in done.stderr
    assert await names(colony) == ["ada"]


@pytest.mark.slow
async def test_the_commands_spawn_many_and_show_mutations(colony, tmp_path):
    async def run(*arguments):
        done = await asyncio.to_thread(Command(colony.folder.root).run, *arguments)
        assert done.returncode == 0, done.stderr
        return done

    born = await run("spawn", "ada", "--count", 2, "--operator", "knob")
    assert [line.split()[0] for line in born.stdout.splitlines()] == ["ada-1", "ada-2"]
    assert "knob yes 2 0 0 0" in " ".join((await run("mutations")).stdout.split())
    unchanged = await run("spawn", "bo", "--parent", "ada-1", "--operator", "model")
    assert "no mutation" in unchanged.stderr
    assert "only one model" in (await run("mutations", "bo")).stdout
    (tmp_path / "genome").mkdir()
    (tmp_path / "genome/schedule.yaml").write_text("wakes: [every: half an hour]")
    assert "wake 1 is skipped" in (await run("spawn", "cy", "--genome", tmp_path / "genome")).stderr
