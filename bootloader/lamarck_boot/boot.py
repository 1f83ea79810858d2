"""A sandbox's first process: it takes one order from the link, carries it out and ends."""

import errno
import marshal
import os
import sys
import time

from lamarck_boot import archive, confine, environment, idle, keeping, packages, seed, wire
from lamarck_boot.children import Children, kill_all
from lamarck_boot.keeping import PlainFolder, StoredFolder
from lamarck_boot.loop import Loop
from lamarck_boot.relay import Relay
from lamarck_boot.wire import Kind, Order, Result

_CANNOT_RUN = 126  # as a shell says it


def main(modules: seed.Modules) -> None:
    confine.protect()
    if isinstance(modules[__name__], str):
        modules = seed.compiled(modules)
        _send_now(wire.frames(Kind.CODE, 0, marshal.dumps(modules)))
    _send_now(wire.frame(Kind.READY))
    warming = idle.warm_up()
    try:
        order = Order(*marshal.load(sys.stdin.buffer))
    except EOFError:
        return  # started ahead, and not needed
    if warming:
        kill_all()
    confine.stand_in_for_cgroups(order)
    try:
        run = _Run(order, modules)
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        _send_now(wire.frame(Kind.DONE, 0, wire.ENDING.pack(order.seal, Result.DOES_NOT_FIT, 0, 0)))
        while sys.stdin.buffer.read(archive.CHUNK_BYTES):
            pass
        return
    run.carry_out()
    os._exit(0)


def _send_now(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


class _Run:
    def __init__(self, order: Order, modules: seed.Modules) -> None:
        read = sys.stdin.buffer.read
        self._order = order
        self._genome = PlainFolder(wire.GENOME, order.genome_files, order.genome_bytes, read)
        self._job = PlainFolder(wire.JOB, order.job_files, order.job_bytes, read)
        self._stored = None
        if order.installs:
            self._stored = StoredFolder(b"/deps", order.dependencies_bytes, 0, read)
        elif order.scratch_bytes:
            sizes = order.scratch_bytes, order.saved_scratch_bytes
            self._stored = StoredFolder(b"/scratch", *sizes, read)
        if order.saved_dependencies_bytes:
            keeping.restore_read_only(b"/deps", read)
        self._environment = environment.prepare(order, modules)
        os.chdir(order.workdir)
        self._stubs = None
        if order.selftest:
            from lamarck_boot.stubs import Stubs  # slow to import, and seldom needed

            self._stubs = Stubs()
            self._environment |= self._stubs.variables
        _send_now(wire.frame(Kind.STARTED))
        self._deadline = time.monotonic() + order.wall_clock_seconds
        self._loop = Loop()
        self._relay = Relay(self._loop, order.services)
        self._children = Children(self._loop, order.output_bytes, live=order.live_output)

    def carry_out(self) -> None:
        if self._order.scratch_bytes and "egress" in self._order.services:
            self._install_packages()
        exit_code = self._execute(self._order.command, self._deadline, environment.STDIN)
        self._children.output.finish()
        self._children.errors.finish()

        give_up_at = self._deadline + wire.EXPORT_SECONDS
        if self._order.export:
            self._loop.bulk = self._genome.export(last=True)
            self._loop.flush(give_up_at)
        if self._order.export_job:
            self._loop.bulk = self._job.export(last=True)
            self._loop.flush(give_up_at)
        notes = []
        if self._stored and self._order.sends_stored:
            self._loop.bulk = self._stored.export()
            self._loop.flush(give_up_at)
            notes = self._stored.notes()
        result = Result.TIMEOUT if exit_code is None else Result.EXITED
        stub_calls = self._stubs.calls if self._stubs else 0
        ending = wire.ENDING.pack(self._order.seal, result, exit_code or 0, stub_calls)
        self._loop.send(Kind.DONE, 0, ending + b"\0".join(notes))
        self._loop.flush(give_up_at)

    def _install_packages(self) -> None:
        """A failure is only reported: the harness must still get its turn to mend the list."""
        command = packages.pending_command()
        halfway = self._deadline - self._order.wall_clock_seconds / 2
        if command and self._execute(command, halfway) != 0:
            self._children.errors.write(b"bootstrap/requirements.txt could not be installed.\n")
            self._execute(packages.CLEAN_UP, self._deadline)

    def _execute(self, command: str, deadline: float, stdin: str = os.devnull) -> int | None:
        """The exit code, or None when time ran out. Either way no process is left."""
        try:
            self._children.start(command, self._environment, stdin)
        except (OSError, ValueError) as error:  # too long, or with a NUL in it
            self._children.errors.write(f"The command cannot be run: {error}\n".encode())
            return _CANNOT_RUN
        checkpoint_at = time.monotonic() + self._order.checkpoint_seconds
        while self._children.exit_code is None and (now := time.monotonic()) < deadline:
            if now >= checkpoint_at:
                checkpoint_at = now + self._order.checkpoint_seconds
                if self._order.export and not self._loop.bulk:
                    self._loop.bulk = self._genome.export(last=False)
            self._loop.turn(min(deadline, checkpoint_at))
        exit_code = self._children.exit_code
        self._children.end_all()
        return exit_code
