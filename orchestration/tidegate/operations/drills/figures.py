"""How far a fault moved the published figures, against the same load without it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.operations.drills.loads import LoadResult
from tidegate.project.contracts.tables import Column, Table
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Published


@dataclass(frozen=True)
class Move:
    product: str
    column: str
    # How many of its cells differ, are new or are gone.
    cells: int
    # Of a number: its sums, and the largest change of one cell in percent.
    clean: Decimal | None = None
    altered: Decimal | None = None
    worst_percent: float | None = None

    @property
    def name(self) -> str:
        return f"{self.product}.{self.column}"

    @property
    def percent(self) -> float | None:
        if not self.clean or self.altered is None:
            return None
        return float(100 * (self.altered - self.clean) / abs(self.clean))


def moved_partitions(clean: LoadResult, altered: LoadResult) -> dict[str, list[tuple[Published, Published]]]:
    found: dict[str, list[tuple[Published, Published]]] = {}
    for product, partition in sorted(altered.decision.released):
        right, wrong = clean.published.get(product, {}).get(partition), altered.published[product][partition]
        if right and right.version.digest != wrong.version.digest:
            found.setdefault(product, []).append((right, wrong))
    return found


def moves(context: Context, clean: LoadResult, altered: LoadResult) -> tuple[Move, ...]:
    """Return them with the products furthest downstream first."""
    moved, found = moved_partitions(clean, altered), list[Move]()
    with open_workspace(context.home.settings.memory_limit) as space:
        for name in filter(moved.__contains__, reversed(context.project.products)):
            table = context.project.tables[name]
            files = ([entry.version.rows or "" for entry in side] for side in zip(*moved[name], strict=True))
            own = _compare(space, table, [stored_rows(table, context.store.paths(keys)) for keys in files])
            hides = masker_for(context, name).hides
            found += (replace(move, clean=None, altered=None) if hides(move.column) else move for move in own)
    return tuple(found)


def _compare(space: LocalWorkspace, table: Table, sides: Sequence[str]) -> Iterator[Move]:
    # Where rows only came or went, every column differs, and the key's are the ones that say so.
    ordinary = [column for column in table.columns if column.name not in table.key]
    for column in ordinary or table.columns:
        cells = sql.names(dict.fromkeys((*table.key, column.name)))
        differing = max(
            space.value(f"select count(*) from (select {cells} from {one} except all select {cells} from {other})")
            for one, other in (sides, reversed(sides))
        )
        if differing:
            yield Move(table.name, column.name, differing, *_sizes(space, table, column, *sides))


def _sizes(
    space: LocalWorkspace, table: Table, column: Column, clean: str, altered: str
) -> tuple[Decimal | None, Decimal | None, float | None]:
    if not column.is_numeric:
        return None, None, None
    name = sql.name(column.name)
    sums = f"select coalesce(sum({name}) filter (isfinite({name}::double)), 0) from"
    same = " and ".join(f"a.{sql.name(part)} is not distinct from b.{sql.name(part)}" for part in table.key) or "false"
    change = f"100 * (b.{name}::double - a.{name}::double) / abs(a.{name}::double)"
    changes = f"select {change} as change from {clean} a join {altered} b on {same}"
    worst = space.value(f"select arg_max(change, abs(change)) from ({changes}) where isfinite(change)")
    return Decimal(str(space.value(f"{sums} {clean}"))), Decimal(str(space.value(f"{sums} {altered}"))), worst
