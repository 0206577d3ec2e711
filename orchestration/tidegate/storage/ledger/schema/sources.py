"""The tables of source agreements and service levels."""

from sqlalchemy import JSON, Column, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, keys, link, moment, table, texts

# Each state of each table's contract, with its owner and what that owner answers for.
contract_versions = id_table(
    "contract_versions",
    *texts("subject", "contract", "version", "digest"),
    Column("owner", Text),
    Column("duties", JSON, nullable=False),
    link("project", "projects.digest"),
    moment("registered_at"),
)

# Partitions that are not expected.
skips = table("skips", *keys("subject", "partition"))

# Where a drift rule's baseline starts again.
shifts = table("shifts", *keys("subject", "rule", "partition"))

# What people said of a monitor's finding in a batch or a version, which its fingerprint names.
monitor_answers = table("monitor_answers", *keys("subject", "partition", "fingerprint"), *texts("answer"))

misses = id_table(
    "misses",
    *texts("subject", "kind", "partition", "message"),
    moment("since"),
    Column("ended_at", Moment, index=True),
)
