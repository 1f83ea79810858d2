"""Running other programs, with a time limit and a bound on what is read back."""

import os
import signal
import subprocess
from contextlib import suppress
from typing import IO, Any, NamedTuple

from text import temporary_path

MAX_OUTPUT_BYTES = 2_000_000


class Finished(NamedTuple):
    status: int | None  # None: it ran out of time
    output: str
    errors: str

    def checked(self) -> str:
        """The output, raised as an error if the program failed."""
        if self.status == 0:
            return self.output
        ending = "timed out" if self.status is None else f"exit status {self.status}"
        raise ChildProcessError(f"{ending}\n{self.output}{self.errors}")


def in_shell(command: str) -> list[str]:
    return ["/bin/bash" if os.path.exists("/bin/bash") else "sh", "-c", command]


def output_file() -> IO[bytes]:
    """Unlike a pipe, a file never blocks the writer, nor us when a grandchild keeps it open."""
    path = temporary_path("output")
    file = open(path, "a+b")  # noqa: SIM115 (the caller closes it)
    os.unlink(path)
    return file


def read_output(file: IO[bytes], start: int = 0, end: int | None = None) -> str:
    size = os.fstat(file.fileno()).st_size if end is None else end
    skipped = max(size - start - MAX_OUTPUT_BYTES, 0)
    data = os.pread(file.fileno(), size - start - skipped, start + skipped)
    return (f"[{skipped} bytes left out]\n" if skipped else "") + data.decode("utf-8", "replace")


def start(argv: list[str], output: IO[bytes], **options: Any) -> subprocess.Popen[bytes]:
    defaults: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
    return subprocess.Popen(argv, start_new_session=True, **(defaults | options))


def kill(process: subprocess.Popen[bytes]) -> None:
    """End a process and all that it started."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """The exit status; None if it had to be killed."""
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        kill(process)
        return None


def run(argv: list[str], seconds: float, merge_errors: bool = True, **options: Any) -> Finished:
    with output_file() as output, output_file() as errors:
        process = start(argv, output, stderr=output if merge_errors else errors, **options)
        return Finished(wait(process, seconds), read_output(output), read_output(errors))
