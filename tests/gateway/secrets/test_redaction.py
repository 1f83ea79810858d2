import base64
import hashlib
import html
import json
import random
import string
import sysconfig
import uuid
from pathlib import Path
from urllib.parse import quote, quote_plus

import orjson
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from lamarck_gateway.secrets.redaction import Redactor

SECRET = "n0t/a+real secret&é?>~~~9f3"
TOKEN = "lmk_" + "0123456789abcdef" * 2 + "01234567"


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def pem(key):
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()[:-1]


KEYS = {
    "run token": TOKEN,
    "openai": "sk-" + noise(48),
    "openai project": "sk-proj-" + noise(40) + "_" + noise(60),
    "anthropic": "sk-ant-api03-" + noise(93) + "AA",
    "github": "ghp_" + noise(36),
    "github fine-grained": "github_pat_" + noise(22) + "_" + noise(59),
    "aws": "AKIA" + noise(16, string.ascii_uppercase),
    "google": "AIzaSy" + noise(33),
    "slack": "xoxb-" + noise(12, string.digits) + "-" + noise(24),
    "stripe": "sk_live_" + noise(24),
    "hugging face": "hf_" + noise(34, string.ascii_letters),
    "jwt": f"eyJ{noise(17)}.eyJ{noise(40)}.{noise(43)}",
    "ec": pem(ec.derive_private_key(12345, ec.SECP256R1())),
    "ed25519": pem(ed25519.Ed25519PrivateKey.from_private_bytes(bytes(range(32)))),
}


def streamed(redactor, chunks):
    stream = redactor.stream()
    return "".join(map(stream.feed, chunks)) + stream.flush()


@pytest.mark.parametrize("kind", KEYS)
def test_keys_are_known_by_shape_in_text_json_and_streams(kind):
    text, expected = f"key:\n{KEYS[kind]}\n(end)", "key:\n[REDACTED]\n(end)"
    redactor = Redactor([])
    assert redactor.contains(text.encode())
    assert redactor.redact(text) == expected
    assert json.loads(redactor.redact(json.dumps(text))) == expected
    assert streamed(redactor, text) == expected
    assert Redactor([], by_shape=False).redact(text) == text


@pytest.mark.parametrize(
    "spell",
    [
        str,
        quote,
        quote_plus,
        html.escape,
        lambda s: json.dumps(s)[1:-1],
        lambda s: json.dumps(json.dumps(s)[1:-1])[1:-1],
        lambda s: s.replace("/", "\\/"),
        lambda s: s.encode().hex(),
        lambda s: base64.b64encode(s.encode()).decode(),
        lambda s: base64.urlsafe_b64encode(s.encode()).decode(),
    ],
)
def test_a_known_secret_is_found_in_each_spelling(spell):
    text = f"<{spell(SECRET)}>"
    assert Redactor([SECRET]).redact(text) == "<[REDACTED]>"
    assert Redactor(["another secret"]).redact(text) == text


@pytest.mark.parametrize("before", ["", "a", "ab", "user:"])
def test_a_known_secret_is_found_inside_longer_base64(before):
    encoded = base64.b64encode(f"{before}{SECRET} and more".encode())
    assert b"[REDACTED]" in Redactor([SECRET]).redact_bytes(encoded)


def test_overlapping_secrets_leave_nothing_behind():
    assert Redactor(["abcdefgh12", "gh12345678"]).redact("<abcdefgh12345678>") == "<[REDACTED]>"


def test_the_dummy_keys_of_local_servers_are_not_secrets():
    assert Redactor(["", "x", "none", "ollama"]).redact("none of ollama") == "none of ollama"


@pytest.mark.parametrize(
    "text",
    [
        hashlib.sha256(b"").hexdigest(),
        str(uuid.UUID(int=2**127 + 12345)),
        "task-" + noise(48),
        "sk-learn-is-a-library-for-machine-learning-and-more",
        "ANTHROPIC_API_KEY=sk-ant-your-key-goes-here-please",
        "ghp_" + "x" * 36,
        "AKIAIOSFODNN7EXAMPLE",
        "hf_hub_download(repo_id) npm_config_registry",
        'if line == "-----BEGIN PRIVATE KEY-----": read_until("-----END PRIVATE KEY-----")',
        'password = os.environ["PASSWORD"]; Authorization: Bearer {{secret:GITHUB}}',
        "half a pair \ud83d, and a whole 😀",
    ],
    ids=ascii,
)
def test_ordinary_text_is_untouched(text):
    assert Redactor([SECRET]).redact(text) == text
    assert streamed(Redactor([SECRET]), text) == text


def test_the_standard_library_and_images_are_untouched():
    redactor = Redactor([SECRET])
    sources = [path.read_bytes() for path in Path(sysconfig.get_path("stdlib")).glob("*.py")]
    assert len(sources) > 100
    image = random.Random(0).randbytes(4_000_000)
    encoders = (bytes, base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes)
    for data in [*sources, *(encode(image) for encode in encoders)]:
        assert redactor.redact_bytes(data) is data


AWKWARD = ["nabcdefgh", "00e9abcdefgh", "de00abcdefgh", "abcdefgh\\", 'qrstuvwx"', "12345678"]
PIECES = [
    *AWKWARD,
    *KEYS.values(),
    *(SECRET, SECRET[:9], "abcdefgh", "qrstuvwx", "sk-", "s", "lmk_", "eyJ", "-----BEGIN "),
    *("\n", "\\", '"', " ", " ", "é", "😀", "%20", "\\u", "."),
]


def test_json_stays_valid():
    redactor, rng = Redactor([SECRET, *AWKWARD, '{"a": true, "b": 10}']), random.Random(1)
    for _ in range(3000):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 5)))
        document = {"text": text, "number": 123456789, "inner": {"a": True, "b": 10}}
        for serialised in (json.dumps(document).encode(), orjson.dumps(document)):
            redacted = orjson.loads(redactor.redact_bytes(serialised))
            assert not any(secret in redacted["text"] for secret in [SECRET, TOKEN, *AWKWARD])
            assert redacted["number"] != 123456789


@pytest.mark.parametrize("known", [[], [SECRET, *AWKWARD, KEYS["openai"]]], ids=["none", "some"])
def test_a_stream_gives_the_same_text_however_it_is_cut(known):
    redactor, rng = Redactor(known), random.Random(2)
    for _ in range(2000):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 6)))
        text = json.dumps(text) if rng.random() < 0.3 else text
        cuts = sorted(rng.choices(range(len(text) + 1), k=rng.randint(1, 30)))
        chunks = [text[a:b] for a, b in zip([0, *cuts], [*cuts, len(text)], strict=True)]
        chunks = text if rng.random() < 0.1 else chunks
        assert streamed(redactor, chunks) == redactor.redact(text), chunks


def test_two_secrets_that_share_an_escape():
    assert streamed(Redactor(AWKWARD), "abcdefgh\\u00e9abcdefgh.") == "[REDACTED][REDACTED]."


def test_a_stream_holds_back_only_what_may_be_a_secret():
    stream = Redactor([SECRET]).stream()
    assert stream.feed("Two words") == "Two words"
    assert stream.feed(" and n0t/a") == " and "
    assert stream.feed("t that.") == "n0t/at that."
    assert stream.feed(" sk-") == " "
    assert stream.flush() == "sk-"


@pytest.mark.timeout(60)
@pytest.mark.parametrize("unit", ["eyJ", "sk-", " sk-", "\\", "-----BEGIN ", "lmk_", "n0t/a+", "1"])
def test_input_made_of_near_matches_finishes(unit):
    redactor, text = Redactor([SECRET]), unit * (1_000_000 // len(unit))
    assert redactor.redact(text) == text
    assert streamed(redactor, (text[i : i + 50] for i in range(0, 200_000, 50))) == text[:200_000]
