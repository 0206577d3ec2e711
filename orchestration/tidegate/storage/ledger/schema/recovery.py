"""The tables that tie a ledger to its store, and that a restore leaves."""

from sqlalchemy import BigInteger, Column, Integer, Text

from tidegate.storage.ledger.schema.columns import table, texts

# One for each transaction that recorded something which must not be lost. The store names the latest.
checkpoints = table(
    "checkpoints",
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    # `ledger` is the same in every row. `token` is random, which tells apart two copies that have each gone on.
    *texts("ledger", "token", "progress"),
)

# The warehouse, or a copy, that got a delivery which a restore undid. It is not written while its row is here.
copies_ahead = table("copies_ahead", Column("copy", Text, primary_key=True), Column("release", Integer, nullable=False))
