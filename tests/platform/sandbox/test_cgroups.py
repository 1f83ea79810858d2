"""Version 2, on a folder laid out like its file system. Conformance covers the host's version."""

from lamarck.sandbox import cgroups
from lamarck.sandbox.settings import SandboxSettings

OWN = "0::/app.slice/terminal.scope\n"


def hierarchy(root, enabled):
    for folder, controllers in (("app.slice", enabled), ("app.slice/terminal.scope", "")):
        (root / folder).mkdir()
        (root / folder / "cgroup.subtree_control").write_text(controllers)
        (root / folder / "cgroup.procs").touch()
    return root


def test_groups_are_made_beside_our_own(tmp_path):
    groups = cgroups.find(hierarchy(tmp_path, "cpu memory pids"), OWN)
    doors = groups.create("box", SandboxSettings(memory_mb=128, processes=50, cpus=0.5))
    box = tmp_path / "app.slice" / "box"
    assert doors == [box / "cgroup.procs"]
    assert {path.name: path.read_text() for path in box.iterdir()} == {
        "memory.max": "134217728",
        "pids.max": "50",
        "cpu.max": "50000 100000",
    }
    for kills in (0, 10):
        (box / "memory.events").write_text(f"oom 3\noom_kill {kills}\noom_group_kill 0\n")
        assert groups.ran_out_of_memory("box") == bool(kills)


def test_a_missing_controller_means_no_hard_limits(tmp_path):
    assert cgroups.find(hierarchy(tmp_path, "memory pids"), OWN) is None
