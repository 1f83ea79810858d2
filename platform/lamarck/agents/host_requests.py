"""An agent asks for a host. Only the owner can allow it (promise P11)."""

import re

from sqlalchemy import Connection

from lamarck_ledger import flags
from lamarck_ledger.errors import Conflict, LamarckError

KIND = "host_request"
MAX_OPEN_PER_AGENT = 10
_HOST = re.compile(r"[a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?")


def ask(conn: Connection, agent: str, host: str, reason: str) -> None:
    host = host.strip().lower()
    if not _HOST.fullmatch(host):
        raise LamarckError("Name one host, such as example.com or example.com:8443.")
    key = f"{KIND}:{agent}:{host}"
    waiting = [flag.key for flag in flags.list_flags(conn, kinds=[KIND], agent=agent)]
    if key not in waiting and len(waiting) >= MAX_OPEN_PER_AGENT:
        raise Conflict(f"{MAX_OPEN_PER_AGENT} of your requests already wait for the owner.")
    summary = f"{agent} asks to reach {host}. Add it to egress.allow to agree."
    flags.raise_flag(conn, KIND, summary, agent=agent, key=key, facts={"host": host}, text=reason)
