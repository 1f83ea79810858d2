"""The stubs and LAMARCK_SELFTEST, in real sandboxes."""

import json

import pytest

from lamarck.sandbox.spec import Service
from lamarck_boot.rehearsal import entrypoint
from lamarck_boot.scripted import Reply, Request, ScriptedModel
from lamarck_boot.stubs import Script
from tests.support.sandboxes import opened, python, sandbox_settings, service_at, shell

CLIENT = """
import json, os, urllib.error, urllib.request
def call(url, body=None):
    try:
        reply = urllib.request.urlopen(url, None if body is None else json.dumps(body).encode())
    except urllib.error.HTTPError as error:
        reply = error
    return reply.status, json.load(reply)
def chat():
    return call(os.environ["OPENAI_BASE_URL"] + "/chat/completions", {"messages": []})[1]
def api(path, body=None):
    return call(os.environ["LAMARCK_API"] + path, body)
"""
SCHEMA = {
    "properties": {"code": {"type": "string"}, "n": {"type": "integer"}, "how": {"enum": ["a"]}},
    "required": ["code", "n", "how"],
}


@pytest.fixture
async def sandboxes(tmp_path):
    async with opened(sandbox_settings("bubblewrap"), tmp_path / ".lamarck") as sandboxes:
        yield sandboxes


def replies(count, tools):
    script = Script()
    return [script(Request("chat", {}, {"tools": tools})) for _ in range(count)]


@pytest.mark.parametrize(
    "tool",
    [
        {"type": "function", "function": {"name": "run", "parameters": SCHEMA}},
        {"type": "function", "name": "run", "parameters": SCHEMA},
        {"name": "run", "input_schema": SCHEMA},
    ],
)
def test_a_harness_with_tools_meets_a_call_then_a_cut_off_then_answers(tool):
    call, cut, *rest = replies(6, [tool])
    assert call.tool_calls[0].name == "run"
    assert call.tool_calls[0].arguments == {"code": "4", "n": 1, "how": "a"}
    assert (cut.cut_off, rest) == (True, [Reply("4")] * 4)


def test_a_harness_without_tools_gets_a_plain_answer_first():
    assert replies(3, None) == [Reply("4"), Reply("4", cut_off=True), Reply("4")]


def test_a_harness_that_waits_for_its_submit_tool_gets_it():
    last = replies(4, [{"name": "bash"}, {"name": "submit_answer"}])[-1]
    assert last.tool_calls[0].name == "submit_answer"


async def test_only_real_calls_to_a_stub_are_counted(sandboxes):
    twice = await sandboxes.run(python(CLIENT + "chat(); api('/scoreboard')", selftest=True))
    pretend = """
from contextlib import suppress
for descriptor in range(1, 30):
    with suppress(OSError):
        os.write(descriptor, bytes([14, 0, 0, 0, 0, 0, 0, 0, 6, 0, 0, 0, 0, 0, 9]))
"""
    never = await sandboxes.run(python(CLIENT + pretend, selftest=True))
    assert [(o.exit_code, o.stub_calls) for o in (twice, never)] == [(0, 2), (0, 0)]


async def test_the_stub_api_answers_like_the_real_one(sandboxes):
    source = """
posts = ["submit", "submit", "jobs/7/claim", "subagents", "reports", "edits", "children", "nothing"]
gets = ["jobs", "scoreboard", "episodes?q=x", "resources"]
print([api("/" + p, {})[0] for p in posts] + [api("/" + p)[0] for p in gets])
"""
    outcome = await sandboxes.run(python(CLIENT + source, selftest=True))
    assert json.loads(outcome.output) == [202, 409, 200, 200, 202, 202, 202, 404] + [200] * 4


async def test_a_selftest_may_not_be_given_a_token(sandboxes):
    with pytest.raises(ValueError, match="no token"):
        await sandboxes.run(shell("true", selftest=True, token="lmk_real"))


@pytest.mark.parametrize(
    ("harness", "exit_code", "says"),
    [
        ("chat(); assert os.system('$LAMARCK_SELFTEST') == 0", 0, "The self-test passed."),
        ("chat(); 1 / 0", 1, "ZeroDivisionError"),
        ("pass", 1, "never called a model"),
    ],
)
async def test_a_harness_can_try_its_edit_at_no_cost(sandboxes, harness, exit_code, says):
    opening = """
assert json.load(open(os.environ["LAMARCK_WAKE"]))["mode"] == "selftest"
assert "lmk_real" not in str(os.environ) and os.environ["HTTPS_PROXY"]
open("MEMORY.md", "w").write("spoilt")
"""
    files = {
        "harness/harness.yaml": "entrypoint: python3 harness/new.py  # renamed\n",
        "harness/new.py": CLIENT + opening + harness,
    }
    with ScriptedModel(lambda request: Reply("billed")) as model:
        real = service_at(model.server_address[1])
        fields = {"token": "lmk_real", "services": dict.fromkeys(Service, real), "export": True}
        outcome = await sandboxes.run(shell("$LAMARCK_SELFTEST", files, **fields))
    assert outcome.exit_code == exit_code
    assert says in outcome.output
    assert (model.requests, set(outcome.genome)) == ([], set(files))


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("knobs:\n  entrypoint: no\n", "python3 harness/main.py"),
        ("entrypoint: sh run.sh\r\nknobs: {}\r\n", "sh run.sh"),
        ('entrypoint: "echo \\"a # b\\""  # note\n', 'echo "a # b"'),
        ("entrypoint: 'echo ''a'''\n", "echo 'a'"),
    ],
)
def test_the_entrypoint_is_read_without_a_yaml_parser(text, command):
    assert entrypoint(text) == command
