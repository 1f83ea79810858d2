"""The rules as pure functions. Nothing here resolves or dials."""

from ipaddress import ip_address

import pytest
from pydantic import ValidationError

from lamarck_gateway.egress.addresses import dialable, is_public
from lamarck_gateway.egress.host_requests import MAX_OPEN_PER_AGENT, ask_for_host
from lamarck_gateway.egress.refusal import Refused
from lamarck_gateway.egress.resolver import checked_addresses
from lamarck_gateway.egress.rules import EgressRules, Target, rule_for_request, rules_for_host
from lamarck_gateway.egress.settings import EgressSettings, Rule
from lamarck_gateway.secrets.hosts import canonical_host
from lamarck_gateway.secrets.redaction import Redactor
from lamarck_ledger import events, flags
from lamarck_ledger.errors import LamarckError

PUBLIC = "93.184.215.14"


def verdict(function, *args):
    try:
        function(*args)
    except Refused as refused:
        return refused.reason
    return "ok"


@pytest.mark.parametrize(
    ("allow", "host", "port", "expected"),
    [
        ([], "example.com", 443, "not_allowed"),
        (["Example.COM."], "EXAMPLE.com.", 443, "ok"),
        (["example.com"], "example.com", 80, "ok"),
        (["example.com"], "example.com", 53, "not_allowed"),
        (["example.com:8443"], "example.com", 443, "not_allowed"),
        (["example.com"], "www.example.com", 443, "not_allowed"),
        (["example.com"], "example.com.evil.test", 443, "not_allowed"),
        (["*.example.org"], "a.b.example.org", 443, "ok"),
        (["*.example.org"], "example.org", 443, "not_allowed"),
        (["*.example.org"], "badexample.org", 443, "not_allowed"),
        (["bücher.example"], "xn--bcher-kva.example", 443, "ok"),
        (["[2001:db8::1]:8443"], "2001:DB8:0::1", 8443, "ok"),
        (["*"], "anything.test", 443, "ok"),
        (["*"], "anything.test", 5353, "not_allowed"),
        (["api.openai.com"], "API.openai.com.", 443, "provider"),
        (["*"], "mine.openai.azure.com", 443, "provider"),
        (["*"], "bedrock-runtime.us-east-1.amazonaws.com", 443, "provider"),
        (["*"], "us-central1-aiplatform.googleapis.com", 443, "provider"),
        (["*"], "s3.us-east-1.amazonaws.com", 443, "ok"),
        (["*"], "huggingface.co", 443, "ok"),
        (["*"], "models.test", 443, "provider"),
        (["localhost:7000"], "localhost", 7000, "platform"),
    ],
)
def test_hosts(allow, host, port, expected):
    rules = EgressRules(
        EgressSettings(allow=allow), ["https://Models.test/v1"], [("localhost", 7000)]
    )
    assert verdict(rules_for_host, rules, None, Target(canonical_host(host), port)) == expected


@pytest.mark.parametrize(
    "host",
    [
        "",
        "2130706433",
        "0x7f.1",
        "127.1",
        "0177.0.0.1",
        "fe80::1%eth0",
        "a..b",
        "a b",
        "a/b",
        "a@b",
        "a\n",
    ],
)
def test_spellings_that_a_resolver_might_reinterpret_are_not_hosts(host):
    with pytest.raises(ValueError, match="not a host"):
        canonical_host(host)


@pytest.mark.parametrize(
    ("path", "allowed"),
    [
        ("/pkg", True),
        ("/pkg/@scope%2fname?next=/../", True),
        ("/pkg/a..b/v1...v2", True),
        ("/pkgs", False),
        ("/pkg%2fx", False),
        ("/pkg/../admin", False),
        ("/pkg/..", False),
        ("/pkg/%2E%2e%2fadmin", False),
        ("/pkg/%252e%252e/admin", False),
        ("/pkg/..;/admin", False),
        ("/pkg/..\\admin", False),
        ("/pkg/%c0%ae%c0%ae/admin", False),
    ],
)
def test_paths(path, allowed):
    rule = Rule(host="a.test", paths=["/pkg"])
    assert (
        verdict(rule_for_request, [rule], Target("a.test", 443), "GET", path, []) == "ok"
    ) == allowed


def test_an_empty_list_of_methods_or_paths_allows_none():
    for rule in (Rule(host="a.test", methods=[]), Rule(host="a.test", paths=[])):
        assert verdict(rule_for_request, [rule], Target("a.test", 443), "GET", "/", []) != "ok"


NOT_PUBLIC = """0.0.0.0 127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1
    169.254.169.254 168.63.129.16
    198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fec0::1 fd00::1 ff0e::1 ::ffff:127.0.0.1
    ::127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1:: 2001::1"""


def test_which_addresses_are_public():
    assert [each for each in NOT_PUBLIC.split() if is_public(ip_address(each))] == []
    assert all(
        is_public(ip_address(each)) for each in (PUBLIC, "2606:2800::1", f"64:ff9b::{PUBLIC}")
    )


@pytest.mark.parametrize(
    ("found", "private", "expected"),
    [
        (["2606:2800::1", "10.0.0.1", PUBLIC], [], [PUBLIC, "2606:2800::1"]),
        (["10.0.0.1"], [], []),
        (["10.0.0.1"], ["db.test"], ["10.0.0.1"]),
        (["10.0.0.1"], ["db.test:8443"], []),
        (["10.0.0.1", "10.0.0.2"], ["10.0.0.2"], ["10.0.0.2"]),
        (["169.254.169.254", "::ffff:169.254.169.254", "fd00:ec2::254"], ["db.test", "*"], []),
        (["169.254.0.7"], ["169.254.0.7"], ["169.254.0.7"]),
        (["93.184.215.99"], [], []),
    ],
)
def test_which_addresses_are_dialled(found, private, expected):
    arguments = (
        Target("db.test", 443),
        list(map(ip_address, found)),
        private,
        [ip_address("93.184.215.99")],
    )
    if expected:
        assert list(map(str, dialable(*arguments))) == expected
    else:
        assert verdict(dialable, *arguments) == "private"


@pytest.mark.parametrize(
    ("host", "port", "model_url", "allowed"),
    [
        ("alias.test", 8000, "http://models.test:8000", False),
        ("alias.test", 8001, "http://models.test:8000", True),
        ("alias.test", 443, "https://models.test", True),
        ("alias.test", 443, f"https://{PUBLIC}", False),
        (PUBLIC, 443, "https://models.test", False),
    ],
)
async def test_a_public_model_server_under_another_name(host, port, model_url, allowed):
    async def fake_resolver(_):
        return [PUBLIC]

    check = checked_addresses(
        Target(host, port), EgressRules(EgressSettings(), [model_url], []), fake_resolver
    )
    if allowed:
        assert await check == [PUBLIC]
    else:
        with pytest.raises(Refused, match="serves models"):
            await check


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("https://example.com", "without a scheme or a path"),
        ("example.com/api", "without a scheme or a path"),
        ("example.com:70000", "is not a host"),
        ("ex*.com", "is not a host"),
        ("", "is not a host"),
        ({"host": "a.test", "paths": ["api"]}, "such as /simple/"),
        ({"host": "a.test", "method": "GET"}, "Extra inputs"),
    ],
)
def test_a_bad_entry_gets_one_message(entry, message):
    with pytest.raises(ValidationError, match=message) as caught:
        EgressSettings(allow=[entry])
    assert caught.value.error_count() == 1


def test_asking_for_a_host_reaches_the_inbox_within_bounds(db):
    def ask(host, agent="ada"):
        return db.write_sync(
            ask_for_host, agent, host, "my key is hunter2hunter2", Redactor(["hunter2hunter2"])
        )

    assert ask("Wanted.test") == ask("wanted.test")
    (flag,) = db.read_sync(flags.list_flags)
    assert flag.text == "wanted.test\nmy key is [REDACTED]"
    assert "wanted.test" not in repr([event.facts for event in db.read_sync(events.after, 0)])
    for host, message in (("https://x/", "not a host"), ("api.openai.com", "serves models")):
        with pytest.raises(LamarckError, match=message):
            ask(host)
    for number in range(MAX_OPEN_PER_AGENT - 1):
        ask(f"host{number}.test")
    with pytest.raises(LamarckError, match="still waiting"):
        ask("more.test")
    assert ask("more.test", agent="bob")
