"""The table of what each stage of a run took."""

from sqlalchemy import JSON, BigInteger, Column, Float, Table

from tidegate.storage.ledger.schema.columns import metadata, moment, serial, texts

stages = Table(
    "stages",
    metadata,
    serial(),
    moment("at"),
    *texts("run", "stage", "status"),
    Column("tables", JSON, nullable=False),
    Column("records", BigInteger, nullable=False),
    *(Column(name, Float, nullable=False) for name in ("seconds", "cpu_seconds")),
    Column("peak_memory", BigInteger),
)
