"""The tables of deliveries."""

from sqlalchemy import (
    Column,
    Index,
    Table,
)

from tidegate.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

deliveries = Table(
    "deliveries",
    metadata,
    serial(),
    *texts("copy", "content", "staged", "state", "run"),
    link("release_id", "releases.id"),
    moment("claimed_at"),
    Column("finished_at", Moment),
    Index(None, "copy", "state"),
)
