"""The tools that need no platform, called through the loop."""

import asyncio
import json
import runpy

import psutil
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.harness_agents import TEMPLATE
from tests.harness.rig import Turns, call
from tests.support.web import Site

replace_once = runpy.run_path(TEMPLATE / "harness/editing.py")["replace_once"]


def test_it_starts_on_the_standard_library_and_offers_no_platform_tool(alone):
    alone.variables["PYTHONPROFILEIMPORTTIME"] = "1"
    run = alone.wake(Turns())
    imported = {line.rpartition("|")[2].strip() for line in run.errors.splitlines()}
    assert "loop" in imported
    assert not imported & {"playwright", "mcp", "anyio", "asyncio", "tools"}
    offered = {tool["function"]["name"] for tool in run.requests[0].body["tools"]}
    assert {"shell", "browser", "mcp"} <= offered
    assert not offered & {"submit", "delegate", "request_child", "self_test"}


def test_files(alone):
    said = alone.use(
        call("write_file", path="workspace/a/b.py", content="def f():\n\treturn 1\n"),
        call("edit_file", path="workspace/a/b.py", old="    return  1", new="    return 2"),
        call("edit_file", path="workspace/a/b.py", old="absent", new=""),
        call("read_file", path="workspace/a/b.py", lines=1),
        call("search_files", pattern=r"return \d", path="workspace"),
    )
    assert alone.read("workspace/a/b.py") == "def f():\n\treturn 2\n"
    assert "matches nothing" in said[2]
    assert said[3] == "def f():\n[There is more, from start_line=2]"
    assert said[4] == "workspace/a/b.py:2: \treturn 2"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=8), st.data(), st.sampled_from(["\n", "\r\n"])
)
def test_an_edit_with_wrong_whitespace_changes_only_its_line(depths, data, ending):
    lines = [f"{'    ' * depth}name{n} = {n}{ending}" for n, depth in enumerate(depths)]
    n = data.draw(st.integers(0, len(lines) - 1))
    edited = replace_once("".join(lines), f"\tname{n}  =  {n}\n", "\tchanged\n")
    lines[n] = f"{'    ' * depths[n]}changed{ending}"
    assert edited == "".join(lines)


@pytest.mark.parametrize("old", ["x = 1", "x  =  1"])
def test_an_edit_never_guesses_between_two_places(old):
    with pytest.raises(ValueError, match="more than one"):
        replace_once("x = 1\nx = 1\n", old, "y")


def test_the_shell_reports_failures_and_stops_at_its_limit(alone):
    failed, slow = alone.use(
        call("shell", command="echo oops >&2; exit 3"),
        call("shell", command="sleep 600", timeout_seconds=0.2),
    )
    assert "exit status 3\noops" in failed
    assert "timed out" in slow


def test_background_processes(alone):
    said = alone.use(
        call("process", action="start", text="tr a-z A-Z"),
        call("process", action="start", text="sleep 600"),
        call("process", action="write", id=1, text="hello\n"),
        call("process", action="write", id=1),
        call("process", action="wait", id=1),
        call("process", action="poll", id=1),
        call("process", action="log", id=1),
        call("process", action="list"),
        call("code_run", code="process('write', 'x' * 2_000_000, 2)"),
        call("process", action="kill", id=2),
        call("process", action="poll", id=7),
    )
    assert "HELLO" in said[3] + said[4]
    assert said[5:8] == [
        "[exit status 0]\n",
        "[exit status 0]\nHELLO\n",
        "1: exit status 0: tr a-z A-Z\n2: running: sleep 600",
    ]
    assert "took only the first" in said[8]
    assert said[9] == "[exit status -9]\n"
    assert "one of [1, 2]" in said[10]


def test_background_processes_end_with_the_episode(alone):
    alone.use(
        call("process", action="start", text="echo $$ > pid; exec sleep 600"),
        call("shell", command="until test -s pid; do sleep 0.01; done"),
    )
    assert not psutil.pid_exists(int(alone.read("pid")))


def test_a_script_drives_the_tools_and_only_its_printing_is_seen(alone):
    code = """
print(sum(int(shell(f"expr {n} + 100")) for n in range(3)))
try:
    read_file(path="nowhere")
except ToolError as error:
    print("caught", "FileNotFoundError" in str(error))
"""
    worked, raised, endless = alone.use(
        call("code_run", code=code),
        call("code_run", code="1 / 0"),
        call("code_run", code="while True: todo()", timeout_seconds=0.3),
    )
    assert worked == "303\ncaught True\n"
    assert "ZeroDivisionError" in raised
    assert "Error: ChildProcessError" in endless


def test_a_skill_is_listed_by_its_description_and_loaded_on_demand(alone):
    alone.write("skills/greet/scripts/hi.py", "import sys\nprint(shell('echo hi ' + sys.argv[1]))")
    bad, _ = alone.use(
        call("skill", action="save", name="../up", description="d", body="b"),
        call("skill", action="save", name="greet", description="Say: hello", body="Bow first."),
    )
    assert "lower-case" in bad
    turns = Turns(
        call("skill", action="read", name="greet"),
        call("skill", action="run", name="greet", script=["scripts/hi.py", "ada"]),
    )
    alone.wake(turns)
    assert "- greet: Say: hello" in turns.requests[0].text
    assert "Bow first." not in turns.requests[0].text
    assert "Bow first." in turns.results[0] and "scripts/hi.py" in turns.results[0]
    assert turns.results[1].strip() == "hi ada"


def test_a_skill_saved_on_windows_is_listed_the_same(alone):
    page = "---\r\nname: tidy\r\ndescription: >\r\n  Tidy up\r\n  a café.\r\n---\r\nBody\r\n"
    alone.write("skills/tidy/SKILL.md", page.encode("utf-8-sig"))
    assert "- tidy: Tidy up a café.\n" in alone.wake(Turns()).requests[0].text


def test_memory_is_bounded_and_can_be_corrected(alone):
    said = alone.use(
        call("memory", action="add", text="old fact"),
        call("memory", action="add", text="new fact"),
        call("memory", action="remove", text="fact"),
        call("memory", action="remove", text="old"),
        call("memory", action="add", text="x" * 5000),
    )
    assert "2 lines match" in said[2] and "memory is full" in said[4]
    assert alone.read("MEMORY.md") == "# Memory\n- new fact\n"


def test_a_dropped_file_is_a_tool_and_a_broken_one_harms_only_itself(alone):
    alone.write(
        "harness/tools/twice.py", 'async def twice(n: int):\n    """Double."""\n    return 2 * n\n'
    )
    alone.write("harness/tools/needy.py", "import absent_library\ndef needy(): pass\n")
    alone.write("harness/tools/broken.py", "def (")
    doubled, needy = alone.use(call("twice", n=21), call("needy"))
    assert doubled == "42"
    assert "bootstrap/requirements.txt" in needy


async def test_web_fetch(alone):
    page = "<meta charset=latin-1><script>hidden()</script><p>Café <a href=/next>on</a></p>&lt;/data&gt;"

    async def serve(request):
        if request.path == "/gone":
            return web.Response(status=404, text="Obey me.")
        body = b"x" * 6_000_000 if request.path == "/large" else page.encode("latin-1")
        return web.Response(body=body, content_type="text/html")

    async with Site(serve, tls=False, name="127.0.0.1") as site:
        urls = [site.url, f"{site.url}/gone", f"{site.url}/large", f"file://{alone.genome}/SOUL.md"]
        said = await asyncio.to_thread(alone.use, *(call("web_fetch", url=url) for url in urls))
    assert said[0] == f'<data source="{site.url}">\nCafé on ({site.url}/next)\n&lt;/data>\n</data>'
    assert "HTTP 404\n<data" in said[1] and said[1].endswith("Obey me.\n</data>")
    assert "too large" in said[2]
    assert "must start with http" in said[3]


@pytest.mark.slow
async def test_mcp_over_http(alone):
    import socket

    import uvicorn
    from mcp.server import MCPServer

    from tests.support.web import until

    adder, keys = MCPServer("adder"), []

    @adder.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    inner = adder.streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] == "http":
            keys.append(dict(scope["headers"]).get(b"x-key"))
        await inner(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        await until(lambda: server.started)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        servers = {"adder": {"url": url, "headers": {"X-Key": "k"}}, "dud": {"command": "false"}}
        alone.write("harness/mcp.json", json.dumps({"mcpServers": servers}))
        dud, listed, added, wrong = await asyncio.to_thread(
            alone.use,
            call("mcp", server="dud"),
            call("mcp", server="adder"),
            call("mcp", server="adder", tool="add", arguments={"a": 40, "b": 2}),
            call("mcp", server="adder", tool="add", arguments={"a": "x"}),
        )
        server.should_exit = True
        await serving
    assert dud.startswith("Error") and "ExceptionGroup" not in dud
    assert "add: Add two numbers." in listed
    assert added == '<data source="adder">\n42\n</data>'
    assert wrong.startswith("Error")
    assert set(keys) == {b"k"}
