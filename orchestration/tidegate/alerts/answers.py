"""Answers from Slack and PagerDuty, which may send one event several times."""

from sqlalchemy import Connection, select

from tidegate import digests
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.alerts import received_answers


def is_first(tx: Connection, *event: str) -> bool:
    """Note that the event has come, and say whether it is new."""
    key = digests.of(*event)[:32]
    if tx.scalar(select(received_answers.c.id).filter_by(id=key)):
        return False
    add_all(tx, received_answers, [{"id": key}])
    return True
