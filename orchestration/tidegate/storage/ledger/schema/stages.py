"""The table of what each stage of a run took."""

from sqlalchemy import JSON, BigInteger, Column, Float

from tidegate.storage.ledger.schema.columns import id_table, moment, required, texts

stages = id_table(
    "stages",
    moment("at"),
    *texts("run", "stage", "status"),
    Column("tables", JSON, nullable=False),
    Column("records", BigInteger, nullable=False),
    *required(Float, "seconds", "cpu_seconds"),
    Column("peak_memory", BigInteger),
)
