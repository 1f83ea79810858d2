"""`lamarck improve`, through the real command."""

import json
from types import SimpleNamespace

import pytest

from lamarck.mutation.mutant import Unusable
from lamarck.search.editing import edited, purpose_of
from lamarck_boot.scripted import Reply
from tests.support.command import Command
from tests.support.trials import numbered_jobs, streamed

SKILL = "---\nname: echo\ndescription: Repeats numbers.\n---\nSay the number.\n"
GOOD = {"old": "Say the number.", "new": "Say the number. Digits only."}
MARKER = "zq7markerzq7"


class Model:
    """It answers rightly only when told "Digits only", and proposes the edits that it is given."""

    def __init__(self, *edits):
        self.edits, self.briefings, self.systems = list(edits), [], []

    def __call__(self, request):
        system, user = (message["content"] for message in request.body["messages"])
        if system.startswith("You improve"):
            self.briefings.append(user)
            return Reply(json.dumps(self.edits.pop(0)) if self.edits else "No idea.")
        self.systems.append(system)
        return Reply(user.split()[-1] if "Digits only" in system else "It is that.")


@pytest.fixture
def improve(tmp_path, model):
    (tmp_path / "tasks.csv").write_text(numbered_jobs(6, 6, 6, MARKER))
    (tmp_path / "SKILL.md").write_text(SKILL)
    words = ["improve", tmp_path / "SKILL.md", "--jobs", tmp_path / "tasks.csv"]
    return [*words, "--model", "scripted", "--base-url", f"{model.url}/v1", "--price", "1,2"]


@pytest.mark.slow
def test_it_finds_proves_and_writes_a_better_file_and_never_pays_twice(tmp_path, script, improve):
    saved = b"\xef\xbb\xbf" + SKILL.replace("\n", "\r\n").encode()
    (tmp_path / "SKILL.md").write_bytes(saved)
    useless = {"old": "", "new": "Be kind."}
    script.reply = seen = Model({"old": "Repeats", "new": "Digits only"}, useless, useless, GOOD)

    result = Command(tmp_path).json(*improve)

    assert result["report"]["proven"]
    assert result["report"]["comparison"]["candidate"]["passed"] == 12
    assert (tmp_path / "SKILL.md").read_bytes() == saved
    improved = saved.replace(b"number.\r", b"number. Digits only.\r")
    assert (tmp_path / "SKILL.improved.md").read_bytes() == improved
    assert "Digits only" in (tmp_path / "SKILL.report.html").read_text()

    assert set(seen.systems) == {SKILL, f"{SKILL}\nBe kind.\n", result["text"]}
    assert seen.systems.count(f"{SKILL}\nBe kind.\n") == 3
    assert "stated purpose" in seen.briefings[1]
    shown = json.loads(seen.briefings[0])["failed_tasks"]
    assert (
        [task["task"].split()[-1] for task in shown] == [task["expected"] for task in shown] != []
    )
    assert not any(MARKER in each or "Repeat 100" in each for each in seen.briefings)

    calls = len(seen.systems), len(seen.briefings)
    (tmp_path / "SKILL.improved.md").write_text("The owner's own edit.")
    assert "SKILL.improved-2.md" in Command(tmp_path)(*improve)
    assert (len(seen.systems), len(seen.briefings)) == calls


@pytest.mark.slow
def test_it_stops_within_its_budget_and_says_that_nothing_won(tmp_path, script, improve):
    script.reply = Model(*({"new": f"Hint {n}."} for n in range(500)))

    said = Command(tmp_path)(*improve, "--budget", "0.01", "--edits", "500")

    assert "The search ended early" in said
    assert "Nothing beat original" in said
    assert not (tmp_path / "SKILL.improved.md").exists()
    (workshop,) = (tmp_path / ".lamarck-improve").glob("[0-9a-f]*")
    assert 0.002 < float(Command(workshop).json("report")["search_cost"]) <= 0.01


async def test_in_a_colony_a_proven_document_cannot_become_the_champion(colony):
    await colony.add_jobs(numbered_jobs(3, 6, 6))
    colony.script.reply = Model(GOOD)

    result = await streamed(colony, "/improve", document=SKILL)

    assert result["report"]["proven"]
    assert result["text"] == SKILL.replace(GOOD["old"], GOOD["new"])
    assert "no agent" in (await colony.http.post("/promotion", json={})).text


def test_it_asks_for_a_model_before_it_makes_anything(tmp_path, improve):
    assert "--model" in Command(tmp_path).fails(*improve[:4])
    assert not (tmp_path / ".lamarck-improve").exists()


def test_it_spends_no_key_that_it_was_not_told_of(tmp_path, improve, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    assert "--key-env VARIABLE" in Command(tmp_path).fails(*improve[:6], "--price", "1,2")
    assert not (tmp_path / ".lamarck-improve").exists()


def test_an_edit_may_give_an_example_but_not_the_answer_to_a_shown_task():
    shown = [SimpleNamespace(prompt="What is 6 times 7?", answer="42")]

    assert edited(SKILL, '{"new": "What is 2 times 3? 6"}', shown)
    with pytest.raises(Unusable, match="wrote in the answer"):
        edited(SKILL, '{"new": "What is 6 times 7? 42"}', shown)


@pytest.mark.parametrize(
    ("document", "purpose"),
    [
        (SKILL, "---\nname: echo\ndescription: Repeats numbers.\n---"),
        ("# Triage\n\nSort the mail. Be brief.\n", "# Triage\n\nSort the mail."),
        ("Use v1.2 to translate\nthe text", "Use v1.2 to translate"),
    ],
)
def test_the_purpose_is_the_front_matter_or_the_opening(document, purpose):
    assert purpose_of(document) == purpose
    assert purpose_of(edited(document, '{"new": "More."}')[0]) == purpose


@pytest.mark.parametrize(
    "reply",
    [
        "No JSON",
        '{"old": "e", "new": "x"}',
        '{"old": "absent", "new": "x"}',
        json.dumps({"new": "x" * 2001}),
    ],
)
def test_a_reply_that_is_not_one_edit_is_not_used(reply):
    with pytest.raises(Unusable):
        edited(SKILL, reply)
