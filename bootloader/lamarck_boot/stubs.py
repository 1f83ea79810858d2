"""The self-test's stand-ins for the model and the Agent API.

They run inside the bootloader, whose memory the harness cannot reach, so their count is true.
"""

import json
import re
import threading
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from lamarck_boot.environment import PROXY_VARIABLES, SELFTEST_TOKEN, service_variables
from lamarck_boot.relay import PORTS
from lamarck_boot.scripted import Reply, Request, ScriptedModel, ToolCall

TASK = "What is 2 + 2? Answer with the number alone."
_ANSWER = "4"
_FINISHING_TOOL = re.compile("submit|finish|final|done|complete", re.IGNORECASE)
_SAMPLES: Mapping[str, object] = {
    "integer": 1,
    "number": 1,
    "boolean": False,
    "array": [],
    "object": {},
    "null": None,
}
_JOB = {"id": "selftest", "bounty": "0"}
_ANSWERS: Mapping[str, tuple[int, object]] = {
    "GET /jobs": (200, [{**_JOB, "preview": TASK}]),
    "POST /jobs/[^/]+/claim": (200, {**_JOB, "task": TASK}),
    "GET /scoreboard": (
        200,
        {"balance": "1", "spent": "0", "earned": "0", "episode_cap": "1", "episode_spent": "0"},
    ),
    "POST /subagents": (200, {"token": SELFTEST_TOKEN}),
    "GET /(episodes|resources)": (200, []),
    "POST /(submit|reports|edits|children|appeal|hosts|resources)": (202, {}),
}


class Script:
    """A tool call when tools are first offered, a cut-off second reply, and plain answers.

    Every reply carries the answer as text, so a harness that makes one call can finish too.
    """

    def __init__(self) -> None:
        self.calls = 0
        self._called_a_tool = False

    def __call__(self, request: Request) -> Reply:
        self.calls += 1
        tools = _tools(request.body)
        if self.calls == 2:
            return Reply(_ANSWER, cut_off=True)
        if tools and not self._called_a_tool:
            self._called_a_tool = True
            return _call(next(iter(tools)), tools)
        # Some harnesses stop only when the model calls their tool for handing in.
        finishing = next((name for name in tools if _FINISHING_TOOL.search(name)), None)
        if finishing and self.calls % 4 == 0:
            return _call(finishing, tools)
        return Reply(_ANSWER)


def _tools(body: Mapping[str, Any]) -> dict[str, Any]:
    """Each offered tool's schema by name, in any of the three dialects."""
    offered = body.get("tools")
    if not isinstance(offered, list) or body.get("tool_choice") in ("none", {"type": "none"}):
        return {}
    described = (tool.get("function", tool) for tool in offered if isinstance(tool, dict))
    return {
        str(tool["name"]): tool.get("parameters") or tool.get("input_schema") or {}
        for tool in described
        if isinstance(tool, dict) and "name" in tool
    }


def _call(name: str, tools: Mapping[str, Any]) -> Reply:
    properties = tools[name].get("properties", {})
    arguments = {key: _sample(properties.get(key, {})) for key in tools[name].get("required", ())}
    return Reply(_ANSWER, tool_calls=(ToolCall(name, arguments),))


def _sample(schema: Mapping[str, Any]) -> object:
    if choices := schema.get("enum"):
        return choices[0]
    return _SAMPLES.get(str(schema.get("type")), _ANSWER)


class _AgentApi(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128
    submitted = False
    calls = 0


class _Handler(BaseHTTPRequestHandler):
    server: _AgentApi

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        self.server.calls += 1
        self.rfile.read(int(self.headers.get("content-length", 0)))
        route = f"{self.command} {self.path.partition('?')[0]}"
        status, body = next(
            (answer for pattern, answer in _ANSWERS.items() if re.fullmatch(pattern, route)),
            (404, {"error": {"message": f"The Agent API has no {route}."}}),
        )
        if route == "POST /submit":
            if self.server.submitted:
                status, body = 409, {"error": {"message": "This job was already handed in."}}
            self.server.submitted = True
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET


class Stubs:
    """Serves until the process ends."""

    def __init__(self) -> None:
        self._script = Script()
        model = ScriptedModel(self._script)
        api = self._api = _AgentApi(("127.0.0.1", 0), _Handler)
        for server in (model, api):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        api_url = f"http://127.0.0.1:{api.server_address[1]}"
        self.variables = service_variables(SELFTEST_TOKEN, model.url, api_url)
        # Without a token it leads nowhere, but a harness may read it.
        self.variables |= dict.fromkeys(PROXY_VARIABLES, f"http://127.0.0.1:{PORTS['egress']}")

    @property
    def calls(self) -> int:
        return self._script.calls + self._api.calls
