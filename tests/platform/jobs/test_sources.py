import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.jobs import sources
from lamarck.jobs.records import Split
from lamarck.jobs.rows import UnreadableFile
from lamarck.jobs.sources import Columns, read_jobs

EXPECTED = [("Price, in €?", "1.50"), ('Say "it"\nnow', "007")]
CSV = 'prompt,answer\n"Price, in €?",1.50\n"Say ""it""\nnow",007\n'
FIRST = '{"prompt": "Price, in €?", "answer": 1.50}'
SECOND = '{"prompt": "Say \\"it\\"\\nnow", "answer": "007"}'
SAVED_AS = {
    "plain.csv": CSV.encode(),
    "excel.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "titled.csv": f"My jobs,,\n\n{CSV},,\nprompt,answer\n".encode(),
    "capitals.csv": CSV.replace("prompt,answer", " Prompt , ANSWER,,").encode(),
    "semicolons.csv": 'sep=;\nprompt;answer\nPrice, in €?;1.50\n"Say ""it""\nnow";007'.encode(),
    "tabs.txt": '\tanswer\tprompt\n0\t1.50\tPrice, in €?\n1\t007\t"Say ""it""\nnow"'.encode(),
    "lines.jsonl": f"{FIRST}\r\n\r\n{SECOND}".encode("utf-8-sig"),
    "lines.json": f"{FIRST}\n{SECOND}\n".encode(),
    "array.json": f"[\n  {FIRST},\n  {SECOND}\n]\n".encode(),
    "indented.jsonl": f"{{\n{FIRST[1:]}\n{{\n{SECOND[1:]}\n".encode(),
    "no-suffix": f"[{FIRST},{SECOND}]".encode(),
}


def pairs(imported):
    return [(job.prompt, job.answer) for job in imported.jobs]


@pytest.mark.parametrize("name", SAVED_AS)
def test_however_it_was_saved_the_jobs_are_the_same(name):
    imported = read_jobs(SAVED_AS[name], name)
    assert (pairs(imported), imported.rejected) == (EXPECTED, [])


def test_json_values_stay_as_written():
    written = ["1.50", "1e3", "-0", "0", "true", "false", "9" * 5000]
    data = "\n".join(f'{{"prompt": "p\u2028q", "answer": {value}}}' for value in written)
    assert [job.answer for job in read_jobs(data.encode(), "a.jsonl").jobs] == written


def test_columns_an_encoding_and_a_split_can_be_named():
    data = "Key,Frage,Lösung,Set\nk1,Größe?,3,Sealed\nk2,Höhe?,4,\n".encode("cp1252")
    columns = Columns(prompt="frage", answer="Lösung", id="key", split="set")
    jobs = read_jobs(data, "a.csv", columns, encoding="cp1252").jobs
    assert [(job.id, job.prompt, job.split) for job in jobs] == [
        ("k1", "Größe?", Split.SEALED),
        ("k2", "Höhe?", None),
    ]
    forced = read_jobs(data, "a.csv", columns, encoding="cp1252", split=Split.GATE).jobs
    assert {job.split for job in forced} == {Split.GATE}


@pytest.mark.parametrize(
    ("name", "text", "line", "reason"),
    [
        ("a.csv", 'prompt,answer\n"two\nlines",1\nBig?,1,000', 4, "3 cells but the header has 2"),
        ("a.csv", "prompt,answer\nok,1\nlonely", 3, "no answer"),
        ("a.csv", "prompt,answer,split\nok,1\np,1,test", 3, "'test', not work"),
        ("a.jsonl", f"{FIRST}\n\n{{oops", 3, "not valid JSON"),
        ("a.jsonl", f"{FIRST}\n" + "[" * 500_000, 2, "nested too deeply"),
        ("a.jsonl", f'{FIRST}\n{{"prompt": "p", "answer": NaN}}', 2, "no answer"),
        ("a.jsonl", f'{FIRST}\n{{"prompt": "p", "answer": [1]}}', 2, "list or an object"),
        ("a.jsonl", f'{FIRST}\n{{"prompt": "p", "answer": 1, "answer": 2}}', 2, "more than one"),
        ("a.json", f"[\n{FIRST},\n\n7]", 4, "not an object"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_row_is_named_and_the_rest_are_read(name, text, line, reason):
    imported = read_jobs(text.encode(), name)
    assert len(imported.jobs) == 1
    assert [(each.line, reason in each.reason) for each in imported.rejected] == [(line, True)]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"", "no jobs"),
        ("a.csv", b"question;answer\nq;1", "'question', 'answer'.*--prompt-column"),
        ("a.jsonl", b'{"prompt": "p", "target": 1}', "'target'.*--answer-column"),
        ("a.csv", b"prompt,answer\ncaf\xe9,1", "line 2 .*--encoding"),
        ("a.csv", b'prompt,answer\n"open,1\nnext,2', "line 2 is not valid CSV"),
        ("a.json", b'[{"prompt": "p", "answer": 1},', "cut short"),
        ("a.json", b'[\n{"prompt": p}]', "line 2 is not valid JSON"),
        ("a.xlsx", b"PK", "Save it as CSV"),
    ],
)
def test_a_bad_file_is_one_message(name, data, message):
    with pytest.raises(UnreadableFile, match=f"^Cannot read {name}: .*{message}"):
        read_jobs(data, name)


@pytest.mark.parametrize(("limit", "size"), [("MAX_ROWS", 2), ("MAX_FILE_BYTES", len(CSV) + 2)])
def test_a_file_past_a_limit_is_refused(monkeypatch, limit, size):
    monkeypatch.setattr(sources, limit, size)
    assert pairs(read_jobs(CSV.encode(), "a.csv")) == EXPECTED
    with pytest.raises(UnreadableFile, match="in parts"):
        read_jobs(f"{CSV}p,1".encode(), "a.csv")


cell = st.text("a1 ,;|\t\n\"'\\{[é\u2028", min_size=1).map(str.strip).filter(bool)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_what_a_writer_wrote_is_read_back(rows, delimiter):
    table = io.StringIO()
    csv.writer(table, delimiter=delimiter).writerows([("prompt", "answer"), *rows])
    assert pairs(read_jobs(table.getvalue().encode(), "a.csv")) == rows
    lines = (json.dumps({"prompt": p, "answer": a}, ensure_ascii=False) for p, a in rows)
    assert pairs(read_jobs("\n".join(lines).encode(), "a.jsonl")) == rows


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.sampled_from(sorted(SAVED_AS)), st.integers(0, 90), st.binary(max_size=3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(name, at, junk):
    data = SAVED_AS[name]
    with suppress(UnreadableFile):
        imported = read_jobs(data[:at] + junk + data[at + 1 :], name)
        assert imported.jobs or imported.rejected
