import random

import pytest
import sqlalchemy as sa

from lamarck_boot.scripted import Reply
from lamarck_gateway import permits
from lamarck_gateway.models import retention, transcripts
from lamarck_gateway.models.settings import GatewaySettings
from lamarck_gateway.models.transcripts import Outcome
from lamarck_ledger.db import metadata
from lamarck_ledger.verify import verify


def user(text):
    return {"role": "user", "content": text}


def everything_stored(db):
    return repr(
        db.read_sync(
            lambda conn: [conn.execute(sa.select(t)).all() for t in metadata.sorted_tables]
        )
    )


def stored_bytes(db):
    return db.read_sync(
        lambda conn: conn.scalar(sa.func.sum(sa.func.length(transcripts.transcripts.c.data)))
    )


async def test_calls_and_reports_are_read_in_order_with_sub_agents_nested(rig, db):
    child = db.write_sync(permits.issue_child, rig.permit, cap=None, label="helper")
    await rig.post()
    db.write_sync(transcripts.report, rig.permit, "reply", {"text": "I was never said"})
    await rig.post(token=child.token, messages=[user("Sub-task")])

    entries, page = [], True
    while page:
        page = db.read_sync(
            transcripts.read, "run-1", after=entries[-1].id if entries else 0, limit=2
        )
        entries += page
    assert [(e.kind, e.seen, e.depth) for e in entries] == [
        ("prompt", True, 0),
        ("reply", True, 0),
        ("reply", False, 0),
        ("prompt", True, 1),
        ("reply", True, 1),
    ]
    assert (entries[3].parent, entries[3].label) == (rig.permit.id, "helper")
    assert entries[3].data["messages"] == [user("Sub-task")]
    assert entries[3].data["call"] == entries[4].data["call"]
    assert db.read_sync(transcripts.outcome, "run-1") == Outcome(2, 0, 0)


@pytest.mark.parametrize("habit", ["append", "repeat", "new system text", "window", "interleave"])
async def test_storage_grows_with_a_conversations_length(rig, db, habit):
    talks, sizes = [[], [], []], []
    for turn in range(48):
        talk = talks[turn % 3 if habit == "interleave" else 0]
        talk += [
            user("Go on" if habit == "repeat" else f"{turn} {'x' * 500}"),
            {"role": "assistant", "content": "OK"},
        ]
        system = {
            "role": "system",
            "content": f"It is {turn if habit == 'new system text' else 0} o'clock.",
        }
        await rig.post(messages=[system, *(talk[-20:] if habit == "window" else talk)])
        sizes.append(stored_bytes(db))
    assert sizes[47] - sizes[35] < 1.1 * (sizes[23] - sizes[11])
    assert sizes[47] < 48 * 1300


async def test_every_prompt_can_be_rebuilt_exactly(rig, db):
    choices, talk = random.Random(1), []
    for _ in range(60):
        at = choices.randint(0, len(talk))
        talk[at : at + choices.randint(0, 2)] = [
            user(str(choices.randrange(12))) for _ in range(choices.randint(1, 3))
        ]
        await rig.post(messages=talk)
    prompts = [entry for entry in rig.entries() if entry.kind == "prompt"]
    rebuilt = [db.read_sync(transcripts.whole_prompt, entry) for entry in prompts]
    assert rebuilt == [request.body["messages"] for request in rig.provider.requests]


async def test_a_run_cannot_fill_the_disk_with_free_calls(rig):
    rig.configure(max_transcript_bytes=25_000)
    rig.reply = Reply(status=400)
    statuses = [(await rig.post(messages=[user(letter * 10_000)])).status for letter in "abc"]
    assert (statuses, len(rig.provider.requests)) == ([400, 400, 413], 2)


async def test_search_finds_an_agents_own_words_as_plain_text(rig, db):
    rig.reply = Reply('Line one\nsaid "100%_sure" in Zürich')
    await rig.post()
    await rig.post(token=rig.issue("bob", "run-2").token)

    def runs(text, **options):
        return [hit.run for hit in db.read_sync(transcripts.search, text, **options)]

    assert runs('one\nSAID "100%_sure" in zürich') == ["run-2", "run-1"]
    assert runs("sure", agent="ada") == ["run-1"]
    assert runs("sure", ids=range(1, 3)) == ["run-1"]
    assert runs("sure", limit=1) == ["run-2"]
    assert runs("1%e") == runs("tool_calls") == runs("\0\ud800") == []


async def test_of_a_sealed_run_only_the_outcome_is_kept(rig, db):
    sealed = rig.issue(run="trial", sealed=True)
    child = db.write_sync(permits.issue_child, sealed.permit, cap=None, label="helper")
    rig.reply = Reply("Xanadu")
    assert (await rig.post(token=child.token, messages=[user("Xanadu?")])).status == 200
    await rig.post(token=sealed.token, Xanadu=1)
    await rig.post(token=sealed.token, messages=[user("<lamarck-constitution>")])
    db.write_sync(transcripts.report, sealed.permit, "tool", {"result": "Xanadu"})
    assert "Xanadu" not in everything_stored(db)
    assert "constitution_attack" not in everything_stored(db)
    assert rig.entries("trial") == db.read_sync(transcripts.search, "Xanadu") == []
    assert db.read_sync(transcripts.outcome, "trial") == Outcome(1, 0, 0)

    await rig.post()
    assert "Xanadu" in everything_stored(db)


async def test_erasing_one_agent_leaves_the_others_and_the_ledger(rig, db):
    await rig.post(messages=[user("Ada's words")])
    await rig.post(token=rig.issue("bob", "run-2").token, messages=[user("Bob's words")])
    db.write_sync(transcripts.erase, "ada")
    stored = everything_stored(db)
    assert ("s words" in stored, "Ada" in stored) == (True, False)
    assert db.read_sync(verify).ok


async def test_a_sub_agents_own_cap_excuses_nothing(rig, db):
    child = db.write_sync(permits.issue_child, rig.permit, cap=1, label="helper")
    assert (await rig.post(token=child.token)).status == 402
    assert db.read_sync(transcripts.outcome, "run-1") == Outcome(0, 0, 0)


async def test_past_the_limit_the_agent_with_the_most_loses_its_oldest_finished_runs(rig, db):
    runs = {"bob-1": 1, "ada-live": 5, "ada-1": 1, "ada-2": 1, "ada-3": 1, "bob-2": 1}
    for run, entries in runs.items():
        permit = rig.issue(run[:3], run).permit
        db.write_sync(permits.issue_child, permit, cap=None, label="helper")
        for _ in range(entries):
            db.write_sync(transcripts.report, permit, "tool", {"result": "é" * 5000})
        if run != "ada-live":
            db.write_sync(permits.revoke_run, run)

    async def kept(**limits):
        await retention.prune(db, GatewaySettings(**limits))
        return [run for run in runs if rig.entries(run)]

    assert await kept() == await kept(kept_transcript_bytes=52_000) == list(runs)
    assert await kept(kept_transcript_bytes=35_000) == ["bob-1", "ada-live", "ada-3", "bob-2"]
    assert await kept(kept_transcript_bytes=1) == ["ada-live"]
    assert db.read_sync(verify).ok


async def test_a_failure_that_the_clients_own_retry_mended_excuses_nothing(rig, db):
    rig.configure(retries=0)
    rig.reply = Reply(status=500)
    for text in ("Mended", "Mended", "Given up"):
        assert (await rig.post(messages=[user(text)])).status == 500
    rig.reply = Reply("Hi")
    await rig.post(messages=[user("Mended")])
    assert rig.statuses() == ["retried", "retried", "provider_failed", "served"]
    said = "The provider of default answered 500. Scripted failure."
    assert db.read_sync(transcripts.outcome, "run-1") == Outcome(1, 0, 1, said)
