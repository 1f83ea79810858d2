"""The conformance suite again: as an ordinary user, on an engine apart, and under gVisor."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest

from lamarck.sandbox import cgroups, image
from lamarck.sandbox.settings import SandboxSettings
from tests.support.sandboxes import REPOSITORY, require_docker

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.skipif(os.geteuid() != 0, reason="changing user or starting an engine needs root"),
]

USER = 61234
SUITE = "tests/platform/sandbox/test_conformance.py"
PYTEST = ("-m", "pytest", "-q", "--tb=short", "-m", "", "-p", "no:cacheprovider")


def check(argv, **options):
    done = subprocess.run(argv, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-2000:]
    assert " passed" in done.stdout
    return done.stdout


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def delegated_groups():
    """Control groups that belong to the user, as systemd would arrange. Yields their doors."""
    groups = cgroups.find()
    if groups is None or groups.unified:
        yield []
        return
    folders = groups.folders(f"lamarck-test-{os.getpid()}")
    for folder in folders:
        folder.mkdir()
        os.chown(folder, USER, USER)
    yield [folder / "cgroup.procs" for folder in folders]
    cgroups.remove(folders)


def test_bubblewrap_conforms_as_an_ordinary_user(public_folder, delegated_groups):
    # Root's Python and checkout may lie under a private home, so they are mounted in the open.
    sources = {"python": sys.base_prefix, "site": sysconfig.get_path("purelib"), "repo": REPOSITORY}
    steps = [f"echo 0 >{door}" for door in delegated_groups]
    for name, source in sources.items():
        (public_folder / name).mkdir()
        steps.append(shlex.join(["mount", "--bind", str(source), str(public_folder / name)]))
    home, repo = public_folder / "home", public_folder / "repo"
    home.mkdir()
    os.chown(home, USER, USER)
    roots = [repo / name for name in ("platform", "gateway", "ledger", "charon", "bootloader")]
    output = check(
        [
            *("unshare", "--mount", "sh", "-ec", "; ".join([*steps, f'cd {repo}; exec "$@"']), "-"),
            *("setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"),
            public_folder / f"python/bin/python3.{sys.version_info.minor}",
            *(*PYTEST, f"--basetemp={home}/tmp", "-k", "bubblewrap", SUITE),
        ],
        env={
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(home),
            "LD_LIBRARY_PATH": str(public_folder / "python/lib"),
            "PYTHONPATH": os.pathsep.join(map(str, [*roots, public_folder / "site"])),
            "PYTHONDONTWRITEBYTECODE": "1",
        },
    )
    assert not delegated_groups or "skipped" not in output


@pytest.fixture(scope="module")
def engine_apart():
    """A second engine, with no network, that sees none of the client's files, as on macOS."""
    require_docker()
    if not shutil.which("dockerd"):
        pytest.skip("dockerd is not installed")
    tag = "lamarck-test-own-image"
    chosen = image.resolve(SandboxSettings(), may_download=False)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        host, parent = f"unix://{folder}/docker.sock", f"lamarck-test-engine-{os.getpid()}"
        config = {
            "hosts": [host],
            "data-root": f"{folder}/data",
            "bridge": "none",
            "iptables": False,
            "ip-forward": False,
            "cgroup-parent": f"/{parent}",
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "runtimes": {"runsc": {"path": "runsc", "runtimeArgs": ["--network=none"]}},
        }
        Path(folder, "daemon.json").write_text(json.dumps(config))
        hidden = [p for p in ("/run", "/tmp", "/etc/docker", str(REPOSITORY)) if os.path.isdir(p)]
        steps = [
            f"mkdir -p {path}; mount -t tmpfs none {path}" for path in map(shlex.quote, hidden)
        ]
        steps += ["mount --make-rshared /", f"dockerd --config-file {folder}/daemon.json & wait"]
        log = Path(folder, "log")
        with log.open("w") as sink:
            # In a process namespace of its own, all that the engine starts ends with it.
            argv = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
            argv += ["sh", "-ec", "; ".join(steps)]
            daemon = subprocess.Popen(argv, cwd="/", stdout=sink, stderr=sink)
        try:
            docker = ["docker", "--host", host]
            deadline = time.monotonic() + 120
            while subprocess.run([*docker, "version"], capture_output=True).returncode:
                assert daemon.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            copy = f"docker save {chosen.id} | {shlex.join(docker)} load"
            subprocess.run(copy, shell=True, check=True, capture_output=True)
            subprocess.run([*docker, "tag", chosen.id, tag], check=True)
            yield {**os.environ, "DOCKER_HOST": host, "LAMARCK_TEST_IMAGE": tag}
        finally:
            daemon.kill()
            daemon.wait()
            root = Path("/sys/fs/cgroup")
            for top in (root / parent, *root.glob(f"*/{parent}")):
                cgroups.remove([folder for folder, _, _ in top.walk(top_down=False)])


def conform_on(environment):
    check([sys.executable, *PYTEST, "-k", "docker", SUITE], cwd=REPOSITORY, env=environment)


def test_docker_conforms_with_no_shared_path_and_the_owners_image(engine_apart):
    conform_on(engine_apart)


@pytest.mark.skipif(not shutil.which("runsc"), reason="gVisor is not installed")
def test_docker_conforms_under_gvisor(engine_apart):
    conform_on(engine_apart | {"LAMARCK_TEST_RUNTIME": "runsc"})
