"""The inputs that the ledger recorded for versions."""

from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.ledger import batches, versions
from tidegate.ledger.records import Batch, Version


@dataclass(frozen=True)
class Recorded:
    """In the order in which they are read."""

    batches: tuple[Batch, ...]
    upstream: tuple[Version, ...]

    def of(self, source: str) -> list[Batch | Version]:
        return [*(b for b in self.batches if b.feed == source), *(v for v in self.upstream if v.product == source)]


def read_recorded(tx: Connection, built: Iterable[Version]) -> dict[str, Recorded]:
    """Return them by the fingerprint that a version has as its `inputs`."""
    members = versions.members_of(tx, {version.inputs for version in built})
    landed = {b.id: b for b in batches.by_id(tx, sorted({b for each in members.values() for b in each.batches}))}
    upstream = versions.by_id(tx, (version for each in members.values() for version in each.versions))
    return {
        digest: Recorded(tuple(landed[b] for b in each.batches), tuple(upstream[v] for v in each.versions))
        for digest, each in members.items()
    }
