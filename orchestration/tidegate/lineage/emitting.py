"""What the steps of the way call, each inside its own transaction."""

from datetime import datetime

from sqlalchemy import Connection

from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, Release


def batch_judged(tx: Connection, context: Context, batch: Batch, started: datetime) -> None:
    pass


def released(tx: Connection, context: Context, release: Release) -> None:
    pass


def delivered(
    tx: Connection,
    context: Context,
    *,
    copy: str,
    location: str,
    release: int,
    version_ids: list[int],
    columns: list[str] | None,
    started: datetime,
    error: str | None = None,
) -> None:
    pass
