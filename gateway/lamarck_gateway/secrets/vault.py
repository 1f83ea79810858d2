"""The owner's secrets: encrypted in the database, under a key that is kept outside it."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from lamarck_gateway.secrets.hosts import HostPattern
from lamarck_gateway.secrets.keyfile import create_once
from lamarck_gateway.secrets.spellings import MIN_SECRET_CHARS
from lamarck_ledger import events
from lamarck_ledger.db import metadata, now
from lamarck_ledger.errors import LamarckError, NotFound

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}")
MAX_SECRET_CHARS = 8192

_NONCE_BYTES = 12

secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("hosts", sa.JSON, nullable=False),
    sa.Column("agents", sa.JSON(none_as_null=True)),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("set_at", sa.Double, nullable=False),
)


class VaultError(LamarckError):
    pass


@dataclass(frozen=True, slots=True)
class Binding:
    """Where a secret may go, and for whom. `agents` of None means every agent."""

    name: str
    hosts: tuple[str, ...]
    agents: tuple[str, ...] | None
    set_at: float

    def goes_to(self, host: str, port: int) -> bool:
        # A certificate vouches for a name on all of its ports.
        patterns = map(HostPattern.parse, self.hosts)
        return any(each.names(host) and each.port in (None, port) for each in patterns)

    def serves(self, agent: str | None) -> bool:
        return agent is not None and (self.agents is None or agent in self.agents)


@dataclass(frozen=True, slots=True)
class Secret:
    binding: Binding
    value: str = field(repr=False)


class Vault:
    def __init__(self, key_path: Path) -> None:
        self._key_path = key_path

    def put(
        self,
        conn: sa.Connection,
        name: str,
        value: str,
        hosts: Iterable[str],
        agents: Iterable[str] | None = None,
    ) -> Binding:
        """Store or replace a secret. With no agents named, every agent may use it."""
        if not NAME.fullmatch(name):
            raise VaultError(
                "A secret's name starts with a letter and has up to 64 letters, digits, "
                "dots, dashes and underscores, such as GITHUB_TOKEN."
            )
        value = _checked_value(value)
        binding = Binding(name, _checked_hosts(hosts), tuple(agents or ()) or None, now(conn))
        # A secret that is sealed under a lost key must not be joined by one under a new key.
        if other := conn.execute(sa.select(secrets).where(secrets.c.name != name)).first():
            self._open(other)
        elif not self._key_path.exists():
            create_once(self._key_path, AESGCM.generate_key(256))
        self._store(conn, Secret(binding, value))
        facts = {"name": name, "hosts": binding.hosts, "agents": binding.agents}
        events.record(conn, "secret.set", actor="owner", facts=facts)
        return binding

    def remove(self, conn: sa.Connection, name: str) -> None:
        named = secrets.c.name == name
        if not NAME.fullmatch(name) or not conn.execute(secrets.delete().where(named)).rowcount:
            raise NotFound(f"There is no secret named {name[:64]!r}.")
        events.record(conn, "secret.removed", actor="owner", facts={"name": name})

    def listing(self, conn: sa.Connection) -> list[Binding]:
        return [_binding(row) for row in _rows(conn)]

    def values(self, conn: sa.Connection) -> list[str]:
        """Every value, for the redactor."""
        return [self._open(row).value for row in _rows(conn)]

    def bound_to(self, conn: sa.Connection, host: str, port: int) -> list[Secret]:
        return [self._open(row) for row in _rows(conn) if _binding(row).goes_to(host, port)]

    def revoke_agent(self, conn: sa.Connection, agent: str) -> list[str]:
        """Strike the agent from the secrets that name it, and return their names.

        A secret that is left without agents serves nobody. It stays, so it is still redacted.
        """
        held = [self._open(row) for row in _rows(conn) if agent in (row.agents or ())]
        for secret in held:
            others = tuple(each for each in secret.binding.agents or () if each != agent)
            self._store(conn, Secret(replace(secret.binding, agents=others), secret.value))
            facts = {"name": secret.binding.name}
            events.record(conn, "secret.revoked", actor="platform", agent=agent, facts=facts)
        return [secret.binding.name for secret in held]

    def _store(self, conn: sa.Connection, secret: Secret) -> None:
        binding, nonce = secret.binding, os.urandom(_NONCE_BYTES)
        sealed = nonce + self._cipher().encrypt(nonce, secret.value.encode(), _terms(binding))
        row = {name: getattr(binding, name) for name in Binding.__slots__}
        conn.execute(secrets.delete().where(secrets.c.name == binding.name))
        conn.execute(secrets.insert(), row | {"sealed": sealed})

    def _open(self, row: sa.Row[Any]) -> Secret:
        binding = _binding(row)
        nonce, sealed = row.sealed[:_NONCE_BYTES], row.sealed[_NONCE_BYTES:]
        try:
            return Secret(binding, self._cipher().decrypt(nonce, sealed, _terms(binding)).decode())
        except (InvalidTag, ValueError):
            raise VaultError(
                f"The secret {row.name} was changed in the database, or {self._key_path} is not "
                "the key that sealed it. Restore both from one backup, or remove the secret."
            ) from None

    def _cipher(self) -> AESGCM:
        try:
            return AESGCM(self._key_path.read_bytes())
        except (OSError, ValueError) as error:
            raise VaultError(
                f"The vault's key {self._key_path} is missing or damaged. Restore it from a "
                "backup, or remove it and every secret and set them again."
            ) from error


def _rows(conn: sa.Connection) -> Iterable[sa.Row[Any]]:
    return conn.execute(sa.select(secrets).order_by(secrets.c.name)).all()


def _binding(row: sa.Row[Any]) -> Binding:
    agents = None if row.agents is None else tuple(row.agents)
    return Binding(row.name, tuple(row.hosts), agents, row.set_at)


def _terms(binding: Binding) -> bytes:
    """Sealed with the value, so that editing the database cannot send it somewhere else."""
    return json.dumps([binding.name, binding.hosts, binding.agents]).encode()


def _checked_value(value: str) -> str:
    value = value.removeprefix("\ufeff").strip()
    if not MIN_SECRET_CHARS <= len(value) <= MAX_SECRET_CHARS:
        raise VaultError(
            f"A secret has {MIN_SECRET_CHARS} to {MAX_SECRET_CHARS:,} characters, and this has "
            f"{len(value):,}. A shorter one cannot be told from ordinary text."
        )
    if not value.isprintable():
        raise VaultError("A secret goes into an HTTP header, so it must be one line of UTF-8 text.")
    return value


def _checked_hosts(hosts: Iterable[str]) -> tuple[str, ...]:
    try:
        patterns = [HostPattern.parse(host) for host in hosts]
    except ValueError as error:
        raise VaultError(str(error)) from None
    if not patterns or any(each.host[0] == "*" and each.host.count(".") < 2 for each in patterns):
        raise VaultError("Name the hosts that may receive this secret, such as api.github.com.")
    return tuple(dict.fromkeys(map(str, patterns)))
