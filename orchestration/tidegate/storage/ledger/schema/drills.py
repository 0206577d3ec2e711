"""The table of drills."""

from sqlalchemy import Boolean, Column, Integer, Table

from tidegate.storage.ledger.schema.columns import Moment, metadata, moment, serial, texts

drills = Table(
    "drills",
    metadata,
    serial(),
    # The secret quotes data, and is not for a glance, so it is a key in the store.
    *texts("folder", "secret", "actor"),
    moment("prepared_at"),
    Column("started_at", Moment),
    Column("ended_at", Moment),
    Column("solved", Boolean, nullable=False),
    Column("wrong_answers", Integer, nullable=False),
)
