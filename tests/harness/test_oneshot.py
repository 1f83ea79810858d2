"""The approaches that make one short call."""

import pytest

from lamarck_boot.scripted import Reply
from tests.harness.rig import Turns


@pytest.mark.parametrize(
    ("approach", "reply", "answer"),
    [
        ("direct", Reply(" 42\n"), "42"),
        ("direct", Reply("Well, so", cut_off=True), "Well, so"),
        ("direct", Reply(""), ""),
        ("program", Reply("x = 6\nprint(x * 7)"), "42"),
        ("program", Reply("print(1); 1 / 0"), ""),
        ("expression", Reply("math.gcd(84, 126))"), "42"),
        ("expression", Reply("```python\nprint(42)\n```"), "42"),
    ],
)
def test_a_small_model_is_called_once(alone, approach, reply, answer):
    run = alone.wake(Turns(reply), knobs={"approach": approach}, model={"tools": False})
    [request] = run.requests
    assert run.output == f"{answer}\n"
    assert len(request.text) < 120 and request.output_cap <= 160


@pytest.mark.parametrize(
    "first", [Reply("A long", cut_off=True), Reply(reasoning="Hm.", cut_off=True)]
)
def test_a_capable_model_gets_room_to_finish(alone, first):
    run = alone.wake(Turns(first, Reply("A long answer")), knobs={"approach": "direct"})
    assert run.output == "A long answer\n"


def test_the_owners_message_is_not_passed_over(alone):
    inbox = [{"kind": "message", "text": "Please tidy up."}]
    run = alone.wake(Turns(), knobs={"approach": "direct"}, inbox=inbox)
    assert "Please tidy up." in run.requests[0].text
