"""Keeps the final report's cost in escrow, where no seed, bounty or model call can take it."""

from sqlalchemy import Connection, select

from lamarck.search.tables import reserves
from lamarck_ledger.money.accounts import ESCROW, TREASURY, available
from lamarck_ledger.money.journal import Kind
from lamarck_ledger.money.transfers import transfer

_MEMO = "the final report"


def set_aside(conn: Connection, wanted: int) -> int:
    """Returns how much the treasury could spare."""
    release(conn)
    amount = min(wanted, available(conn, TREASURY))
    if amount <= 0:
        return 0
    row = reserves.insert().values(amount=amount, held=True).returning(reserves.c.id)
    key = f"reserve:{conn.execute(row).scalar_one()}"
    transfer(
        conn, key=key, kind=Kind.ESCROW, source=TREASURY, target=ESCROW, amount=amount, memo=_MEMO
    )
    return amount


def release(conn: Connection) -> None:
    for number, amount, _ in conn.execute(select(reserves).filter_by(held=True)).all():
        conn.execute(reserves.update().filter_by(id=number).values(held=False))
        transfer(
            conn,
            key=f"reserve-release:{number}",
            kind=Kind.RELEASE,
            source=ESCROW,
            target=TREASURY,
            amount=amount,
            memo=_MEMO,
        )
