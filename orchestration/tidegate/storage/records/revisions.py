"""Numbered revisions of published rows, and the closed periods that call for them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from urllib.parse import quote

from sqlalchemy import Connection, func, select

from tidegate.storage.context import Context
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add_all, record
from tidegate.storage.ledger.schema.restatements import locks, revisions
from tidegate.storage.ledger.types import Release
from tidegate.storage.records import differences, journal
from tidegate.storage.records.differences import Difference


@dataclass(frozen=True)
class Revision:
    product: str
    # Each product counts its own, from 1.
    number: int
    release: int
    reason: str
    made_at: datetime
    differences: tuple[Difference, ...]

    @property
    def notice(self) -> str:
        """The correction notice's path in the project's folder."""
        return f"corrections/{quote(self.product, safe='')}-revision-{self.number}.md"


@cached_query
def find(tx: Connection, through: int | None = None) -> list[Revision]:
    query = select(revisions).order_by(revisions.c.release, revisions.c.product)
    rows = tx.execute(query if through is None else query.where(revisions.c.release <= through)).mappings()
    return [replace(record(Revision, row), differences=differences.from_json(row["differences"])) for row in rows]


def make(
    tx: Connection, context: Context, release: Release, reason: str, revised: Sequence[Difference]
) -> list[Revision]:
    """Give each product among the revised partitions its next revision."""
    made = []
    for product in dict.fromkeys(each.product for each in revised):
        last = tx.scalar(select(func.max(revisions.c.number)).where(revisions.c.product == product)) or 0
        own = tuple(each for each in revised if each.product == product)
        revision = Revision(product, last + 1, release.id, reason, release.made_at, own)
        add_all(tx, revisions, [asdict(revision) | {"differences": differences.to_json(own)}])
        journal.note(tx, context, f"revision {revision.number}", product, reason=f"{reason}; see {revision.notice}")
        made.append(revision)
    return made


@cached_query
def locked_through(tx: Connection) -> dict[str, str]:
    """Return each locked product's last closed partition."""
    return {row.product: row.through for row in tx.execute(select(locks).order_by(locks.c.id))}
