"""The tables of restatements, revisions, closed periods, and containment by label."""

from sqlalchemy import JSON, Column, Integer, Table, Text

from tidegate.storage.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

restatements = Table(
    "restatements",
    metadata,
    serial(),
    *texts("product", "first", "last", "state", "reason", "actor"),
    Column("incident", Integer, index=True),
    Column("inputs_of", Integer),
    Column("code_of", Integer),
    # The latest release when it was built, or zero.
    Column("as_of", Integer, nullable=False),
    Column("differences", JSON, nullable=False),
    moment("prepared_at"),
    Column("ended_at", Moment),
    link("release", "releases.id", nullable=True),
)

restated_versions = Table(
    "restated_versions",
    metadata,
    link("restatement_id", "restatements.id", primary_key=True),
    link("version_id", "versions.id", primary_key=True),
    # The fingerprints of the day on which it was built. They are not the version's own if it took an older release's.
    *texts("inputs", "code"),
)

revisions = Table(
    "revisions",
    metadata,
    Column("product", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    link("release", "releases.id"),
    *texts("reason"),
    Column("differences", JSON, nullable=False),
    moment("made_at"),
)

locks = Table("locks", metadata, serial(), *texts("product", "through"))

# Rows that a person labelled suspect, by their fingerprint: building the same rows again does not clear them.
suspicions = Table(
    "suspicions",
    metadata,
    serial(),
    *texts("product", "partition", "digest", "reason"),
    Column("incident", Integer),
    Column("lifted_at", Moment),
)

# What a rollback serves is labelled for as long as its hold stands.
fallbacks = Table(
    "fallbacks",
    metadata,
    link("release_id", "releases.id", primary_key=True),
    link("hold_id", "holds.id"),
    # Any version after this one was built since.
    Column("last_version", Integer, nullable=False),
)
