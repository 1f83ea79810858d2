import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lamarck.genomes import template
from lamarck.population.births.inheritance import inherited
from lamarck.population.births.scrubbing import scrub_code, scrub_prose
from lamarck_boot.tree import File
from lamarck_gateway.secrets.redaction import Redactor


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("Write to jo.b+x@mail.acme.co.uk.", "Write to [email]."),
        ("<josé@acme.com>: a client", "<[email]>: a client"),
        ("Ring +44 20 7946 0958 first", "Ring [phone] first"),
        ("Ring +1 (415) 555-0132.", "Ring [phone]."),
        ("- (415) 555-0132, or 415-555-0133", "- [phone], or [phone]"),
        ("Her phone number is 4155550132.", "Her phone number is [removed]."),
        ("DOB: 1980-02-03", "DOB: [removed]"),
        ("Paid with 4111 1111 1111 1111 today", "Paid with [card] today"),
        ("IBAN GB82 WEST 1234 5698 7654 32 is his", "IBAN [account] is his"),
        ("It is 078-05-1120.", "It is [removed]."),
        ("She lives at 221B Baker Street.", "She lives at [address]."),
        ("```\njo@acme.com\n```", "```\nsomeone@example.invalid\n```"),
        ("```\nleft open: 415-555-0132", "```\nleft open: [phone]"),
        (r'{"to": "a\njos\u00e9@acme.com", "n": 1}', r'{"to": "a\n[email]", "n": 1}'),
        ("Use `jo@acme.com` here", "Use `someone@example.invalid` here"),
        (
            "```\nsend('jo@acme.com')\n```\njo@acme.com",
            "```\nsend('someone@example.invalid')\n```\n[email]",
        ),
    ],
)
def test_personal_data_is_scrubbed(text, scrubbed):
    assert scrub_prose(text) == scrubbed


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111111 is the product, and 4155550132 the sum",
        "900-250-1000 = -350",
        "Calculate 2 * 900-250-1000",
        "Calculate 12 +345 -678 -9012 +34",
        "4111 1111 1111 1112 fails the checksum",
        "The sequence 1000 4111 1111 1111 1111 2000",
        "2027-01-03 10:15:00 +0100, version 1.234.567.8901, 10.0.0.1, $1,234,567.89",
        "550e8400-e29b-41d4-a716-446655440000 and ISBN 978-3-16-148410-0",
        "git@github.com:a/b.git, pkg@1.2.3, @decorator, icon@2x.png, me@example.com",
        "scp file deploy@build.acme.com:/srv",
        "```python\ny = x@self.net\nprint(900-250-1000)\n```",
        "Run `print(900-250-1000)` or `y = x@w.data`",
        "`'%s@acme.com' % user`, `$user@acme.com`, ssh root@acme.com, https://me@acme.com/x",
        "The mobile score is 12.",
    ],
)
def test_numbers_and_code_are_left_alone(text):
    assert scrub_prose(text) == text


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.integers(0, 10**17),
    st.lists(st.tuples(st.sampled_from("+-*/"), st.integers(0, 10**5)), max_size=6),
    st.sampled_from(["", " "]),
)
def test_a_worked_sum_is_never_changed(first, terms, gap):
    text = gap.join([str(first), *(f"{sign}{gap}{number}" for sign, number in terms)]) + " = 7"
    assert scrub_prose(text) == text


def test_scrubbed_code_still_runs():
    scope = {}
    exec(scrub_code("to = 'jo@acme.com'  # or al@acme.com\nn = 900-250-1000\n"), scope)
    assert (scope["to"], scope["n"]) == ("someone@example.invalid", -350)


@pytest.mark.timeout(120)
@pytest.mark.parametrize("unit", ["a", "a@", "a@a.", "1 ", "+1 ", "`", "AB12", "tel ", "1 Aa "])
def test_a_long_hostile_line_is_scrubbed_in_passing(unit):
    assert scrub_prose(unit * 50_000 + " jo@acme.com").endswith("[email]")


def test_the_template_is_inherited_unchanged():
    genome = template.founder_genome({})
    assert inherited(genome, Redactor([])) == genome


def test_caches_logs_and_logins_stay_behind_and_projects_pass():
    behind = [
        "workspace/.cache/pip/x.py",
        "workspace/app/node_modules/left/index.js",
        "workspace/app/.venv/bin/tool.py",
        "workspace/cache/page.json",
        "workspace/logs/today.txt",
        "run.log",
        "workspace/app/.env",
        "workspace/accounts.json",
        "workspace/accounts/shop.txt",
        ".ssh/id_ed25519",
    ]
    passed = [
        "workspace/app/main.py",
        "workspace/app/accounts/models.py",
        "workspace/app/.env.example",
        "workspace/blog.md",
        "harness/cache/table.json",
        "harness/examples.json",
        "bootstrap/requirements.txt",
    ]
    genome = {path: File(b'"jo@acme.com"') for path in behind + passed}
    assert inherited(genome, Redactor([])) == {path: genome[path] for path in passed}


def test_a_stray_byte_does_not_shield_a_file_and_a_new_secret_is_redacted():
    genome = {
        "MEMORY.md": File(b"\xff jo@acme.com\r\n"),
        "skills/a/run.sh": File(b"mail 'jo@acme.com'", executable=True),
        "workspace/notes": File(b"learnt-later-secret"),
    }
    child = inherited(genome, Redactor(["learnt-later-secret"]))
    assert child["MEMORY.md"].data == b"\xff [email]\r\n"
    assert child["skills/a/run.sh"] == File(b"mail 'someone@example.invalid'", executable=True)
    assert b"learnt-later" not in child["workspace/notes"].data
