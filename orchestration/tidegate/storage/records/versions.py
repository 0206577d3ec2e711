"""Versions, and the inputs behind them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from operator import attrgetter

from sqlalchemy import ColumnElement, Connection, select, update

from tidegate import digests
from tidegate.project.contracts.tables import Table
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add, add_all, in_chunks, recalled, rows_among
from tidegate.storage.ledger.schema.governance import erased_digests
from tidegate.storage.ledger.types import Caveat, Version

_versions, _members = schema.versions, schema.input_members


@dataclass(frozen=True)
class Members:
    batches: list[int] = field(default_factory=list)
    versions: list[int] = field(default_factory=list)


def find(tx: Connection, *conditions: ColumnElement[bool]) -> list[Version]:
    return sorted(recalled(Version, tx, _versions, *conditions), key=attrgetter("id"))


@cached_query
def by_id(tx: Connection, ids: Iterable[int]) -> dict[int, Version]:
    chunks = in_chunks(sorted(set(ids)))
    return {version.id: version for chunk in chunks for version in find(tx, _versions.c.id.in_(chunk))}


def with_rows_of(tx: Connection, built: Sequence[Version]) -> list[Version]:
    """Return the versions of the same products that have the fingerprint of one of these."""
    products, rows = {each.product for each in built}, {each.digest for each in built}
    return find(tx, _versions.c.product.in_(products), _versions.c.digest.in_(rows)) if built else []


def built_from(tx: Connection, product: str, inputs: Iterable[str]) -> list[Version]:
    """Return a product's versions with any of these input fingerprints, unless they have expired."""
    return [
        version
        for chunk in in_chunks(sorted(set(inputs)))
        for version in find(tx, _versions.c.product == product, _versions.c.inputs.in_(chunk))
        if not version.expired
    ]


def fingerprint(table: Table, count: int, sums: Sequence[object]) -> str:
    return digests.of([(column.name, column.type) for column in table.columns], count, sums)


def before_erasure(tx: Connection, product: str) -> dict[str, str]:
    """Return the fingerprints that versions have kept, by those of their rows as erasure left them."""
    own = select(erased_digests).where(erased_digests.c.product == product)
    return {row.now: row.digest for row in tx.execute(own)}


def recount(tx: Connection, rows: str, count: int) -> None:
    tx.execute(update(_versions).where(_versions.c.rows == rows).values(row_count=count))


def set_caveat(tx: Connection, version: Version, caveat: Caveat | None) -> None:
    tx.execute(update(_versions).where(_versions.c.id == version.id).values(caveat=caveat))


def save(tx: Connection, version: Version, members: Members, run: str) -> Version:
    if not tx.scalar(select(schema.input_sets.c.digest).where(schema.input_sets.c.digest == version.inputs)):
        add_all(tx, schema.input_sets, [{"digest": version.inputs}])
        pairs = [*((batch, None) for batch in members.batches), *((None, other) for other in members.versions)]
        add_all(tx, _members, [{"inputs": version.inputs, "batch_id": a, "version_id": b} for a, b in pairs])
    values = {key: value for key, value in vars(version).items() if key != "id"}
    return replace(version, id=add(tx, _versions, run=run, **values))


@cached_query
def members_of(tx: Connection, inputs: Iterable[str]) -> dict[str, Members]:
    found = {digest: Members() for digest in inputs}
    listed = select(*_members.c["inputs", "batch_id", "version_id"]).order_by(_members.c.id)
    for digest, batch, version in rows_among(tx, listed, _members.c.inputs, sorted(found)):
        if batch is None:
            found[digest].versions.append(version)
        else:
            found[digest].batches.append(batch)
    return found


@dataclass
class RecordedInputs:
    """What versions were built from, at any distance. It never changes, so any transaction may read it, and late."""

    reader: Callable[[], AbstractContextManager[Connection]]
    members: dict[str, Members] = field(default_factory=dict)
    versions: dict[int, Version] = field(default_factory=dict)

    def load(self, built: Iterable[Version]) -> None:
        while wanted := {version.inputs for version in built if version.inputs not in self.members}:
            with self.reader() as tx:
                found = members_of(tx, wanted)
                upstream = by_id(tx, (other for each in found.values() for other in each.versions))
            self.members |= found
            self.versions |= upstream
            built = upstream.values()
