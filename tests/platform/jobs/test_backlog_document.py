import pytest

from lamarck.jobs.backlog.document import BadBacklog, parse, read_backlog
from lamarck.jobs.checkers.failures import failures_in

HEADER = "# Backlog\n\n- Test command: `make test`\n- Default branch: main\n"
WHOLE = f"""{HEADER}- Known failures: `t.py::a[1,2]`, `t.py::b`
- Hard rules:
  - Tests: never delete one.
  - Add no dependency.
- Merge: yes

## Next

### 2. Second
**Status:** Todo
* Depends on: #1 and 3
* Checks:
  - `one`
  - `two` (slow)

#### 1. A step, not an item
```
## 9. Neither is this
Status: done
```
<!--
### 4. Nor this
-->
### 1: First
Status: done
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_a_backlog_is_read_however_it_was_typed_and_saved(tmp_path, encoding, newline):
    (tmp_path / "BACKLOG.md").write_text(WHOLE, encoding, newline=newline)
    backlog = read_backlog(tmp_path / "BACKLOG.md")
    assert backlog.header.known_failures == ("t.py::a[1,2]", "t.py::b")
    assert backlog.header.hard_rules == ("Tests: never delete one.", "Add no dependency.")
    assert (backlog.header.test_command, backlog.header.may_merge) == ("make test", True)
    first, second = backlog.items.values()
    assert (first.title, first.status, second.status) == ("First", "done", "todo")
    assert (second.depends_on, second.checks) == ((1, 3), ("one", "two"))


@pytest.mark.parametrize(
    ("text", "gated"),
    [
        ("A\n- Gate: human", True),
        ("A\n- Gate: ask the owner first", True),
        ("A\n- Gate:", True),
        ("A\n**Human gate**: yes", True),
        ("A [HUMAN GATE]", True),
        ("A\nThis is behind a human-gate.", True),
        ("A\n- 🔒 Gate: ask first", True),
        ("A\n- Gate (owner): yes", True),
        ("A\n- Gate = person", True),
        ("A\n- Check: `x`, gate: human", True),
        ("Gate the uploads", False),
        ("A [human gate]\n- Gate: approved", False),
        ("A\n- Gate: none", False),
        ("A", False),
    ],
)
def test_any_sign_of_a_gate_holds_until_it_is_approved(text, gated):
    assert parse(f"{HEADER}## 1. {text}").items[1].gated is gated


def test_a_gate_in_a_heading_holds_the_items_under_it():
    text = f"{HEADER}## Behind a human gate\n### 1. A\n### 2. B\n## Free\n### 3. C\n##4. D"
    assert [item.gated for item in parse(text).items.values()] == [True, True, False, False]
    assert not parse(f"# Gate service\n{HEADER.partition('\n')[2]}## 1. A").items[1].gated


def test_no_check_on_a_line_is_dropped():
    item = parse(f"{HEADER}## 1. A\nCheck: `a`, `b` and `c` (unlike `d`)").items[1]
    assert item.checks == ("a", "b", "c")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("## 1. A", "no test command"),
        ("Tests: `a` and `b`\nBranch: main", "more than once"),
        (f"{HEADER}Human gates: 1, 2\n## 1. A", "Gate stands before"),
        (f"{HEADER}Merge: sometimes", "not yes or no"),
        (f"{HEADER}Merge: no\nMerge: yes", "more than once"),
        (f"{HEADER}## 1. A\n- Gaet: human", "line 6 has 'Gaet'"),
        (f"{HEADER}## 1. A\n## 1. B", "line 6 uses the number 1 again"),
        (f"{HEADER}## 1. A\n## B\nCheck: x", "line 6 needs a number"),
        (f"{HEADER}## B\nCheck: x", "needs a number"),
        (f"{HEADER}## 4. A\nDepends on: 1-3", "List numbers"),
        (f"{HEADER}## 1. A\n```\nGate: human", "never closed"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadBacklog, match=cause):
        parse(text)


def test_failures_count_only_from_a_run_that_finished():
    output = "FAILED t.py::a[x y] - assert 1 == 2\nERROR t.py::b\n1 failed, 1 error in 0.1s\n"
    assert failures_in(output) == ["t.py::a[x y]", "t.py::b"]
    assert failures_in(f"!! stopping after 1 failures !!\n{output}") == []
    assert failures_in(output.partition("\n")[0]) == []
