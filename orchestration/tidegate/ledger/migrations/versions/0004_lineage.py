"""The tables of lineage."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "lineage_answers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("column", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_answers"),
    )
    op.create_table(
        "lineage_datasets",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_datasets"),
    )
    op.create_index("ix_lineage_datasets_name", "lineage_datasets", ["name", "namespace"], unique=True)
    op.create_table(
        "lineage_events",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("line", sa.Integer(), nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_events"),
        sa.UniqueConstraint("digest", name="uq_lineage_events_digest"),
    )
    op.create_table(
        "lineage_open_runs",
        sa.Column("run", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("run", name="pk_lineage_open_runs"),
    )
    op.create_table(
        "lineage_readers",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("reader", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("copy", sa.Text(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_readers"),
    )
    op.create_table(
        "lineage_runs",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("uuid", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text(), nullable=False),
        sa.Column("first_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_runs"),
    )
    op.create_index("ix_lineage_runs_uuid", "lineage_runs", ["uuid", "namespace", "job"], unique=True)
    op.create_table(
        "lineage_edges",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("columns", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["lineage_datasets.id"], name="fk_lineage_edges_dataset_id"),
        sa.ForeignKeyConstraint(["run_id"], ["lineage_runs.id"], name="fk_lineage_edges_run_id"),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_edges"),
    )
    op.create_index("ix_lineage_edges_dataset_id", "lineage_edges", ["dataset_id", "role", "run_id"], unique=False)
    op.create_index("ix_lineage_edges_run_id", "lineage_edges", ["run_id"], unique=False)
    op.create_table(
        "lineage_symlinks",
        sa.Column("dataset_id", sa.Integer(), nullable=False),
        sa.Column("other_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["lineage_datasets.id"], name="fk_lineage_symlinks_dataset_id"),
        sa.ForeignKeyConstraint(["other_id"], ["lineage_datasets.id"], name="fk_lineage_symlinks_other_id"),
        sa.PrimaryKeyConstraint("dataset_id", "other_id", name="pk_lineage_symlinks"),
    )
    op.create_table(
        "lineage_builds",
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_lineage_builds_version_id"),
        sa.PrimaryKeyConstraint("version_id", name="pk_lineage_builds"),
    )
    op.create_table(
        "lineage_holdings",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("copy", sa.Text(), nullable=False),
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version_id", sa.Integer(), nullable=False),
        sa.Column("columns", sa.JSON(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("until", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["version_id"], ["versions.id"], name="fk_lineage_holdings_version_id"),
        sa.PrimaryKeyConstraint("id", name="pk_lineage_holdings"),
    )
    op.create_index("ix_lineage_holdings_copy", "lineage_holdings", ["copy", "until"], unique=False)
    op.create_index("ix_lineage_holdings_version_id", "lineage_holdings", ["version_id"], unique=False)
