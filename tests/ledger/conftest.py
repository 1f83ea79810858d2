"""Every test here that uses a database runs on SQLite and on PostgreSQL."""

from tests.support.postgres import database_url, postgres

__all__ = ["database_url", "postgres"]
