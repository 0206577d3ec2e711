"""What people have answered to the monitors' findings."""

from enum import StrEnum

from sqlalchemy import Connection, delete, select

from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.sources import monitor_answers
from tidegate.storage.ledger.types import Batch, Version


class Answer(StrEnum):
    ONCE = "expected once"
    NORMAL = "the new normal"
    FAULT = "a real fault"


def fingerprint(load: Batch | Version) -> str:
    """An answer is about these very rows, however often they are landed or built."""
    return load.sha256 if isinstance(load, Batch) else load.digest


@cached_query
def of_table(tx: Connection, table: str) -> dict[tuple[str, str], Answer]:
    """Return them by partition and fingerprint."""
    rows = tx.execute(select(monitor_answers).where(monitor_answers.c.subject == table))
    return {(row.partition, row.fingerprint): Answer(row.answer) for row in rows}


def give(tx: Connection, table: str, load: Batch | Version, answer: Answer) -> None:
    key = {"subject": table, "partition": load.partition, "fingerprint": fingerprint(load)}
    tx.execute(delete(monitor_answers).filter_by(**key))
    add_all(tx, monitor_answers, [key | {"answer": answer}])
