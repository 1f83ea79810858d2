import os
import subprocess
from contextlib import ExitStack, suppress
from typing import Literal

import processes
from session import Session


class _Background:
    def __init__(self, session: Session, command: str) -> None:
        self.command = command
        self.output = session.cleanup.enter_context(processes.output_file())
        self.shown_bytes = 0
        argv, env = processes.in_shell(command), session.environment()
        self.process = processes.start(argv, self.output, stdin=subprocess.PIPE, env=env, bufsize=0)
        session.cleanup.callback(processes.kill, self.process)

    def state(self) -> str:
        status = self.process.poll()
        return "running" if status is None else f"exit status {status}"

    def news(self) -> str:
        start, self.shown_bytes = self.shown_bytes, os.fstat(self.output.fileno()).st_size
        return processes.read_output(self.output, start, self.shown_bytes)

    def write(self, text: str) -> None:
        if not (pipe := self.process.stdin) or pipe.closed:
            raise BrokenPipeError("its input is closed")
        if not text:
            pipe.close()
            return
        os.set_blocking(pipe.fileno(), False)  # it may never read
        if (taken := pipe.write(text.encode()) or 0) < len(text.encode()):
            raise BlockingIOError(f"it took only the first {taken} bytes")


def process(
    session: Session,
    action: Literal["start", "list", "poll", "log", "wait", "write", "kill"],
    text: str = "",
    id: int = 0,
    seconds: float = 60,
) -> str:
    """Run commands in the background until the episode ends. `text` is the command to start, or
    input to write (empty closes it). poll and wait give new output, log all of it."""
    started: dict[int, _Background] = session.keep("processes", _none_yet)
    if action == "start":
        started[len(started) + 1] = _Background(session, text)
        return f"Started, with id {len(started)}."
    if action == "list":
        return "\n".join(f"{n}: {each.state()}: {each.command}" for n, each in started.items())
    if not (chosen := started.get(id)):
        raise LookupError(f"id must be one of {list(started)}")
    if action == "write":
        chosen.write(text)
    elif action == "kill":
        processes.kill(chosen.process)
    elif action == "wait":
        with suppress(subprocess.TimeoutExpired):
            chosen.process.wait(session.time_limit(seconds))
    elif action == "log":
        chosen.shown_bytes = 0
    return f"[{chosen.state()}]\n{chosen.news()}"


def _none_yet(_: ExitStack) -> dict[int, _Background]:
    return {}
