import io
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck_boot import archive, folders
from lamarck_boot.dropped import Dropped
from lamarck_boot.tree import File

PATHS = st.from_regex(r"([abé]/){0,3}[xyz ]{1,3}", fullmatch=True)
SIZES = st.sampled_from([0, 1, archive.CHUNK_BYTES, archive.CHUNK_BYTES + 1])
FILES = st.builds(File, SIZES.map(lambda size: b"x" * size), st.booleans())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.dictionaries(PATHS, FILES, max_size=8))
def test_a_tree_survives_the_round_trip(tmp_path_factory, tree):
    root = os.fsencode(tmp_path_factory.mktemp("genome"))
    known = folders.restore(root, archive.unpack(io.BytesIO(archive.pack_tree(tree)).read))
    rules = folders.Rules(100, 1 << 30, 1 << 30, plain=True)
    listing = folders.survey(root, rules, Dropped(), known, repair=False)
    data = b"".join(archive.pack(folders.records(root, listing)))
    assert tree == {
        record.name.decode(): File(b"".join(record.chunks), bool(record.mode & 0o100))
        for record in archive.unpack(io.BytesIO(data).read)
    }
