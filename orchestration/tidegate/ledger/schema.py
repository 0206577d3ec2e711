"""The ledger's tables, in SQL that SQLite and PostgreSQL both take. Every change here needs a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

REVISION = "0001"


class Moment(TypeDecorator[datetime]):
    """An instant. SQLite keeps no zone, so every instant goes in and comes out as UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def _id() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def _link(name: str, target: str, **options: Any) -> Column[Any]:
    return Column(name, ForeignKey(target), **{"nullable": False, **options})


def _moment(name: str) -> Column[datetime]:
    return Column(name, Moment, nullable=False)


# One row. Every writing transaction updates it first, which puts all writers in one line on any database.
turns = Table("turns", metadata, _id(), Column("turn", BigInteger, nullable=False))

projects = Table(
    "projects",
    metadata,
    Column("digest", Text, primary_key=True),
    *_texts("document", "archive", "sources"),
    _moment("first_loaded_at"),
    # The highest is the last valid project.
    Column("turn", BigInteger, nullable=False),
)

batches = Table(
    "batches",
    metadata,
    _id(),
    *_texts("feed", "partition", "name", "sha256", "original", "state", "context"),
    _moment("landed_at"),
    Column("rows", Text),
    Column("row_count", BigInteger),
    Column("audit_id", Integer),
    Column("caveat", Text),
    Column("found_bad", Boolean, nullable=False),
    Index(None, "feed", "partition"),
)

# Partitions that are built from the same inputs share one set.
input_sets = Table("input_sets", metadata, Column("digest", Text, primary_key=True))

versions = Table(
    "versions",
    metadata,
    _id(),
    *_texts("product", "partition", "digest", "triggers", "code", "tested_against", "run"),
    Column("rows", Text),
    Column("row_count", BigInteger, nullable=False),
    _link("inputs", "input_sets.digest", index=True),
    _link("project", "projects.digest"),
    _moment("built_at"),
    Column("passed_at", Moment),
    Column("caveat", Text),
    Index(None, "product", "partition"),
)

input_members = Table(
    "input_members",
    metadata,
    _id(),
    _link("inputs", "input_sets.digest", index=True),
    _link("batch_id", "batches.id", nullable=True, index=True),
    _link("version_id", "versions.id", nullable=True, index=True),
)

# One judgement of a batch, or one audit of a version.
audits = Table(
    "audits",
    metadata,
    _id(),
    _link("batch_id", "batches.id", nullable=True, index=True),
    _link("version_id", "versions.id", nullable=True, index=True),
    _link("project", "projects.digest"),
    *_texts("context", "run"),
    _moment("at"),
    Column("messages", Text),
)

results = Table(
    "results",
    metadata,
    _link("audit_id", "audits.id", primary_key=True),
    Column("position", Integer, primary_key=True),
    *_texts("rule", "group", "severity", "outcome", "expected", "actual"),
    Column("column", Text),
    Column("dimension", Text),
    Column("failed_rows", BigInteger, nullable=False),
    Column("failing", Text),
)

# Each time the gate's reasons for refusing a candidate changed.
refusals = Table(
    "refusals",
    metadata,
    _id(),
    _link("version_id", "versions.id", index=True),
    Column("objections", JSON, nullable=False),
    *_texts("run"),
    _moment("at"),
)

releases = Table(
    "releases",
    metadata,
    # Numbered by hand: a database's own counter may leave gaps.
    Column("id", Integer, primary_key=True, autoincrement=False),
    *_texts("kind", "actor", "reason", "run"),
    _link("project", "projects.digest"),
    _moment("made_at"),
)

changes = Table(
    "changes",
    metadata,
    _link("release_id", "releases.id", primary_key=True),
    Column("product", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    _link("version_id", "versions.id", nullable=True),
    *_texts("label"),
    Index(None, "product", "partition"),
)

published = Table(
    "published",
    metadata,
    Column("product", Text, primary_key=True),
    Column("partition", Text, primary_key=True),
    _link("version_id", "versions.id"),
    _link("basis_id", "versions.id"),
    _link("release_id", "releases.id"),
    *_texts("label", "label_reason"),
)

holds = Table(
    "holds", metadata, _id(), *_texts("subject", "reason", "actor"), _moment("placed_at"), Column("lifted_at", Moment)
)

waivers = Table("waivers", metadata, _id(), *_texts("product", "rule", "reason", "actor"), _moment("granted_at"))

waiver_scopes = Table(
    "waiver_scopes",
    metadata,
    _link("waiver_id", "waivers.id", primary_key=True),
    Column("partition", Text, primary_key=True),
    *_texts("inputs"),
)

waiver_uses = Table(
    "waiver_uses",
    metadata,
    _link("waiver_id", "waivers.id", primary_key=True),
    _link("version_id", "versions.id", primary_key=True),
)

# Who did what, and why. Rows are only ever added.
events = Table(
    "events",
    metadata,
    _id(),
    _moment("at"),
    *_texts("actor", "run", "kind", "subject", "partition", "reason"),
    _link("batch_id", "batches.id", nullable=True, index=True),
    Index(None, "run"),
    Index(None, "subject", "partition"),
)

outbox = Table(
    "outbox",
    metadata,
    _id(),
    *_texts("topic", "subject"),
    Column("payload", JSON, nullable=False),
    _moment("queued_at"),
    Column("attempts", Integer, nullable=False),
    Column("last_attempt_at", Moment),
    Column("last_error", Text),
    Column("done_at", Moment, index=True),
)

deliveries = Table(
    "deliveries",
    metadata,
    _id(),
    *_texts("copy", "content", "staged", "state", "run"),
    _link("release_id", "releases.id"),
    _moment("claimed_at"),
    Column("finished_at", Moment),
    Index(None, "copy", "state"),
)
