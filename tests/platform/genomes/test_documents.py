import pytest

from lamarck.genomes.documents import MAX_BYTES, BadDocument, manifest_of
from lamarck_boot.tree import File


def manifest(data):
    return manifest_of({"harness.yaml": File(data)})


@pytest.mark.parametrize("data", [b"", b"# nothing yet", b"knobs:\n", b"\xef\xbb\xbfother: 1\r\n"])
def test_a_manifest_that_says_nothing_gets_the_defaults(data):
    assert manifest(data) == manifest_of({})
    assert manifest(data).entrypoint == "python3 harness/main.py"


def test_an_entrypoint_may_be_a_list_of_words():
    assert manifest(b"entrypoint: [python3, my agent.py]").entrypoint == "python3 'my agent.py'"


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"a: &a [1, 1]\nb: [*a, *a]", "aliases"),
        (b"a: " + b"[" * 200 + b"]" * 200, "depth"),
        (b"#" * (MAX_BYTES + 1), "larger"),
        (b"a: !!python/object/apply:os.getcwd []", "constructor"),
        (b"knobs: {t: .nan}", "float"),
        (b'knobs: {t: "\\ud800"}', "surrogate"),
        (b"\xff\xfe", "utf-8"),
        (b"- a list", "mapping"),
        (b"entrypoint: 3", "entrypoint"),
        (b'entrypoint: "a\\0b"', "entrypoint"),
        (b"knobs: 3", "knobs"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hostile_manifest_is_refused_with_its_cause(data, why):
    with pytest.raises(BadDocument, match=why):
        manifest(data)
