"""The tables of lineage."""

from sqlalchemy import JSON, Boolean, Column, Index, Integer, Text

from tidegate.storage.ledger.schema.columns import Moment, id_table, link, moment, optional, required, table, texts

events = id_table(
    "lineage_events",
    Column("digest", Text, nullable=False, unique=True),
    moment("at"),
    # Tidegate's own events quote no data. Other people's may, so they are a line of a file in the store.
    *optional(Text, "body", "file"),
    Column("line", Integer),
)

# Runs of Tidegate whose START is written and whose end is not.
open_runs = table("lineage_open_runs", Column("run", Text, primary_key=True))

# The stored SQL and column lineage of the dbt models that made a version.
builds = table("lineage_builds", link("version_id", "versions.id", primary_key=True), *texts("steps"))

# From when to when a copy held a version.
holdings = id_table(
    "lineage_holdings",
    *texts("copy", "namespace", "name"),
    link("version_id", "versions.id", index=True),
    Column("columns", JSON, nullable=False),
    moment("since"),
    Column("until", Moment),
    Index(None, "copy", "until"),
)

# The next four index imported events.
datasets = id_table("lineage_datasets", *texts("name", "namespace"), Index(None, "name", "namespace", unique=True))

symlinks = table(
    "lineage_symlinks",
    link("dataset_id", "lineage_datasets.id", primary_key=True),
    link("other_id", "lineage_datasets.id", primary_key=True),
)

runs = id_table(
    "lineage_runs",
    *texts("uuid", "namespace", "job", "state", "owner"),
    *required(Moment, "first_at", "last_at"),
    Index(None, "uuid", "namespace", "job", unique=True),
)

edges = id_table(
    "lineage_edges",
    link("run_id", "lineage_runs.id", index=True),
    link("dataset_id", "lineage_datasets.id"),
    *texts("role", "version"),
    # Of an output: its column lineage, as JSON text.
    Column("columns", Text),
    Index(None, "dataset_id", "role", "run_id"),
)

# Readers that lineage missed and a person added.
readers = id_table(
    "lineage_readers",
    # `copy` is where its rows can be read, if that is known.
    *texts("reader", "namespace", "name", "owner", "actor", "copy"),
    Column("columns", JSON, nullable=False),
    moment("at"),
)

# An owner's word on whether a reader had certain data.
answers = id_table(
    "lineage_answers",
    *texts("reader", "column", "reason", "actor"),
    Column("confirmed", Boolean, nullable=False),
    Column("data", JSON, nullable=False),
    moment("at"),
)
