"""How much the treasury may spend on trials now."""

from typing import NamedTuple

from sqlalchemy import Connection

from lamarck_ledger.budget import caps_on
from lamarck_ledger.money.accounts import TREASURY, available
from lamarck_ledger.money.transfers import how_to_fund


class Funds(NamedTuple):
    left: int
    command: str  # What raises the limit that binds.


def spendable(conn: Connection) -> Funds:
    treasury = Funds(available(conn, TREASURY), how_to_fund(TREASURY))
    return min([treasury, *(Funds(cap.left, cap.command) for cap in caps_on(conn))])
