"""The ledger's tables, in SQL that SQLite and PostgreSQL both take. Every change here needs a migration."""

from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
)

from tidegate.storage.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

REVISION = "0003"


def every_table() -> MetaData:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return metadata


# One row. Every writing transaction updates it first, which puts all writers in one line on any database.
turns = Table("turns", metadata, serial(), Column("turn", BigInteger, nullable=False), Column("moved_to", Text))

projects = Table(
    "projects",
    metadata,
    Column("digest", Text, primary_key=True),
    *texts("document", "archive", "sources"),
    moment("first_loaded_at"),
    # The highest is the last valid project.
    Column("turn", BigInteger, nullable=False),
)

batches = Table(
    "batches",
    metadata,
    serial(),
    *texts("feed", "partition", "name", "sha256", "original", "state", "context"),
    moment("landed_at"),
    Column("rows", Text),
    Column("row_count", BigInteger),
    Column("audit_id", Integer),
    Column("caveat", Text),
    Column("found_bad", Boolean, nullable=False),
    Column("rejected", Text),
    *texts("contract_version"),
    Column("newest_at", Moment),
    Column("accepted_at", Moment),
    Column("rejected_count", BigInteger, nullable=False),
    Index(None, "feed", "partition"),
)

# Partitions that are built from the same inputs share one set.
input_sets = Table("input_sets", metadata, Column("digest", Text, primary_key=True))

versions = Table(
    "versions",
    metadata,
    serial(),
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

input_members = Table(
    "input_members",
    metadata,
    serial(),
    link("inputs", "input_sets.digest", index=True),
    link("batch_id", "batches.id", nullable=True, index=True),
    link("version_id", "versions.id", nullable=True, index=True),
)

# One judgement of a batch, or one audit of a version.
audits = Table(
    "audits",
    metadata,
    serial(),
    link("batch_id", "batches.id", nullable=True, index=True),
    link("version_id", "versions.id", nullable=True, index=True),
    link("project", "projects.digest"),
    *texts("context", "run"),
    moment("at"),
    Column("messages", Text),
)

results = Table(
    "results",
    metadata,
    link("audit_id", "audits.id", primary_key=True),
    Column("position", Integer, primary_key=True),
    *texts("rule", "group", "severity", "outcome", "expected", "actual"),
    Column("column", Text),
    Column("dimension", Text),
    Column("failed_rows", BigInteger, nullable=False),
    Column("failing", Text),
)

# Each time the gate's reasons for refusing a partition changed, or came to an end.
refusals = Table(
    "refusals",
    metadata,
    serial(),
    link("version_id", "versions.id", index=True),
    Column("objections", JSON, nullable=False),
    *texts("run"),
    moment("at"),
)

releases = Table(
    "releases",
    metadata,
    # Numbered by hand: a database's own counter may leave gaps.
    Column("id", Integer, primary_key=True, autoincrement=False),
    *texts("kind", "actor", "reason", "run"),
    link("project", "projects.digest"),
    moment("made_at"),
)

changes = Table(
    "changes",
    metadata,
    link("release_id", "releases.id", primary_key=True),
    Column("product", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    link("version_id", "versions.id", nullable=True),
    *texts("label"),
    Column("warned", Boolean, nullable=False),
    Index(None, "product", "partition"),
)

published = Table(
    "published",
    metadata,
    Column("product", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    link("version_id", "versions.id"),
    link("basis_id", "versions.id"),
    link("release_id", "releases.id"),
    *texts("label", "label_reason"),
    Column("warned", Boolean, nullable=False),
)

holds = Table(
    "holds", metadata, serial(), *texts("subject", "reason", "actor"), moment("placed_at"), Column("lifted_at", Moment)
)

waivers = Table("waivers", metadata, serial(), *texts("product", "rule", "reason", "actor"), moment("granted_at"))

waiver_scopes = Table(
    "waiver_scopes",
    metadata,
    link("waiver_id", "waivers.id", primary_key=True),
    Column("partition", Text, primary_key=True),
    *texts("inputs"),
)

waiver_uses = Table(
    "waiver_uses",
    metadata,
    link("waiver_id", "waivers.id", primary_key=True),
    link("version_id", "versions.id", primary_key=True),
)

# Who did what, and why. Rows are only ever added.
events = Table(
    "events",
    metadata,
    serial(),
    moment("at"),
    *texts("actor", "run", "kind", "subject", "partition", "reason"),
    link("batch_id", "batches.id", nullable=True, index=True),
    Index(None, "run"),
    Index(None, "subject", "partition"),
)

outbox = Table(
    "outbox",
    metadata,
    serial(),
    *texts("topic", "subject"),
    Column("payload", JSON, nullable=False),
    moment("queued_at"),
    Column("attempts", Integer, nullable=False),
    Column("last_attempt_at", Moment),
    Column("last_error", Text),
    Column("done_at", Moment, index=True),
)
