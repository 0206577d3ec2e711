"""The tables of classification. None of them holds a data value."""

from sqlalchemy import JSON, Boolean, Column, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, moment, table, texts

# A build's column lineage, cut down to feeds and products, so that the gate needs no file to classify a column.
flows = table("policy_flows", Column("steps", Text, primary_key=True), Column("flow", JSON, nullable=False))

declassifications = id_table(
    "policy_declassifications",
    *texts("product", "column", "level", "reason", "actor"),
    # The classified columns that it was made from then, each with its level.
    Column("origins", JSON, nullable=False),
    moment("at"),
    Column("revoked_at", Moment),
)

# By stored file of typed rows: for each column, how many rows hold each kind of personal data.
scans = table(
    "policy_scans",
    Column("file", Text, primary_key=True),
    Column("found", JSON, nullable=False),
    Column("clean", Boolean, nullable=False, index=True),
)

# The batches of a feed, and the versions of a product, whose exposure an incident has taken up.
raised = table(
    "policy_raised",
    Column("name", Text, primary_key=True),
    Column("ref", Integer, primary_key=True, autoincrement=False),
)
