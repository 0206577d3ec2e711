"""The tables of the audit log, retention and erasure."""

from sqlalchemy import JSON, BigInteger, Column, Index, Integer, Table, Text

from tidegate.ledger.schema.columns import metadata, moment, texts

audit_log = Table(
    "audit_log",
    metadata,
    # Numbered by hand, so that a gap means a missing entry.
    Column("id", Integer, primary_key=True, autoincrement=False),
    moment("at"),
    *texts("run", "action", "actor", "subject", "reason", "salt", "digest", "previous", "hash"),
    Column("tables", JSON, nullable=False),
    Column("rows", BigInteger),
    # A query's text can quote data, so this is a key in the store.
    Column("statement", Text),
    Column("facts", JSON, nullable=False),
    Index(None, "action", "at"),
)

# One row: where the chain ends. Without it, entries could be cut off the end unnoticed.
audit_head = Table("audit_head", metadata, Column("id", Integer, primary_key=True, autoincrement=False), *texts("hash"))
