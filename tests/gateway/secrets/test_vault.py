import pytest

from lamarck_gateway.secrets.vault import Vault, VaultError, secrets
from lamarck_ledger import events
from lamarck_ledger.errors import NotFound

VALUE = "correct horse battery"


@pytest.fixture
def vault(tmp_path):
    return Vault(tmp_path / "state" / "vault.key")


def test_a_value_is_kept_but_never_written_in_the_clear(db, vault, tmp_path):
    db.write_sync(vault.put, "API", "an older value", ["old.test"])
    db.write_sync(vault.put, "API", VALUE, ["API.example.com", "localhost:8443"])
    assert db.read_sync(Vault(tmp_path / "state" / "vault.key").values) == [VALUE]
    (binding,) = db.read_sync(vault.listing)
    assert binding.hosts == ("api.example.com", "localhost:8443")
    assert not any(VALUE.encode() in file.read_bytes() for file in tmp_path.glob("colony.db*"))
    assert VALUE not in repr(db.read_sync(vault.bound_to, "localhost", 8443))
    assert (tmp_path / "state" / "vault.key").stat().st_mode & 0o777 == 0o600

    db.write_sync(vault.remove, "API")
    assert db.read_sync(vault.values) == []
    assert [e.kind for e in db.read_sync(events.after, 0)] == [
        *["secret.set"] * 2,
        "secret.removed",
    ]
    with pytest.raises(NotFound):
        db.write_sync(vault.remove, "API")


@pytest.mark.parametrize("saved", [VALUE + "\n", VALUE + "\r\n", "\ufeff" + VALUE, f"  {VALUE} "])
def test_a_value_as_files_and_pipes_deliver_it(db, vault, saved):
    db.write_sync(vault.put, "API", saved, ["a.test"])
    assert db.read_sync(vault.values) == [VALUE]


@pytest.mark.parametrize(
    ("name", "value", "hosts", "message"),
    [
        ("two words", VALUE, ["a.test"], "name starts with"),
        ("API", "short", ["a.test"], "8 to 8,192 characters"),
        ("API", "x" * 8193, ["a.test"], "8 to 8,192 characters"),
        ("API", "first line\r\nHost: other", ["a.test"], "one line"),
        ("API", "undecodable \udcff", ["a.test"], "UTF-8"),
        ("API", VALUE, [], "Name the hosts"),
        ("API", VALUE, ["*"], "Name the hosts"),
        ("API", VALUE, ["*.com"], "Name the hosts"),
        ("API", VALUE, ["https://a.test"], "without a scheme"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_bad_input_is_refused_without_quoting_the_value(db, vault, name, value, hosts, message):
    with pytest.raises(VaultError, match=message) as caught:
        db.write_sync(vault.put, name, value, hosts)
    assert f"'{value}" not in str(caught.value)
    assert db.read_sync(vault.listing) == []


def test_bindings(db, vault):
    binding = db.write_sync(vault.put, "API", VALUE, ["a.test", "*.b.test:8443"])
    assert binding.goes_to("a.test", 443) and binding.goes_to("a.test", 8443)
    assert binding.goes_to("x.b.test", 8443) and not binding.goes_to("x.b.test", 443)
    assert not binding.goes_to("x.a.test", 443)
    assert binding.serves("anyone") and not binding.serves(None)


def test_revoking_the_last_agent_leaves_nobody_rather_than_everybody(db, vault):
    db.write_sync(vault.put, "API", VALUE, ["a.test"], ["ada", "bob"])
    assert db.write_sync(vault.revoke_agent, "ada") == ["API"]
    assert db.read_sync(vault.listing)[0].agents == ("bob",)
    db.write_sync(vault.revoke_agent, "bob")
    assert not db.read_sync(vault.listing)[0].serves("carol")
    assert db.read_sync(vault.values) == [VALUE]


@pytest.mark.parametrize("edit", [{"hosts": ["evil.test"]}, {"agents": None}, {"sealed": b""}])
def test_editing_the_database_cannot_rebind_a_secret(db, vault, edit):
    db.write_sync(vault.put, "API", VALUE, ["a.test"], ["ada"])
    db.write_sync(lambda conn: conn.execute(secrets.update().values(edit)))
    with pytest.raises(VaultError, match="changed in the database"):
        db.read_sync(vault.values)


def test_a_lost_key_is_reported_and_not_silently_replaced(db, vault, tmp_path):
    db.write_sync(vault.put, "API", VALUE, ["a.test"])
    (tmp_path / "state" / "vault.key").unlink()
    with pytest.raises(VaultError, match="missing or damaged"):
        db.write_sync(vault.put, "OTHER", VALUE, ["a.test"])
    db.write_sync(vault.remove, "API")
    db.write_sync(vault.put, "OTHER", VALUE, ["a.test"])
    assert db.read_sync(vault.values) == [VALUE]
