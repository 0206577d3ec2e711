"""The tables of restatements, revisions, closed periods, and containment by label."""

from sqlalchemy import JSON, Column, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, link, moment, optional, table, texts

restatements = id_table(
    "restatements",
    *texts("product", "first", "last", "state", "reason", "actor"),
    Column("incident", Integer, index=True),
    *optional(Integer, "inputs_of", "code_of"),
    # The latest release when it was built, or zero.
    Column("as_of", Integer, nullable=False),
    Column("differences", JSON, nullable=False),
    moment("prepared_at"),
    Column("ended_at", Moment),
    link("release", "releases.id", nullable=True),
)

restated_versions = table(
    "restated_versions",
    link("restatement_id", "restatements.id", primary_key=True),
    link("version_id", "versions.id", primary_key=True),
    # The fingerprints of the day on which it was built. They are not the version's own if it took an older release's.
    *texts("inputs", "code"),
)

revisions = table(
    "revisions",
    Column("product", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    link("release", "releases.id"),
    *texts("reason"),
    Column("differences", JSON, nullable=False),
    moment("made_at"),
)

locks = id_table("locks", *texts("product", "through"))

# Rows that a person labelled suspect, by their fingerprint: building the same rows again does not clear them.
suspicions = id_table(
    "suspicions",
    *texts("product", "partition", "digest", "reason"),
    Column("incident", Integer),
    Column("lifted_at", Moment),
)

# What a rollback serves is labelled for as long as its hold stands.
fallbacks = table(
    "fallbacks",
    link("release_id", "releases.id", primary_key=True),
    link("hold_id", "holds.id"),
    # Any version after this one was built since.
    Column("last_version", Integer, nullable=False),
)
