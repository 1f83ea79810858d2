import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.genomes import template
from lamarck.genomes.private import PrivateFiles
from lamarck.genomes.repository import Repository, diff
from lamarck_boot.tree import File

# Folders and files draw on different letters, so that no name is both.
PATHS = st.from_regex(r"([abé]{1,2}/){0,3}[xy ✓]{1,3}", fullmatch=True)
TREES = st.dictionaries(PATHS, st.builds(File, st.binary(max_size=40), st.booleans()), max_size=8)


def test_any_tree_comes_back_as_it_was_stored(tmp_path):
    repository, private = Repository(tmp_path / "git"), PrivateFiles(tmp_path / "private")

    @settings(derandomize=True, deadline=None, max_examples=30)
    @given(TREES)
    def round_trip(tree):
        assert repository.files(repository.commit(tree, None, "ada", "a change", 0)) == tree
        private.save("ada", tree)
        assert private.load("ada") == tree

    round_trip()


def test_a_line_is_traced_to_the_ancestor_that_wrote_it(tmp_path):
    repository = Repository(tmp_path)
    first = repository.commit({"f": File(b"old\n")}, None, "ada", "born", 0)
    second = repository.commit({"f": File(b"old\nnew\n")}, first, "bo", "born", 1)
    assert [origin.author for origin in repository.blame(second, "f")] == ["ada", "bo"]
    assert (repository.parent_of(second), repository.parent_of(first)) == (first, None)


def test_git_log_needs_no_branch_named(tmp_path):
    repository = Repository(tmp_path)
    for name in ("ada", "bo"):
        repository.point(f"refs/heads/{name}", repository.commit({}, None, name, name, 0))
    log = subprocess.check_output(["git", "-C", tmp_path, "log", "--format=%s"], text=True)
    assert log == "ada\n"


def test_a_diff_names_only_what_changed():
    same = {"same": File(b"s\n")}
    text = diff(same | {"gone": File(b"g\n")}, same | {"new": File(b"n\n")})
    assert "-g\n" in text and "+n\n" in text and "same" not in text


def test_an_owner_s_harness_replaces_the_template_s_and_other_files_lie_over_it():
    genome = template.founder_genome({"harness/run.py": File(b"r"), "skills": File(b"a file now")})
    assert [path for path in genome if path.startswith(("harness/", "skills"))] == [
        "harness/run.py",
        "skills",
    ]
    assert "SOUL.md" in genome
    assert not any(path.startswith(("styles/", "constitution")) for path in genome)
