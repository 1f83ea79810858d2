"""Brings a colony's database up to this version of Lamarck."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, column, inspect, select, table

from lamarck_ledger.errors import Conflict
from lamarck_ledger.guards import install_guards

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).with_name("migrations")


def known_revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision."""
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def migrate(conn: Connection) -> None:
    stored = None
    if inspect(conn).has_table("alembic_version"):
        stored = conn.scalar(select(column("version_num")).select_from(table("alembic_version")))
    known = known_revisions()
    if stored == known[-1]:
        return
    if stored is not None and stored not in known:
        raise Conflict(
            f"This colony was stored by a newer Lamarck (format {stored}; this one reads up to "
            f"{known[-1]}). Upgrade Lamarck to open it. Nothing was changed."
        )
    # Slow to import, and seldom needed.
    from alembic import command

    command.upgrade(alembic_config(conn), "head")
    # SQLite alters a table by copying it, which drops its triggers.
    install_guards(conn)


def alembic_config(conn: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config
