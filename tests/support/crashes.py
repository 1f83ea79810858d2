"""SIGKILL at a chosen step of the real command."""

import asyncio
import signal
import sys

from tests.support.command import Command

# The real command, watched from outside as a debugger would, and killed on entering a function.
KILLED_AT = """
import os, signal, sys
steps = sys.argv.pop(1).split(",")
def entered(code, offset):
    here = f"{os.path.basename(code.co_filename)}:{code.co_qualname}"
    if here not in steps:
        return sys.monitoring.DISABLE
    if here == steps[0]:
        steps.pop(0)
        if not steps:
            os.kill(os.getpid(), signal.SIGKILL)
sys.monitoring.use_tool_id(0, "test")
sys.monitoring.register_callback(0, sys.monitoring.events.PY_START, entered)
sys.monitoring.set_events(0, sys.monitoring.events.PY_START)
from lamarck.cli import main
main()
"""


async def kill_at(colony, functions, *command):
    await colony.stop()
    program = (sys.executable, "-c", KILLED_AT, functions)
    done = await asyncio.to_thread(Command(colony.folder.root, program).run, *command)
    assert done.returncode == -signal.SIGKILL, done.stderr
    await colony.start()
