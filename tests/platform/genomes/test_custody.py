from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.genomes import custody, layout
from lamarck_boot.tree import File
from lamarck_gateway.secrets.redaction import Redactor

SECRET = "a-secret-of-the-owner"
REDACTOR = Redactor([SECRET])
BEFORE = {
    "LESSONS.md": File(b"one\ntwo\n"),
    "ANCESTRY.md": File(b"born of ada"),
    "harness_last_good/main.py": File(b"good"),
}


def test_ordinary_work_is_kept_without_a_notice():
    returned = BEFORE | {"LESSONS.md": File(b"one\ntwo\nthree\n"), "run.sh": File(b"#!", True)}
    kept = custody.keep(BEFORE, returned, REDACTOR)
    assert kept.notices == ()
    assert {path: kept.genome[path] for path in returned} == returned


def test_a_rewritten_lesson_file_keeps_its_old_lines_and_gains_the_new():
    kept = custody.keep(BEFORE, BEFORE | {"LESSONS.md": File(b"two\nthree\n")}, REDACTOR)
    assert kept.genome["LESSONS.md"].data == b"one\ntwo\nthree\n"
    assert kept.notices == ("LESSONS.md: append-only, so the old lines were put back",)


def test_notes_stop_growing_at_their_limit():
    flood = File(b"one\ntwo\n" + b"x" * custody.MAX_NOTES_BYTES)
    kept = custody.keep(BEFORE, BEFORE | {"LESSONS.md": flood}, REDACTOR)
    assert kept.genome["LESSONS.md"] == BEFORE["LESSONS.md"]


def test_history_sheds_whole_old_lines_only_when_large():
    lines = b"".join(b"line %d\n" % n for n in range(20_000))
    trimmed = custody.with_recent_history({"HISTORY.md": File(lines)})["HISTORY.md"].data
    assert trimmed.startswith(b"line ") and lines.endswith(trimmed)
    assert 0 < len(trimmed) <= custody.MAX_HISTORY_BYTES
    assert custody.with_recent_history({"HISTORY.md": File(trimmed)})["HISTORY.md"].data == trimmed


PATHS = [
    "LESSONS.md",
    "LESSONS.md/x",
    "ANCESTRY.md",
    "ANCESTRY.md/x",
    "harness_last_good",
    "harness_last_good/main.py",
    "harness_last_good/more.py",
    "notes",
    f"about-{SECRET}",
]


@settings(derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(PATHS), st.sampled_from([b"", b"one\n", b"new", SECRET.encode()])
    )
)
def test_whatever_comes_back_the_platform_s_files_stand_and_no_secret_does(returned):
    genome = custody.keep(
        BEFORE, {path: File(data) for path, data in returned.items()}, REDACTOR
    ).genome
    assert genome["LESSONS.md"].data.startswith(b"one\ntwo\n")
    assert genome["ANCESTRY.md"] == BEFORE["ANCESTRY.md"]
    assert layout.inside(genome, layout.LAST_GOOD) == {"main.py": File(b"good")}
    assert SECRET not in repr(genome)
    assert not any(other.startswith(f"{path}/") for path in genome for other in genome)
