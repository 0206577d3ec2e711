"""The dbt models behind a version, as they ran: their SQL and their column lineage. They are kept in the store."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection, func, select

from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import in_scope
from tidegate.storage.ledger.rows import add_all, rows_among
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.store.files import Store

# Some columns of a table, or None for all of them and for which rows it has.
Columns = frozenset[str] | None


class UseKind(StrEnum):
    """How a column bears on another, in OpenLineage's words. A later one outweighs an earlier one along a path."""

    IDENTITY = "identity"
    TRANSFORMATION = "transformation"
    AGGREGATION = "aggregation"
    CONDITIONAL = "conditional"
    WINDOW = "window"
    SORT = "sort"
    GROUP_BY = "group_by"
    JOIN = "join"
    FILTER = "filter"

    @staticmethod
    def direct() -> "tuple[UseKind, ...]":
        return UseKind.IDENTITY, UseKind.TRANSFORMATION, UseKind.AGGREGATION

    def then(self, other: "UseKind") -> "UseKind":
        return max(self, other, key=list(UseKind).index)


class ColumnUse(NamedTuple):
    table: str
    column: str
    kind: UseKind


@dataclass(frozen=True)
class SourceStep:
    """A table that a model reads, and the name that its SQL has for it."""

    name: str
    schema: str
    identifier: str
    columns: tuple[str, ...]


@dataclass(frozen=True)
class ModelStep:
    name: str
    file: str
    # dbt's checksum of that file.
    code: str
    schema: str
    identifier: str
    columns: tuple[tuple[str, str], ...] = ()
    sources: tuple[SourceStep, ...] = ()
    sql: str | None = None
    # A seed's stored rows.
    rows: str | None = None
    # What each column is made from, and what decides which rows there are.
    uses: dict[str, tuple[ColumnUse, ...]] = field(default_factory=dict)
    row_uses: tuple[ColumnUse, ...] = ()
    # Why those two cannot be told.
    unknown: str | None = None

    def uses_of(self, column: str) -> tuple[ColumnUse, ...]:
        """Where it is unknown, every column of every source counts."""
        if self.unknown or column not in self.uses:
            every = ((source.name, name) for source in self.sources for name in source.columns)
            return tuple(ColumnUse(table, name, UseKind.TRANSFORMATION) for table, name in every)
        return (*self.uses[column], *self.row_uses)


@dataclass(frozen=True)
class DbtExposure:
    name: str
    owner: str | None


@dataclass(frozen=True)
class Build:
    """Each step comes after those that it reads, and the product's own is the last."""

    steps: tuple[ModelStep, ...]
    exposures: tuple[DbtExposure, ...] = ()

    def reached(self, bad: Mapping[str, Columns]) -> Columns:
        """Return the product's columns that some bad columns of its sources or steps can have changed."""
        found = dict(bad)
        for step in self.steps:
            if step.name not in bad:
                found[step.name] = _reached(step, found)
        return found[self.steps[-1].name]


def _reached(step: ModelStep, bad: Mapping[str, Columns]) -> Columns:
    read = [bad[source.name] for source in step.sources if bad.get(source.name, frozenset()) != frozenset()]
    if not read:
        return frozenset()

    def touched(uses: Iterable[ColumnUse]) -> bool:
        return any(use.column in (bad.get(use.table) or ()) for use in uses)

    if None in read or step.unknown or touched(step.row_uses):
        return None
    return frozenset(name for name, _ in step.columns if touched(step.uses_of(name)))


def either(one: Columns, other: Columns) -> Columns:
    return None if one is None or other is None else one | other


@cache
def _adapter() -> TypeAdapter[Build]:
    return TypeAdapter(Build)


def keep(store: Store, build: Build) -> str:
    return store.put_json("projects", asdict(build))


def read(store: Store, key: str) -> Build:
    return _adapter().validate_json(json.dumps(store.json(key)))


def attach(tx: Connection, version_id: int, key: str) -> None:
    add_all(tx, lineage.builds, [{"version_id": version_id, "steps": key}])


def keys_of(tx: Connection, version_ids: Collection[int]) -> dict[int, str]:
    return dict(rows_among(tx, select(lineage.builds), lineage.builds.c.version_id, sorted(version_ids)))


def latest_keys(tx: Connection) -> dict[str, tuple[str, str]]:
    """Return, by product, the code fingerprint and the stored steps of its latest build."""
    versions, builds = schema.versions, lineage.builds
    latest = select(func.max(versions.c.id)).join(builds).group_by(versions.c.product).correlate(None)
    latest = latest.where(*in_scope(tx, versions.c.product))
    found = select(versions.c.product, versions.c.code, builds.c.steps).join(builds).where(versions.c.id.in_(latest))
    return {row.product: (row.code, row.steps) for row in tx.execute(found)}
