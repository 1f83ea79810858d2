"""Running a Python script that calls the tools, so that its working stays out of the context."""

import json
import socket
import sys
import time
from contextlib import suppress

import processes
from session import Session
from text import running_code
from toolbox import call_tool, tools


def run_script(session: Session, path: str, words: list[str], seconds: float, via: str) -> str:
    """What the script prints. It has a process of its own, so that it can be stopped."""
    deadline = time.monotonic() + session.time_limit(seconds)
    ours, theirs = socket.socketpair()
    parameters = json.dumps({name: list(tool.parameters) for name, tool in tools().items()})
    # -P keeps the harness's modules from hiding those that the script imports.
    argv = [sys.executable, "-P", str(running_code() / "script_process.py")]
    argv += [str(theirs.fileno()), parameters, path, *words]
    with ours, processes.output_file() as output:
        with theirs:
            process = processes.start(
                argv, output, env=session.environment(), pass_fds=[theirs.fileno()]
            )
        with suppress(OSError):  # it ran out of time or ended, which the exit status will say
            serve(session, ours, deadline, via)
        status = processes.wait(process, max(deadline - time.monotonic(), 0.01))
        return processes.Finished(status, processes.read_output(output), "").checked()


def serve(session: Session, link: socket.socket, deadline: float, via: str) -> None:
    with link.makefile("rb") as calls:
        while (seconds_left := deadline - time.monotonic()) > 0:
            link.settimeout(seconds_left)
            if not (line := calls.readline()):
                return
            name, arguments = json.loads(line)
            link.sendall(json.dumps(call_tool(session, name, arguments, via)).encode() + b"\n")
