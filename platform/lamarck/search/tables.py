"""The tables that the search writes."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Integer, String, Table, Text

from lamarck_ledger.db import metadata

reserves = Table(
    "search_reserves",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("amount", BigInteger, nullable=False),
    Column("held", Boolean, nullable=False),
)

reports = Table(
    "search_reports",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("report", JSON, nullable=False),
)

drafts = Table(
    "search_drafts",
    metadata,
    Column("id", Integer, primary_key=True),
    # A hash of the file that it descends from.
    Column("original", String, nullable=False, index=True),
    Column("parent", String, nullable=False),
    Column("text", Text, nullable=False),
    Column("edit", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("kept", Boolean, nullable=False),
)
