"""The figures that an agent is shown when it wakes."""

from sqlalchemy import Connection

from lamarck.settings.live import Revision
from lamarck_ledger.dollars import to_text
from lamarck_ledger.money.accounts import standing, wallet


def scoreboard(conn: Connection, name: str, revision: Revision) -> dict[str, object]:
    return {"balance": to_text(standing(conn, wallet(name)).balance)}
