"""How rebuilt rows differ from published ones, and who reads them."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.engines.relations import stored_rows
from tidegate.engines.workspace import open_workspace
from tidegate.operations.adoption.preview.results import ChangePreview, Consumer, ProductChange
from tidegate.project.project import Project
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.compare.comparison import compare
from tidegate.quality.compare.options import CompareOptions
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
    published = [by_partition[each.partition].version for each in built if each.partition in by_partition]
    if not set(old.column_names) & set(new.column_names):
        before, after = (sum(each.row_count for each in side) for side in (published, built))
        whole = ProductChange(name, why, partitions, before, after, added=after, removed=before)
        return replace(whole, added_columns=new.column_names, removed_columns=old.column_names)
    sides = (
        stored_rows(table, context.store.paths(files_of(held))) for table, held in ((old, published), (new, built))
    )
    with open_workspace(context.home.settings.memory_limit) as space:
        key = new.key if set(new.key) <= set(old.column_names) else ()
        found = compare(space, next(sides), next(sides), key, CompareOptions(samples=0))
    # A change that drops a classification does not get to see the sums.
    for project in filter(None, (earlier, context.project)):
        found = masker_for(replace(context, project=project), name).comparison(found)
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
        ),
    )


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
