"""The ledger's tables, in SQL that SQLite and PostgreSQL both take. Every change here needs a migration."""

from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, MetaData, Text

from tidegate.storage.ledger.schema.columns import (
    Moment,
    id_table,
    keys,
    link,
    metadata,
    moment,
    optional,
    table,
    texts,
)

REVISION = "0006"


def every_table() -> MetaData:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata


# One row. Every writing transaction updates it first, which puts all writers in one line on any database.
turns = id_table("turns", Column("turn", BigInteger, nullable=False), Column("moved_to", Text))

projects = table(
    "projects",
    Column("digest", Text, primary_key=True),
    *texts("document", "archive", "sources"),
    moment("first_loaded_at"),
    # The highest is the last valid project.
    Column("turn", BigInteger, nullable=False),
)

batches = id_table(
    "batches",
    *texts("feed", "partition", "name", "sha256", "original", "state", "context"),
    moment("landed_at"),
    Column("rows", Text),
    Column("row_count", BigInteger),
    Column("audit_id", Integer),
    Column("caveat", Text),
    Column("found_bad", Boolean, nullable=False),
    Column("rejected", Text),
    *texts("contract_version"),
    *optional(Moment, "newest_at", "accepted_at"),
    Column("rejected_count", BigInteger, nullable=False),
    Index(None, "feed", "partition"),
)

# Partitions that are built from the same inputs share one set.
input_sets = table("input_sets", Column("digest", Text, primary_key=True))

versions = id_table(
    "versions",
    *texts("product", "partition", "digest", "triggers", "code", "tested_against", "run"),
    Column("rows", Text),
    Column("row_count", BigInteger, nullable=False),
    link("inputs", "input_sets.digest", index=True),
    link("project", "projects.digest"),
    moment("built_at"),
    Column("passed_at", Moment),
    Column("caveat", Text),
    Column("follows", Integer),
    Column("adjusted", Text),
    Column("adjusted_count", BigInteger),
    Index(None, "product", "partition"),
)

input_members = id_table(
    "input_members",
    link("inputs", "input_sets.digest", index=True),
    link("batch_id", "batches.id", nullable=True, index=True),
    link("version_id", "versions.id", nullable=True, index=True),
)

# One judgement of a batch, or one audit of a version.
audits = id_table(
    "audits",
    link("batch_id", "batches.id", nullable=True, index=True),
    link("version_id", "versions.id", nullable=True, index=True),
    link("project", "projects.digest"),
    *texts("context", "run"),
    moment("at"),
    Column("messages", Text),
)

results = table(
    "results",
    link("audit_id", "audits.id", primary_key=True),
    Column("position", Integer, primary_key=True),
    *texts("rule", "group", "severity", "outcome", "expected", "actual"),
    *optional(Text, "column", "dimension"),
    Column("failed_rows", BigInteger, nullable=False),
    Column("failing", Text),
)

# Each time the gate's reasons for refusing a partition changed, or came to an end.
refusals = id_table(
    "refusals",
    link("version_id", "versions.id", index=True),
    Column("objections", JSON, nullable=False),
    *texts("run"),
    moment("at"),
)

releases = table(
    "releases",
    # Numbered by hand: a database's own counter may leave gaps.
    Column("id", Integer, primary_key=True, autoincrement=False),
    *texts("kind", "actor", "reason", "run"),
    link("project", "projects.digest"),
    moment("made_at"),
)

changes = table(
    "changes",
    link("release_id", "releases.id", primary_key=True),
    *keys("product", "partition"),
    link("version_id", "versions.id", nullable=True),
    *texts("label"),
    Column("warned", Boolean, nullable=False),
    Index(None, "product", "partition"),
)

published = table(
    "published",
    *keys("product", "partition"),
    link("version_id", "versions.id"),
    link("basis_id", "versions.id"),
    link("release_id", "releases.id"),
    *texts("label", "label_reason"),
    Column("warned", Boolean, nullable=False),
)

holds = id_table("holds", *texts("subject", "reason", "actor"), moment("placed_at"), Column("lifted_at", Moment))

waivers = id_table("waivers", *texts("product", "rule", "reason", "actor"), moment("granted_at"))

waiver_scopes = table(
    "waiver_scopes",
    link("waiver_id", "waivers.id", primary_key=True),
    Column("partition", Text, primary_key=True),
    *texts("inputs"),
)

waiver_uses = table(
    "waiver_uses",
    link("waiver_id", "waivers.id", primary_key=True),
    link("version_id", "versions.id", primary_key=True),
)

# Who did what, and why. Rows are only ever added.
events = id_table(
    "events",
    moment("at"),
    *texts("actor", "run", "kind", "subject", "partition", "reason"),
    link("batch_id", "batches.id", nullable=True, index=True),
    Index(None, "run"),
    Index(None, "subject", "partition"),
)

outbox = id_table(
    "outbox",
    *texts("topic", "subject"),
    Column("payload", JSON, nullable=False),
    moment("queued_at"),
    Column("attempts", Integer, nullable=False),
    Column("last_attempt_at", Moment),
    Column("last_error", Text),
    Column("done_at", Moment, index=True),
)
