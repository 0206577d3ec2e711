"""How rebuilt rows differ from published ones, and who reads them."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate import sql
from tidegate.engines.compare.comparison import compare
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import rows_digest, stored_rows
from tidegate.operations.adoption.preview.results import ChangePreview, Consumer, ProductChange
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.totals.kinds import summed_columns
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.records.differences import Total
from tidegate.storage.records.state import LedgerState


def effect_on(
    context: Context, state: LedgerState, built: Sequence[Version], why: str, earlier: Project | None
) -> ProductChange:
    """`built` are versions of one product, and `earlier` is the project that published it."""
    name, partitions = built[0].product, tuple(each.partition for each in built if each.partition)
    context.progress(f"Comparing {name}")
    new, old = context.project.tables[name], (earlier or context.project).tables[name]
    by_partition = state.published.get(name, {})
    rebuilt = [each for each in built if each.partition in by_partition]
    published = [by_partition[each.partition].version for each in rebuilt]
    left, right = (
        stored_rows(table, context.store.paths(files_of(held))) for table, held in ((old, published), (new, built))
    )
    with open_workspace(context.home.settings.memory_limit) as space:
        renamed = _renames(space, old, left, new, stored_rows(new, context.store.paths(files_of(rebuilt))))
        names = [renamed.get(column, column) for column in old.column_names]
        if not set(names) & set(new.column_names):
            before, after = (sum(each.row_count for each in side) for side in (published, built))
            whole = ProductChange(name, why, partitions, before, after, added=after, removed=before)
            return replace(whole, added_columns=new.column_names, removed_columns=old.column_names)
        key = new.key if set(new.key) <= set(names) else ()
        found = compare(space, f"(from {left} as published({sql.names(names)}))", right, key, CompareOptions(samples=0))
    # A change that drops a classification does not get to see the sums.
    for project in filter(None, (earlier, context.project)):
        found = masker_for(replace(context, project=project), name).comparison(found)
    adding = summed_columns(context, name)
    return ProductChange(
        name,
        why,
        partitions,
        found.left_rows,
        found.right_rows,
        added=found.extra,
        removed=found.missing,
        changed=found.changed + found.unequal_duplicates,
        changed_columns=tuple(column.name for column in found.columns if column.changed),
        added_columns=found.extra_columns,
        removed_columns=found.missing_columns,
        retyped_columns=found.retyped_columns,
        totals=tuple(
            Total(column.name, column.left_sum, column.right_sum)
            for column in found.columns
            if column.left_sum is not None and column.right_sum is not None and column.left_sum != column.right_sum
            # The earlier project masks it under its old name only.
            if column.name in adding and column.name not in renamed.values()
        ),
        renamed_columns=renamed,
    )


def _renames(space: LocalWorkspace, old: Table, old_rows: str, new: Table, new_rows: str) -> dict[str, str]:
    """Pair each column that is gone with a new one of the same type that holds the same values."""

    def contents(table: Table, rows: str, other: Table) -> dict[str, object]:
        return {
            column.name: (column.type, space.row(rows_digest(Table("", (column,)), rows)))
            for column in table.columns
            if column.name not in other.column_names
            and space.value(f"select count({sql.name(column.name)}) from {rows}")
        }

    added, found = contents(new, new_rows, old), {}
    for name, held in contents(old, old_rows, new).items():
        if (twin := next((other for other in added if added[other] == held), None)) is not None:
            found[name] = twin
            del added[twin]
    return found


def consumers_of(context: Context, deployed: Project, found: ChangePreview) -> list[Consumer]:
    """Return the exposures that would get other rows, or none because their product would be blocked or gone."""
    assert context.dbt
    project, blocked = context.project, {failure.table for failure in found.failures if failure.blocks}
    stopped = {*found.removed_products, *blocked, *(below for name in blocked for below in project.descendants(name))}

    def affected(products: Sequence[str], columns: tuple[str, ...] | None = None) -> tuple[str, ...]:
        changed = {effect.product for effect in found.effects if effect.reaches(columns)}
        return tuple(name for name in products if name in stopped or name in changed)

    consumers = {
        name: Consumer(name, copy.owner, affected(copy.products, None if copy.where else copy.columns), copy.target)
        for name, copy in (deployed.copies | project.copies).items()
    }
    by_node = {product.node: name for name, product in (deployed.products | project.products).items()}
    for exposure in context.dbt.document()["exposures"].values():
        read = [by_node[node] for node in exposure["depends_on"]["nodes"] if node in by_node]
        owner = exposure["owner"].get("name") or exposure["owner"].get("email")
        owner = ", ".join(owner) if isinstance(owner, list) else owner
        consumers.setdefault(exposure["name"], Consumer(exposure["name"], owner, affected(read)))
    return [consumer for consumer in consumers.values() if consumer.products]
