"""The table of drills."""

from sqlalchemy import Boolean, Column, Integer

from tidegate.storage.ledger.schema.columns import Moment, id_table, moment, optional, texts

drills = id_table(
    "drills",
    # The secret quotes data, and is not for a glance, so it is a key in the store.
    *texts("folder", "secret", "actor"),
    moment("prepared_at"),
    *optional(Moment, "started_at", "ended_at"),
    Column("solved", Boolean, nullable=False),
    Column("wrong_answers", Integer, nullable=False),
)
