"""Precheck, custody and the choice of a reviewer, which need no colony."""

import pytest

from lamarck.gates import custody
from lamarck.gates.precheck import precheck
from lamarck.gates.review import proposers, reviewers
from lamarck.gates.settings import GateSettings
from lamarck.gates.subjects import behaviour_hash
from lamarck.settings.model import Settings
from lamarck_boot.tree import File

BASE = {"harness/main.py": "a", "SOUL.md": "a", "MEMORY.md": "a", "config.yaml": "model: a\nx: 1"}


def tree(changes=None):
    return {path: File(text.encode()) for path, text in (BASE | (changes or {})).items() if text}


@pytest.mark.parametrize(
    ("settings", "stopped", "target", "code"),
    [
        ({}, False, None, 0),
        ({}, False, "skills/sql", 0),
        ({"paused": ["harness"]}, False, "SOUL.md", 0),
        ({"enabled": False}, False, "harness", 10),
        ({}, True, None, 10),
        ({"paused": ["harness"]}, False, "harness", 11),
        ({"paused": ["harness"]}, False, "harness/main.py", 11),
        ({"paused": ["harness"]}, False, "./harness/main.py", 12),
        ({"paused": ["SOUL.md"]}, False, "genome", 11),
        ({"paused": ["model"]}, False, "config.yaml", 11),
        ({}, False, "harnes", 12),
        ({}, False, "constitution.md", 12),
        ({}, False, "../x.md", 12),
        ({}, False, "", 12),
    ],
)
def test_precheck(settings, stopped, target, code):
    assert precheck(GateSettings(**settings), stopped, target).clearance == code


@pytest.mark.parametrize(
    ("changes", "target", "inside", "outside", "rules"),
    [
        ({"harness/main.py": "b", "MEMORY.md": "b"}, "harness", ["harness/main.py"], [], []),
        ({"harness/main.py": "", "SOUL.md": "b"}, "harness", ["harness/main.py"], ["SOUL.md"], []),
        ({"harness2/x.py": "b"}, "harness", [], ["harness2/x.py"], []),
        ({"MEMORY.md": "b"}, "MEMORY.md", ["MEMORY.md"], [], []),
        ({"config.yaml": "model: b\nx: 1"}, "model", ["config.yaml"], [], []),
        ({"config.yaml": "model: b\nx: 2"}, "model", [], ["config.yaml"], []),
        ({"harness/Lamarck.yaml": "b"}, "genome", [], [], ["harness/Lamarck.yaml"]),
    ],
)
def test_custody_takes_only_the_targets_changes(changes, target, inside, outside, rules):
    held = custody.examine(tree(changes), tree(), target)

    assert (held.inside, held.outside, held.rules) == (inside, outside, rules)
    assert held.files == tree({path: changes[path] for path in inside})


@pytest.mark.parametrize(
    ("changes", "target"),
    [
        ({"SOUL.md": "b", "harness/x.py": "b"}, "harness"),
        ({"SOUL.md": "b", "MEMORY.md": "b"}, "SOUL.md"),
        ({"config.yaml": "model: b\nx: 1"}, "model"),
        ({"constitution.md": "b"}, "harness"),
    ],
)
def test_an_undeclared_target_is_the_first_thing_that_changed(changes, target):
    assert custody.likely_target(tree(changes), tree()) == target


def test_a_biography_is_no_part_of_behaviour():
    lived = {"HISTORY.md": "b", "ANCESTRY.md": "b", "harness_last_good/main.py": "b"}

    assert behaviour_hash(tree(lived)) == behaviour_hash(tree())
    assert behaviour_hash(tree({"MEMORY.md": "b"})) != behaviour_hash(tree())


def test_no_reviewer_shares_a_vendor_with_the_proposer_even_by_falling_back():
    names = {"default": "gpt-5", "twin": "openai/o3", "shaky": "claude-a", "other": "gemini-3"}
    models = {
        alias: {"name": name, "price": {"input": 1, "output": 1}} for alias, name in names.items()
    }
    models["shaky"]["fallbacks"] = ["default"]
    settings = Settings.model_validate({"budget": {"total": 1}, "models": models})

    assert reviewers(settings, proposers(settings)) == ["other"]
