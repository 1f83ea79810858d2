"""Triggers by which the database itself refuses to change history."""

from sqlalchemy import Connection

# Each table, and how a new row could collide with an old one.
_APPEND_ONLY = {"events": "id = NEW.id", "ledger_entries": "id = NEW.id OR key = NEW.key"}


def install_guards(conn: Connection) -> None:
    """Idempotent. Call it after every migration: rebuilding a table drops its triggers."""
    triggers = _sqlite_triggers if conn.dialect.name == "sqlite" else _postgres_triggers
    for table, collision in _APPEND_ONLY.items():
        for statement in triggers(table, collision):
            conn.exec_driver_sql(statement)


def _sqlite_triggers(table: str, collision: str) -> list[str]:
    # INSERT OR REPLACE deletes a row without firing the delete trigger.
    replaces = f"WHEN EXISTS (SELECT 1 FROM {table} WHERE {collision})"
    return [
        f"CREATE TRIGGER IF NOT EXISTS {table}_guard_{action} BEFORE {action} ON {table} {when} "
        f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
        for action, when in (("update", ""), ("delete", ""), ("insert", replaces))
    ]


def _postgres_triggers(table: str, _collision: str) -> list[str]:
    return [
        f"CREATE OR REPLACE FUNCTION {table}_guard() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION '{table} is append-only'; END $$",
        f"CREATE OR REPLACE TRIGGER {table}_guard BEFORE UPDATE OR DELETE OR TRUNCATE "
        f"ON {table} FOR EACH STATEMENT EXECUTE FUNCTION {table}_guard()",
    ]
