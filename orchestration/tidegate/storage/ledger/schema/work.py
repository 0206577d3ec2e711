"""Work that is shared among workers. These rows last only as long as the work does."""

from sqlalchemy import JSON, Boolean, Column, Float, Integer, Text

from tidegate.storage.ledger.schema.columns import link, table, texts

assignments = table(
    "assignments",
    Column("id", Text, primary_key=True),
    Column("request", JSON, nullable=False),
    # The holder is the run that may publish.
    *texts("actor", "holder"),
    # In seconds since 1970, by the database's clock.
    Column("until", Float, nullable=False),
    Column("takeovers", Integer, nullable=False),
)

chunks = table(
    "chunks",
    link("assignment", "assignments.id", primary_key=True),
    # A fingerprint of what is to be built, from what.
    Column("key", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("order", JSON, nullable=False),
    # Empty while nobody has it.
    *texts("holder", "worker"),
    Column("until", Float, nullable=False),
    Column("done", Boolean, nullable=False),
    Column("outcome", JSON, nullable=False),
)
