"""Which columns of feeds and products end up in a product's columns."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, select

from tidegate.project.contracts.tables import TableColumn
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.steps import Build, UseKind
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, rows_among
from tidegate.storage.ledger.schema import lineage, policy

# A column that only joins, filters, groups or sorts rows leaves none of its values in them.
_CARRYING = (*UseKind.direct(), UseKind.CONDITIONAL)


@dataclass(frozen=True)
class Flow:
    columns: dict[str, list[TableColumn]]
    # The same for the columns of the models on the way, by folded name. A dbt test's failing rows come from those.
    between: dict[str, list[TableColumn]] = field(default_factory=dict)
    # All that bears on the product, be it only on which rows it has.
    used: list[TableColumn] = field(default_factory=list)


def flow_of(build: Build) -> Flow:
    carried: dict[TableColumn, set[TableColumn]] = {}
    used: dict[TableColumn, set[TableColumn]] = {}
    for step in build.steps:
        for column, _ in step.columns:
            uses = step.uses_of(column)
            carried[step.name, column] = _behind(carried, (use[:2] for use in uses if use.kind in _CARRYING))
            used[step.name, column] = _behind(used, (use[:2] for use in uses))
    product = build.steps[-1]
    between: dict[str, set[TableColumn]] = {}
    for (_, column), places in carried.items():
        between.setdefault(column.casefold(), set()).update(places)
    return Flow(
        {column: sorted(carried[product.name, column]) for column, _ in product.columns},
        {name: sorted(places) for name, places in between.items()},
        sorted(_behind(used, ((product.name, column) for column, _ in product.columns))),
    )


def _behind(known: dict[TableColumn, set[TableColumn]], places: Iterable[TableColumn]) -> set[TableColumn]:
    return {source for place in places for source in known.get(place, {place})}


def record_new(context: Context) -> None:
    """Work out the flow of each build that has none yet."""
    recorded = select(policy.flows.c.steps)
    lacking = select(lineage.builds.c.steps).where(lineage.builds.c.steps.not_in(recorded)).distinct()
    with context.ledger.read() as tx:
        keys = list[str](tx.scalars(lacking))
    if made := {key: asdict(flow_of(steps.read(context.store, key))) for key in keys}:
        with context.ledger.write() as tx:
            new = made.keys() & set[str](tx.scalars(lacking))
            add_all(tx, policy.flows, [{"steps": key, "flow": made[key]} for key in new])


def read(tx: Connection, keys: Collection[str]) -> dict[str, Flow]:
    def places(listed: Iterable[list[str]]) -> list[TableColumn]:
        return [(table, column) for table, column in listed]

    return {
        row.steps: Flow(
            {name: places(listed) for name, listed in row.flow["columns"].items()},
            {name: places(listed) for name, listed in row.flow["between"].items()},
            places(row.flow["used"]),
        )
        for row in rows_among(tx, select(policy.flows), policy.flows.c.steps, sorted(keys))
    }
