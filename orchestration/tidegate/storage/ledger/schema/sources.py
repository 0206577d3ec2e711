"""The tables of source agreements and service levels."""

from sqlalchemy import JSON, Column, Table, Text

from tidegate.storage.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

# Each state of each table's contract, with its owner and what that owner answers for.
contract_versions = Table(
    "contract_versions",
    metadata,
    serial(),
    *texts("subject", "contract", "version", "digest"),
    Column("owner", Text),
    Column("duties", JSON, nullable=False),
    link("project", "projects.digest"),
    moment("registered_at"),
)

# Partitions that are not expected.
skips = Table("skips", metadata, Column("subject", Text, primary_key=True), Column("partition", Text, primary_key=True))

# Where a drift rule's baseline starts again.
shifts = Table("shifts", metadata, *(Column(name, Text, primary_key=True) for name in ("subject", "rule", "partition")))

misses = Table(
    "misses",
    metadata,
    serial(),
    *texts("subject", "kind", "partition", "message"),
    moment("since"),
    Column("ended_at", Moment, index=True),
)
