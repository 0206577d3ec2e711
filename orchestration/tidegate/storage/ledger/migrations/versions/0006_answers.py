"""Where a message stands in Slack, and the answers that have come back."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("sends", sa.Column("receipt", sa.Text(), nullable=True))
    op.create_table(
        "received_answers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_received_answers")),
    )
