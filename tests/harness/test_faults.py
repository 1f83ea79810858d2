"""A scripted provider misbehaves. The table's faults are those that the peers are given too."""

from dataclasses import replace

import pytest

from benchmarks.harness_agents import REFERENCE, reference_command
from benchmarks.harness_faults import FAULTS, outcome
from lamarck_boot.scripted import Reply
from tests.harness.rig import Turns, call

NO_TOOLS = {"tools": False}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_it_recovers(fault, tmp_path):
    assert outcome(fault, REFERENCE, tmp_path / "work") == "ok"


@pytest.mark.parametrize(
    ("name", "knobs", "verdict"),
    [
        ("One failing call, for ever", {"repeat_limit": 0}, "made 41 calls or more"),
        ("Work outgrows the window", {"max_steps": 3}, "gave up after 3 of 36 steps"),
    ],
)
def test_the_suite_fails_a_weakened_harness(name, knobs, verdict, tmp_path):
    def command(folder, url, task, context_tokens):
        return reference_command(folder, {"task": task, "knobs": knobs})

    [fault] = [each for each in FAULTS if each.name == name]
    assert outcome(fault, replace(REFERENCE, command=command), tmp_path / "work") == verdict


def test_text_is_continued_four_times_and_no_more(alone):
    run = alone.wake(Turns(*(Reply(str(n), cut_off=True) for n in range(9))))
    assert run.output == "01234\n"


def test_a_cut_off_call_is_retried_with_twice_the_room(alone):
    half = replace(call("write_file", path="half", content=""), cut_off=True)
    turns = Turns(half, half, call("write_file", path="whole", content=""))
    alone.wake(turns)
    assert [request.output_cap for request in turns.requests[:3]] == [4096, 8192, 16384]
    assert (alone.genome / "whole").exists() and not (alone.genome / "half").exists()


def test_reasoning_that_fills_the_reply_is_reported(alone):
    run = alone.wake(Turns(Reply(reasoning="Hm.", cut_off=True)))
    assert "Reasoning used the whole reply" in run.errors
    assert run.output == "done\n"


def test_three_corrections_are_made_in_a_row(alone):
    wrong = [call("nothing"), call("shell"), call("shell", command=1)]
    said = alone.use(*wrong, call("shell", command="echo right"), *wrong)
    assert "no tool named 'nothing'" in said[0]
    assert "needs ['command']" in said[1]
    assert "must be of type string" in said[2]
    assert said[3:] == ["right\n", *said[:3]]


def test_a_failing_call_may_run_again_once_something_has_changed(alone):
    failing = call("shell", command="cat later")
    said = alone.use(*[failing] * 4, call("write_file", path="later", content="here"), failing)
    assert [text.startswith("Not run") for text in said[:4]] == [False, False, False, True]
    assert said[-1] == "here"


def test_it_streams_and_asks_for_a_whole_reply_when_the_stream_breaks(alone):
    turns = Turns(Reply("half an answer, and more of it", error_after_events=2))
    assert alone.wake(turns).output == "done\n"
    assert [request.body.get("stream") for request in turns.requests] == [True, None]


def test_an_option_that_the_model_refuses_is_dropped(alone):
    turns = Turns(Reply("Unsupported parameter: temperature", status=400))
    assert alone.wake(turns, knobs={"temperature": 0.5}).output == "done\n"
    assert ["temperature" in request.body for request in turns.requests] == [True, False]


def test_an_outage_is_not_a_crash(alone):
    run = alone.wake(lambda request: Reply(status=503), seconds=6)
    assert (run.output, "HTTP 503" in run.errors) == ("", True)


def test_a_refusal_for_budget_is_met_with_a_small_last_call(alone):
    turns = Turns(call("shell", command="seq 2000"), *[Reply(status=402)] * 2, Reply("41"))
    assert alone.wake(turns).output == "41\n"
    last = turns.requests[-1]
    assert "tools" not in last.body and len(last.text) < 1500
    assert "Do it." in last.text and "1999" in last.text


@pytest.mark.slow
def test_it_answers_before_the_clock_runs_out(alone):
    def script(request):
        last = "time is nearly up" in request.text
        return Reply("so far") if last else call("shell", command=f"sleep 60 # {len(request.text)}")

    assert alone.wake(script, seconds=20).output == "so far\n"


def written(command):
    return f'<tool_call>{{"name": "shell", "arguments": {{"command": "{command}"}}}}</tool_call>'


def test_the_text_protocol(alone):
    invented = f"{written('echo one')}<tool_result>x</tool_result>{written('touch invented')}"
    cut_off = Reply(written("touch half"), cut_off=True)
    turns = Turns(Reply("<tool_call>{oops"), cut_off, Reply(invented))
    assert alone.wake(turns, model=NO_TOOLS).output == "done\n"
    last = turns.requests[-1].body
    assert "tools" not in last
    assert [each["role"] for each in last["messages"]] == [
        "system",
        *["user", "assistant"] * 2,
        "user",
    ]
    assert last["messages"][-1]["content"] == "<tool_result>\none\n\n</tool_result>"
    assert not (alone.genome / "invented").exists() and not (alone.genome / "half").exists()


def test_a_model_that_refuses_tools_gets_the_text_protocol(alone):
    turns = Turns(
        Reply("This model does not support tools.", status=400), Reply(written("expr 6 + 1"))
    )
    assert alone.wake(turns).output == "done\n"
    assert "<tool_result>\n7" in turns.requests[-1].text
