"""The tables of lineage."""

from sqlalchemy import JSON, Boolean, Column, Index, Integer, Table, Text

from tidegate.storage.ledger.schema.columns import Moment, link, metadata, moment, serial, texts

events = Table(
    "lineage_events",
    metadata,
    serial(),
    Column("digest", Text, nullable=False, unique=True),
    moment("at"),
    # Tidegate's own events quote no data. Other people's may, so they are a line of a file in the store.
    Column("body", Text),
    Column("file", Text),
    Column("line", Integer),
)

# Runs of Tidegate whose START is written and whose end is not.
open_runs = Table("lineage_open_runs", metadata, Column("run", Text, primary_key=True))

# The stored SQL and column lineage of the dbt models that made a version.
builds = Table("lineage_builds", metadata, link("version_id", "versions.id", primary_key=True), *texts("steps"))

# From when to when a copy held a version.
holdings = Table(
    "lineage_holdings",
    metadata,
    serial(),
    *texts("copy", "namespace", "name"),
    link("version_id", "versions.id", index=True),
    Column("columns", JSON, nullable=False),
    moment("since"),
    Column("until", Moment),
    Index(None, "copy", "until"),
)

# The next four index imported events.
datasets = Table(
    "lineage_datasets", metadata, serial(), *texts("name", "namespace"), Index(None, "name", "namespace", unique=True)
)

symlinks = Table(
    "lineage_symlinks",
    metadata,
    link("dataset_id", "lineage_datasets.id", primary_key=True),
    link("other_id", "lineage_datasets.id", primary_key=True),
)

runs = Table(
    "lineage_runs",
    metadata,
    serial(),
    *texts("uuid", "namespace", "job", "state", "owner"),
    moment("first_at"),
    moment("last_at"),
    Index(None, "uuid", "namespace", "job", unique=True),
)

edges = Table(
    "lineage_edges",
    metadata,
    serial(),
    link("run_id", "lineage_runs.id", index=True),
    link("dataset_id", "lineage_datasets.id"),
    *texts("role", "version"),
    # Of an output: its column lineage, as JSON text.
    Column("columns", Text),
    Index(None, "dataset_id", "role", "run_id"),
)

# Readers that lineage missed and a person added.
readers = Table(
    "lineage_readers",
    metadata,
    serial(),
    # `copy` is where its rows can be read, if that is known.
    *texts("reader", "namespace", "name", "owner", "actor", "copy"),
    Column("columns", JSON, nullable=False),
    moment("at"),
)

# An owner's word on whether a reader had certain data.
answers = Table(
    "lineage_answers",
    metadata,
    serial(),
    *texts("reader", "column", "reason", "actor"),
    Column("confirmed", Boolean, nullable=False),
    Column("data", JSON, nullable=False),
    moment("at"),
)
