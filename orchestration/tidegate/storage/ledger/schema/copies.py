"""The tables of deliveries and verifications."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, link, moment, optional, table, texts

deliveries = id_table(
    "deliveries",
    *texts("copy", "location", "content", "rows", "staged", "state", "run"),
    link("release_id", "releases.id"),
    # For a copy: each partition's version and label, and whether it had opted in to provisional data.
    Column("portions", JSON, nullable=False),
    Column("provisional", Boolean, nullable=False),
    moment("claimed_at"),
    Column("finished_at", Moment),
    Column("error", Text),
    Column("hook_due", Boolean, nullable=False),
    # In the machine's own seconds. Until then, the process that runs the hook is presumed alive.
    Column("hook_taken_until", BigInteger),
    Column("hook_error", Text),
    Index(None, "copy", "state"),
)

resends = id_table(
    "resends",
    *texts("copy", "partition", "choice"),
    link("had", "versions.id"),
    Column("had_release", Integer, nullable=False),
    link("due", "versions.id", nullable=True),
    Column("rows", BigInteger, nullable=False),
    moment("raised_at"),
    Column("decided_at", Moment),
    *optional(Text, "actor", "reason"),
    Index(None, "copy"),
)

verifications = id_table(
    "verifications",
    # The findings' words can quote data, so they are in the store.
    *texts("actor", "run", "words"),
    moment("at"),
    # Zero before the first release.
    Column("release", Integer, nullable=False),
    Column("passed", Boolean, nullable=False),
)

verification_findings = table(
    "verification_findings",
    link("verification_id", "verifications.id", primary_key=True),
    Column("position", Integer, primary_key=True),
    *texts("boundary", "subject", "table", "outcome"),
    Column("matches_release", Integer),
    Index(None, "subject"),
)
