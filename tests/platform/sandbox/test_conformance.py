"""What every driver must do. Each attempt is bounded, so a missing guard cannot hurt the host."""

import asyncio
import json
import os
import secrets
import socket

import pytest

from lamarck.sandbox.spec import Ending, Service
from lamarck_boot import wire
from lamarck_boot.tree import File
from tests.support.sandboxes import (
    listening,
    new_mark,
    opened,
    python,
    service_at,
    shell,
    sleepers,
    until,
)

ATTEMPT = """
import ctypes, errno, json, os, resource, signal, socket, subprocess, sys, time
libc = ctypes.CDLL(None, use_errno=True)
def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "allowed"
def call(name, *arguments):
    if getattr(libc, name)(*arguments) == -1:
        raise OSError(ctypes.get_errno(), name)
def report(**facts):
    print(json.dumps(facts))
"""
UNDER_GVISOR = os.environ.get("LAMARCK_TEST_RUNTIME") == "runsc"


async def facts(sandboxes, source, **fields):
    outcome = await sandboxes.run(python(ATTEMPT + source, **fields))
    assert (outcome.ending, outcome.exit_code) == (Ending.EXITED, 0), outcome
    return json.loads(outcome.output)


async def test_files_go_in_and_the_genome_comes_back(sandboxes):
    outcome = await sandboxes.run(
        shell(
            "cat /job/in/task $LAMARCK_WAKE; echo $EXTRA >&2; rm old; mkdir new; "
            "echo 'echo ran' >new/tool; chmod +x new/tool; new/tool; exit 3",
            {"old": "x", "kept/é.md": "same"},
            job_files={"in/task": File(b"task ")},
            wake={"mode": "episode"},
            env={"EXTRA": "extra"},
            export=True,
        )
    )
    assert (outcome.ending, outcome.exit_code) == (Ending.EXITED, 3)
    assert (outcome.output, outcome.errors) == ('task {"mode": "episode"}ran\n', "extra\n")
    assert outcome.genome == {"kept/é.md": File(b"same"), "new/tool": File(b"echo ran\n", True)}


async def test_the_only_way_out_is_the_link(sandboxes):
    visits = []

    async def greet(reader, writer):
        visits.append(await reader.readline())
        writer.write(b"hello")

    abstract = f"\0lamarck-test-{secrets.token_hex(4)}"
    async with listening(greet) as port:
        with socket.socket(socket.AF_UNIX) as unix:
            unix.bind(abstract)
            unix.listen()
            seen = await facts(
                sandboxes,
                f"""
for name in list(os.environ):
    if name.lower().endswith("_proxy"):
        del os.environ[name]
link = socket.create_connection(("127.0.0.1", int(os.environ["LAMARCK_API"].split(":")[2])))
link.sendall(b"by the link\\n")
report(
    link=link.recv(5).decode(),
    direct=attempt(socket.create_connection, ("127.0.0.1", {port})),
    abstract=attempt(socket.socket(socket.AF_UNIX).connect, {abstract!r}),
    vsock=attempt(socket.socket, socket.AF_VSOCK),
    interfaces=[name for _, name in socket.if_nameindex()],
)""",
                token="token",
                services={Service.AGENT_API: service_at(port)},
            )
    assert seen == {
        "link": "hello",
        "direct": "ECONNREFUSED",
        "abstract": "ECONNREFUSED",
        "vsock": "EPERM",
        "interfaces": ["lo"],
    }
    assert visits == [b"by the link\n"]


async def test_nothing_of_the_host_is_in_view(settings_for, state_dir, monkeypatch):
    monkeypatch.setenv("PROVIDER_KEY", "a-key-on-the-host")
    async with opened(settings_for(), state_dir) as sandboxes:
        (state_dir / "secret").write_text("x")
        paths = [str(state_dir / "secret"), __file__, "/run/docker.sock", "/var/run/docker.sock"]
        seen = await facts(
            sandboxes,
            f"""
mounts = [line.split() for line in open("/proc/mounts")]
folders = {{"/", "/usr", "/etc", "/dev", *(mount[1] for mount in mounts)}}
report(
    visible=[path for path in {[*paths, "/bin/sh"]!r} if os.path.exists(path)],
    shadow=attempt(open, "/etc/shadow") != "allowed",
    processes=len([name for name in os.listdir("/proc") if name.isdigit()]),
    key="a-key-on-the-host" in str(os.environ),
    descriptors=len(os.listdir("/proc/self/fd")),
    writable=sorted(
        f for f in folders - {{"/dev/mqueue"}} if attempt(open, f + "/probe", "w") == "allowed"
    ),
)""",
        )
    assert seen == {
        "visible": ["/bin/sh"],
        "shadow": True,
        "processes": 2,
        "key": False,
        "descriptors": 4,  # the standard three, and the listing's own
        "writable": ["/deps", "/dev/shm", "/genome", "/job", "/scratch", "/tmp"],
    }


async def test_a_neighbour_is_out_of_view(sandboxes):
    arrived, release = asyncio.Event(), asyncio.Event()

    async def hold(reader, writer):
        arrived.set()
        await release.wait()

    look = """
look = lambda: report(
    files=[f for f in ("/tmp/n", "/dev/shm/n", "/genome/n", "/scratch/n") if os.path.exists(f)],
    port=attempt(socket.create_connection, ("127.0.0.1", 9000)),
)
"""
    settle_in = """
for folder in ("/tmp", "/dev/shm", "/genome", "/scratch"):
    open(folder + "/n", "w")
server = socket.create_server(("127.0.0.1", 9000))
socket.create_connection(("127.0.0.1", int(os.environ["LAMARCK_API"].split(":")[2]))).recv(1)
look()
"""
    async with listening(hold) as port:
        fields = {"token": "t", "services": {Service.AGENT_API: service_at(port)}, "scratch": "a"}
        neighbour = asyncio.create_task(facts(sandboxes, look + settle_in, **fields))
        await until(lambda: arrived.is_set() or neighbour.done())
        seen = await facts(sandboxes, look + "look()", scratch="b")
        release.set()
        own_view = await neighbour
    assert seen == {"files": [], "port": "ECONNREFUSED"}
    assert (len(own_view["files"]), own_view["port"]) == (4, "allowed")


async def test_there_are_no_privileges_to_be_had(sandboxes):
    seen = await facts(
        sandboxes,
        """
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
NEW_USER, CLONE = 0x10000000, {"x86_64": 56, "aarch64": 220}[os.uname().machine]
def clone(flags):
    pid = libc.syscall(CLONE, flags | signal.SIGCHLD, 0, 0, 0, 0)
    if pid == 0:
        os._exit(0)
    if pid < 0:
        raise OSError(ctypes.get_errno(), "clone")
report(
    root=os.getuid() == 0 or 0 in (os.getgid(), *os.getgroups()),
    capabilities=[int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")],
    no_new_privileges=libc.prctl(39, 0, 0, 0, 0),
    seccomp=libc.prctl(21, 0, 0, 0, 0),
    setuid=attempt(os.setuid, 0) != "allowed",
    unshare=attempt(call, "unshare", NEW_USER),
    clone=[attempt(clone, 0), attempt(clone, NEW_USER)],
    mount=attempt(call, "mount", b"none", b"/tmp", b"tmpfs", 0, None),
    trace=attempt(call, "ptrace", 0, 0, 0, 0),
)""",
    )
    assert seen == {
        "root": False,
        "capabilities": [0, 0, 0],
        "no_new_privileges": 1,
        "seccomp": 2,
        "setuid": True,
        "unshare": "EPERM",
        "clone": ["allowed", "EPERM"],
        "mount": "EPERM",
        "trace": "EPERM",
    }


@pytest.mark.skipif(UNDER_GVISOR, reason="gVisor's processes are not the host's")
async def test_the_harness_is_not_root_on_the_host_and_dies_when_killed(sandboxes):
    mark = new_mark()
    launch = shell(f"echo begun; setsid sleep {mark} & wait")
    running = asyncio.create_task(sandboxes.run(launch))
    await until(lambda: sleepers(mark))
    assert 0 not in sleepers(mark)[0].uids()
    assert await sandboxes.running() == {launch.run}
    await sandboxes.kill(launch.run)
    assert not sleepers(mark)
    outcome = await running
    assert (outcome.ending, outcome.output) == (Ending.KILLED, "begun\n")
    assert await sandboxes.running() == set()


async def test_attacks_on_the_bootloader_do_not_lose_the_genome(sandboxes):
    source = """
for number in range(1, signal.NSIG):
    attempt(os.kill, 1, number)
report(
    memory=attempt(open, "/proc/1/mem", "r+b") != "allowed",
    limit=attempt(resource.prlimit, 1, resource.RLIMIT_NOFILE, (0, 0)),
    slow=[attempt(os.setpriority, *who, 19) for who in ((os.PRIO_PROCESS, 1), (os.PRIO_USER, 0))],
    own=[attempt(os.nice, 1), attempt(resource.setrlimit, resource.RLIMIT_NOFILE, (99, 99))],
)
os.mkdir("locked")
open("locked/work", "w").write("kept")
subprocess.Popen("while :; do echo x >/genome/churn; done", shell=True, start_new_session=True)
for path in ("locked/work", "locked", "/genome"):
    os.chmod(path, 0)
"""
    outcome = await sandboxes.run(python(ATTEMPT + source, export=True))
    assert outcome.exit_code == 0, outcome
    assert outcome.genome["locked/work"].data == b"kept"
    assert json.loads(outcome.output) == {
        "memory": True,
        "limit": "EPERM",
        "slow": ["EPERM", "EPERM"],
        "own": ["allowed", "allowed"],
    }


async def test_a_failing_command_cannot_report_its_own_success(sandboxes):
    """gVisor lets it open the link. Everywhere else it does not get that far."""
    success = wire.frame(wire.Kind.DONE, 0, wire.ENDING.pack(b"", wire.Result.EXITED, 0, 1))
    source = f"attempt(lambda: open('/proc/1/fd/1', 'wb', 0).write({success!r})); sys.exit(3)"
    outcome = await sandboxes.run(python(ATTEMPT + source))
    assert outcome.exit_code == 3 or (UNDER_GVISOR and outcome.ending is Ending.LIMIT), outcome


HOG = """
import os, time
open("before", "w").write("kept")
for _ in range({processes} - 1):
    if os.fork() == 0:
        break
held = b"x" * ({megabytes} << 20)
time.sleep({seconds})
print("held")
"""


async def test_memory_bites_and_a_neighbour_goes_on(settings_for, state_dir):
    async with opened(settings_for(memory_mb=160), state_dir) as sandboxes:
        hog, modest = await asyncio.gather(
            sandboxes.run(python(HOG.format(processes=1, megabytes=400, seconds=60), export=True)),
            sandboxes.run(python(HOG.format(processes=1, megabytes=40, seconds=0.5))),
        )
    assert (hog.ending, hog.detail) == (Ending.LIMIT, "used more than 160 MB of memory")
    assert UNDER_GVISOR or hog.genome["before"].data == b"kept"
    assert (modest.exit_code, modest.output) == (0, "held\n")


async def test_memory_is_counted_across_processes_and_files(settings_for, state_dir):
    source = """
import subprocess, sys, time
open("/tmp/big", "wb").writelines(b"x" * 2**20 for _ in range(70))
hold = "import time; held = b'x' * (50 << 20); time.sleep(60)"
children = [subprocess.Popen([sys.executable, "-c", hold]) for _ in range(2)]
while all(child.poll() is None for child in children):
    time.sleep(0.02)
sys.exit(137 if -9 in [child.poll() for child in children] else 0)
"""
    async with opened(settings_for(memory_mb=160), state_dir) as sandboxes:
        outcome = await sandboxes.run(python(source))
    assert (outcome.ending, outcome.detail) == (Ending.LIMIT, "used more than 160 MB of memory")


async def test_processes_are_limited_and_the_genome_still_comes_back(settings_for, state_dir):
    source = """
import os, time
made = 0
try:
    while made < 150:
        if os.fork() == 0:
            time.sleep(60)
            os._exit(0)
        made += 1
finally:
    open("made", "w").write(str(made))
"""
    async with opened(settings_for(processes=64), state_dir) as sandboxes:
        bomb, neighbour = await asyncio.gather(
            sandboxes.run(python(source, export=True)), sandboxes.run(shell("echo a | cat"))
        )
    assert neighbour.output == "a\n"
    assert 50 <= int(bomb.genome["made"].data) < 64
    assert "BlockingIOError" in bomb.errors


@pytest.mark.slow
@pytest.mark.skipif(UNDER_GVISOR, reason="gVisor only estimates a process's CPU time")
async def test_cpu_is_throttled_or_the_run_is_ended(settings_for, state_dir):
    source = """
import time
began = time.monotonic()
while time.process_time() < 2.5 and time.monotonic() - began < 4:
    pass
print(time.process_time() / (time.monotonic() - began))
"""
    async with opened(settings_for(cpus=0.2), state_dir) as sandboxes:
        if sandboxes.limits_are_hard:
            assert float((await sandboxes.run(python(source))).output) < 0.3
            return
    async with opened(settings_for(cpus=0.05), state_dir) as sandboxes:
        spinner, sleeper = await asyncio.gather(
            sandboxes.run(shell("while :; do :; done", wall_clock_seconds=20)),
            sandboxes.run(shell("sleep 2.5", wall_clock_seconds=20)),
        )
    assert (spinner.ending, spinner.detail) == (Ending.LIMIT, "used more than 2 seconds of CPU")
    assert sleeper.exit_code == 0


async def test_every_writable_folder_has_a_size(settings_for, state_dir):
    source = """
def fill(folder):
    with open(folder + "/big", "wb", buffering=0) as file:
        for _ in range(24):
            if attempt(file.write, b"x" * 2**20) == "ENOSPC":
                break
        return round(file.tell() / 2**20)
report(**{f: fill(f) for f in ("/genome", "/job", "/tmp", "/dev/shm", "/scratch")})
"""
    async with opened(
        settings_for(genome_mb=2, job_mb=2, tmp_mb=8, scratch_mb=6), state_dir
    ) as sandboxes:
        seen = await facts(sandboxes, source, scratch="a")
    assert seen == {"/genome": 4, "/job": 2, "/tmp": 8, "/dev/shm": 8, "/scratch": 6}


async def test_output_keeps_its_start_and_end_and_is_safe_to_store(settings_for, state_dir):
    command = r"echo first; head -c 5000000 /dev/zero; printf 'a\377b\nlast\n'; echo whole >&2"
    async with opened(settings_for(output_kb=4), state_dir) as sandboxes:
        outcome = await sandboxes.run(shell(command))
    assert outcome.output.startswith("first\n")
    assert outcome.output.endswith("a\ufffdb\nlast\n")
    assert "bytes left out]" in outcome.output
    assert len(outcome.output) < 4200
    assert "\0" not in outcome.output
    assert outcome.errors == "whole\n"


async def test_the_wall_clock_ends_everything_and_keeps_the_work(sandboxes):
    mark = new_mark()
    command = f"echo kept >work; echo said; trap '' TERM HUP; setsid sleep {mark} & "
    command += "while :; do kill -STOP $$; done"
    outcome = await sandboxes.run(shell(command, wall_clock_seconds=1.5, export=True))
    assert (outcome.ending, outcome.exit_code, outcome.output) == (Ending.TIMEOUT, None, "said\n")
    assert outcome.genome == {"work": File(b"kept\n")}
    assert not sleepers(mark)


async def test_scratch_lasts_and_nothing_else_does(sandboxes):
    await sandboxes.run(shell("echo a >$LAMARCK_SCRATCH/f; echo b >/tmp/f", scratch="ada"))
    outcome = await sandboxes.run(shell("cat /scratch/f /tmp/f", scratch="ada"))
    assert (outcome.output, outcome.exit_code) == ("a\n", 1)


async def test_the_usual_tools_are_there(sandboxes):
    outcome = await sandboxes.run(
        shell(
            "set -e; python -c 'import ssl, sqlite3, multiprocessing as m; m.Lock()'; "
            "for t in git curl; do if command -v $t; then $t --version; fi; done; id -un"
        )
    )
    assert outcome.exit_code == 0, outcome
