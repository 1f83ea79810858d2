"""A merge into an owner's working tree either loses nothing or does not happen."""

import pytest

from lamarck.jobs.backlog.branches import Branches, Refused
from lamarck_boot.tree import File
from tests.support.jobs import commit, git, write

THEIRS = File(b"theirs")


@pytest.fixture
def repo(tmp_path):
    texts = {"config": "ours", "docs/page": "", ".gitignore": "*.log\n/data\n"}
    commit(tmp_path / "repo", "Begin", texts)
    return tmp_path / "repo"


def merge(repo, changes):
    branches = Branches(repo)
    head = branches.tip("main")
    branches.advance("main", head, branches.record(head, changes, "ada", "Work\n", 0))


def assert_refused_and_kept(repo, changes, mine):
    before = git(repo, "rev-parse", "main"), git(repo, "status", "--porcelain")
    with pytest.raises(Refused):
        merge(repo, changes)
    assert (repo / mine).read_text() == "mine"
    assert (git(repo, "rev-parse", "main"), git(repo, "status", "--porcelain")) == before
    merge(repo, {"elsewhere": THEIRS})
    assert (repo / "elsewhere").read_text() == "theirs"


@pytest.mark.parametrize("change", [THEIRS, None], ids=["written", "deleted"])
@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_kept(repo, flag, change):
    git(repo, "update-index", flag, "config")
    write(repo, {"config": "mine"})
    assert_refused_and_kept(repo, {"config": change}, "config")


@pytest.mark.parametrize("mine", ["docs/run.log", "docs/draft", "docs/deep/run.log"])
def test_a_folder_that_holds_the_owners_files_does_not_become_a_file(repo, mine):
    write(repo, {mine: "mine"})
    assert_refused_and_kept(repo, {"docs/page": None, "docs": THEIRS}, mine)


@pytest.mark.parametrize("mine", ["docs/run.log", "docs/draft"])
def test_emptying_a_folder_leaves_the_owners_files_in_it(repo, mine):
    write(repo, {mine: "mine"})
    merge(repo, {"docs/page": None})
    assert (repo / mine).read_text() == "mine" and not (repo / "docs/page").exists()


def test_a_file_and_a_folder_may_trade_places(repo):
    merge(repo, {"docs/page": None, "docs": THEIRS, "config": None, "config/new": THEIRS})
    assert (repo / "docs").read_text() == (repo / "config/new").read_text() == "theirs"
    assert git(repo, "status", "--porcelain") == ""


def test_a_file_that_git_does_not_track_is_not_overwritten(repo):
    assert_refused_and_kept(write(repo, {"draft": "mine"}), {"draft": THEIRS}, "draft")


def test_a_working_tree_on_another_branch_is_left_alone(repo):
    git(repo, "switch", "-c", "elsewhere")
    merge(repo, {"config": THEIRS})
    assert (git(repo, "show", "main:config"), (repo / "config").read_text()) == ("theirs", "ours")


@pytest.mark.parametrize("tracked", [False, True])
def test_nothing_is_written_through_a_link(repo, tmp_path, tracked):
    (repo / "shared").symlink_to(write(tmp_path / "outside", {"file": "mine"}))
    if tracked:
        git(repo, "add", "shared")
        git(repo, "commit", "-m", "Link")
    assert_refused_and_kept(repo, {"shared/file": THEIRS, "shared/new": THEIRS}, "shared/file")
    assert not (tmp_path / "outside/new").exists()


def test_nothing_is_written_into_a_repository_within_the_tree(repo):
    commit(repo / "inner", "Begin", {"file": "mine"})
    assert_refused_and_kept(repo, {"inner/file": THEIRS}, "inner/file")


def test_a_file_cannot_take_the_place_of_a_folder_with_a_link_in_it(repo):
    (repo / "docs/link").symlink_to(write(repo, {"target": "mine"}) / "target")
    git(repo, "add", ".")
    git(repo, "commit", "-m", "Link")
    assert_refused_and_kept(repo, {"docs/page": None, "docs": THEIRS}, "docs/link")


def test_no_command_in_the_repositorys_settings_is_run(repo, tmp_path):
    commit(repo, "Attributes", {".gitattributes": "* filter=x diff=x merge=x\n"})
    keys = ["filter.x.clean", "filter.x.smudge", "diff.x.textconv", "merge.x.driver"]
    for key in [*keys, "core.fsmonitor", "gpg.program"]:
        git(repo, "config", key, f"touch {tmp_path}/ran; cat")
    git(repo, "config", "commit.gpgsign", "true")
    branches = Branches(repo)
    head = branches.tip("main")
    sides = [branches.record(head, {name: THEIRS}, "ada", "Work\n", 0) for name in ("config", "b")]
    branches.advance("main", head, branches.joined(sides))
    assert (repo / "config").read_text() == "theirs" and not (tmp_path / "ran").exists()
    git(repo, "diff", "HEAD~")
    assert (tmp_path / "ran").exists()
