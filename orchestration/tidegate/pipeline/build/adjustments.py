"""Under `compensate`, readers keep the rows that they have, and get adjustment rows that bring the net right.

A version's own rows stay what the model gave. Rules, downstream products and rebuilds use those.
"""

from dataclasses import replace
from functools import partial

from tidegate import sql
from tidegate.engines.errors import BadData
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import near_files
from tidegate.engines.relations import stored_rows
from tidegate.pipeline.labels.snapshots import rows_as_read
from tidegate.project.contracts.tables import ADJUSTMENT, Table
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.store.files import Store

_SIGN = f"{sql.RESERVED_PREFIX}sign"


def with_adjustments(context: Context, table: Table, before: Version, version: Version) -> Version:
    assert before.rows and version.rows
    if before.digest == version.digest:
        return replace(version, follows=before.id, adjusted=before.adjusted, adjusted_count=before.adjusted_count)
    keys = before.adjusted or before.rows, before.rows, version.rows
    with near_files(context.home) as near:
        adjusted, count = near.run(partial(_store_adjusted, context.store, table, keys))
    return replace(version, follows=before.id, adjusted=adjusted, adjusted_count=count)


def _store_adjusted(store: Store, table: Table, keys: tuple[str, str, str], space: LocalWorkspace) -> tuple[str, int]:
    """`keys` are of what readers have, of the model's earlier rows and of its new ones."""
    read = rows_as_read(table, store.paths(keys[:1]))
    old, new = (stored_rows(table, [path]) for path in store.paths(keys[1:]))
    try:
        file = space.write_parquet(_adjusted(table, read, old, new, widen=False))
    except BadData:
        # The step between two values can be larger than their type allows.
        file = space.write_parquet(_adjusted(table, read, old, new, widen=True))
    return store.put("versions", file, ".parquet"), space.value(f"select count(*) from {sql.read_parquet([file])}")


def _adjusted(table: Table, read: str, old: str, new: str, *, widen: bool) -> str:
    """A row that changed outside its amounts is reversed, and entered again."""
    others = [name for name in table.column_names if name not in table.amounts]
    number, amounts = sql.name(ADJUSTMENT), [(sql.name(name), table.column(name).type) for name in table.amounts]
    sums = [
        f"(coalesce(sum({name}) filter ({_SIGN} = 1), 0) - coalesce(sum({name}) filter ({_SIGN} = -1), 0))"
        f"::{_widest(type) if widen else type} as {name}"
        for name, type in amounts
    ]
    # Rows on both sides drop out first, so that sums of floats cannot differ by their order alone.
    moved = (
        f"select *, -1 as {_SIGN} from (from {old} except all from {new}) union all "
        f"select *, 1 from (from {new} except all from {old})"
    )
    steps = f"select {', '.join([*map(sql.name, others), *sums])}, sum({_SIGN}) as {_SIGN} from ({moved}) group by all"
    matters = " or ".join(f"{name} <> 0" for name in (_SIGN, *(name for name, _ in amounts)))
    key = list(map(sql.name, table.key))
    last = f"select {', '.join([*key, f'max({number}) as {number}'])} from {read} group by all"
    same = " and ".join(f"step.{name} is not distinct from last.{name}" for name in key) or "true"
    columns = ", ".join(f"step.{sql.name(name)}" for name in table.column_names)
    within = f"partition by {', '.join(f'step.{name}' for name in key)}" if key else ""
    position = f"row_number() over ({within} order by step.{_SIGN}, {columns})"
    added = (
        f"select {columns}, (coalesce(last.{number}, 0) + {position})::integer as {number} "
        f"from (from ({steps}) where {matters}) as step left join ({last}) as last on {same}"
    )
    order = sql.names(dict.fromkeys((*table.key, ADJUSTMENT, *table.column_names)))
    return f"from (from {read} union all by name {added}) order by {order}"


def _widest(type: str) -> str:
    return f"DECIMAL(38,{type.partition(',')[2]}" if type.startswith("DECIMAL") else "DECIMAL(38,0)"
