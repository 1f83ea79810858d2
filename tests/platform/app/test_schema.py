import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

import lamarck.app.server  # noqa: F401  (declares every table)
from lamarck.app.schema import migrate
from lamarck_ledger import events
from lamarck_ledger.db import Database, metadata
from lamarck_ledger.errors import Conflict, StorageError


@pytest.fixture
def migrated(database_url, tmp_path):
    db = Database(database_url, tmp_path / "keys")
    db.write_sync(migrate)
    yield db
    db.close()


def test_the_migrations_build_exactly_the_declared_tables(migrated):
    assert (
        migrated.read_sync(
            lambda conn: compare_metadata(MigrationContext.configure(conn), metadata)
        )
        == []
    )


def test_a_migrated_database_refuses_to_rewrite_history(migrated):
    migrated.write_sync(events.record, "thing.happened", actor="owner")
    with pytest.raises((DBAPIError, StorageError), match="append-only"):
        migrated.write_sync(lambda conn: conn.execute(text("DELETE FROM events")))


def test_a_colony_from_a_newer_version_is_left_alone(migrated):
    migrated.write_sync(
        lambda conn: conn.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    )
    with pytest.raises(Conflict, match="newer Lamarck"):
        migrated.write_sync(migrate)
