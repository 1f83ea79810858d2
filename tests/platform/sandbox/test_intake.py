import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.sandbox.intake import admit
from lamarck_boot import archive
from lamarck_boot.tree import File

PLAIN = stat.S_IFREG | 0o644


def packed(*entries):
    return b"".join(archive.pack(archive.whole(name, mode, b"data") for name, mode in entries))


def admitted(*names):
    return admit(packed(*((name, PLAIN) for name in names)), 1 << 20, 1000)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        (b"../up", "../up: not a path inside the genome"),
        (b"/etc/x", "/etc/x: not a path inside the genome"),
        (b"a//b", "a//b: not a path inside the genome"),
        (b"a/./b", "a/./b: not a path inside the genome"),
        (b"", ": not a path inside the genome"),
        (b".git/config", ".git/config: git's own files are not kept"),
        (b"a/.GIT/hooks/x", "a/.GIT/hooks/x: git's own files are not kept"),
        (b"GIT~1/x", "GIT~1/x: git's own files are not kept"),
        (b".git. /x", ".git. /x: git's own files are not kept"),
        (".g\u200cit/x".encode(), ".g\\u200cit/x: git's own files are not kept"),
        (b"caf\xe9", "caf\\xe9: the name is not UTF-8"),
        (b"a\nb\x00", "a\\nb\\x00: the name holds a control character or a backslash"),
        (b"..\\up", "..\\up: the name holds a control character or a backslash"),
        (b"x" * 256, "x" * 256 + ": the name is too long"),
        (b"d/" * 32 + b"f", "d/" * 32 + "f: more than 32 folders deep"),
        (b"notes/Good.md", "notes/Good.md: the name clashes with notes/good.md"),
        (b"notes/good.md", "notes/good.md: the name clashes with notes/good.md"),
        (b"notes/good.md/x", "notes/good.md/x: the name clashes with notes/good.md"),
        (b"notes", "notes: the name clashes with notes/"),
        (b"NOTES/other", "NOTES/other: the name clashes with notes/"),
    ],
)
def test_a_bad_name_is_dropped_and_named_and_the_rest_is_kept(name, note):
    genome, dropped = admitted(b"notes/good.md", name, b"last")
    assert genome == {"notes/good.md": File(b"data"), "last": File(b"data")}
    assert dropped == (note,)


def test_ordinary_names_pass():
    names = [".gitignore", "a b/ü 日本.md", "-rf", "x..y", "workspace/.private/k", "digit~1"]
    genome, dropped = admitted(*(name.encode() for name in names))
    assert (list(genome), dropped) == (names, ())


def test_two_spellings_of_an_accent_clash():
    assert len(admitted("é".encode(), "e\u0301".encode()).genome) == 1


@pytest.mark.parametrize("kind", [stat.S_IFLNK, stat.S_IFCHR, stat.S_IFIFO, stat.S_IFDIR])
def test_only_regular_files_are_kept(kind):
    genome, dropped = admit(packed((b"odd", kind | 0o777), (b"ok", PLAIN | 0o4111)), 100, 10)
    assert (genome, dropped) == ({"ok": File(b"data", True)}, ("odd: not a regular file",))


def test_many_bad_names_make_a_short_list():
    dropped = admitted(*(b"junk/\xff%d" % n for n in range(900))).dropped
    assert (len(dropped), dropped[-1]) == (201, "junk: 700 more paths in here were left out")


def test_an_archive_past_its_limits_is_refused():
    data = packed((b"a", PLAIN), (b"b", PLAIN))
    assert len(admit(data, 8, 2).genome) == 2
    for limits in ((7, 2), (8, 1)):
        with pytest.raises(archive.BrokenArchive):
            admit(data, *limits)


def test_no_part_of_an_archive_and_no_damaged_one_passes_for_a_whole_one():
    data = packed((b"a", PLAIN), (b"b/c", PLAIN))
    cut = [data[:end] for end in range(len(data))]
    damaged = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(len(data))]
    for broken in (*cut, *damaged, data + b"x"):
        with pytest.raises(archive.BrokenArchive):
            admit(broken, 1000, 10)


PIECES = [b"a", b"A", b".", b"..", b"/", b".git", b"\xff", b"\0", "é".encode(), b" "]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=5).map(b"".join), max_size=8))
def test_what_is_admitted_can_be_checked_out_inside_its_folder(tmp_path_factory, names):
    root = tmp_path_factory.mktemp("genome")
    genome, dropped = admitted(*names)
    for path in genome:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch(exist_ok=False)
    assert {str(p.relative_to(root)) for p in root.rglob("*") if p.is_file()} == set(genome)
    assert not any(root.rglob(".git"))
    assert len(genome) + len(dropped) == len(names)
    assert all(note.isprintable() for note in dropped)
