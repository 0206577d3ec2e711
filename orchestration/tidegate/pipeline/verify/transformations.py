"""Accepted to transformed: a product against the inputs that it was built from, less the declared differences."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path

from tidegate import prose
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.factory import workspace_for
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import in_partition, stored_rows
from tidegate.grouping import grouped
from tidegate.next_action import NextAction
from tidegate.pipeline.verify.findings import Check, Explained, VerificationFinding, VerificationOutcome, differences
from tidegate.pipeline.verify.recorded import VersionInputs, read_recorded, sealed_finding, with_inputs_left
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import KeyRange
from tidegate.project.project import Product
from tidegate.project.reconciliation import Reconciliation, reconciliation
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import BatchState, Published
from tidegate.storage.records import batches


def verify_transformation(
    check: Check, context: Context, product: Product, by_partition: Mapping[str, Published], keys: KeyRange
) -> list[VerificationFinding]:
    name, declared = product.name, reconciliation(context.project, product)
    if not declared:
        message = f"The contract of {name} has no `reconcile` to say how its rows follow from its inputs."
        return [check.found(VerificationOutcome.UNDECLARED, message)]
    with context.ledger.read() as tx:
        recorded, left = (
            read_recorded(tx, [entry.basis for entry in by_partition.values()]),
            with_inputs_left(tx, by_partition),
        )
    sealed = sealed_finding(check, len(by_partition) - len(left))
    return [*(_reconcile(check, context, declared, left, recorded, keys) if left else ()), *sealed]


def _reconcile(
    check: Check,
    context: Context,
    declared: Reconciliation,
    by_partition: Mapping[str, Published],
    recorded: Mapping[str, VersionInputs],
    keys: KeyRange,
) -> list[VerificationFinding]:
    table, source, timezone = context.project.tables[check.table], declared.source, context.project.calendar.timezone
    context.progress(f"Reconciling {table.name} with {source.name}")
    typed = grouped(
        by_partition, lambda partition: files_of(recorded[by_partition[partition].basis.inputs].of(source.name))
    )
    with workspace_for(context.home) as space:
        inputs = [(context.store.paths(files), partitions) for files, partitions in typed.items()]
        # As in a build, where the project's zone says which day an instant falls on.
        expected, counted = space.from_tasks(partial(_take_steps, declared, table, timezone), inputs, timezone)
        counts = [sum(stage) for stage in zip(*counted, strict=True)]
        files = files_of(entry.version for entry in by_partition.values())
        published = space.relation(table, context.store.paths(files))
        left, right = (space.users_query(declared.grouped("side"), {"side": rows}) for rows in (expected, published))
        comparison = space.diff(left, right, declared.key, _tolerance(table, declared))
        made = space.count(published)
    explained = [
        Explained("deduplication" if step.deduplicate else "filter", before - after, step.reason)
        for step, (before, after) in zip(declared.steps, pairwise(counts), strict=True)
    ]
    if declared.aggregation:
        explained.append(Explained("aggregation", counts[-1] - made, declared.aggregation.reason))
    explained += _not_built_yet(context, table, source, recorded, keys)
    message = f"{prose.count(counts[0], 'row')} of {source.name} became {made:,}"
    if comparison.equal:
        return [check.matches(f"{message}, as declared.", explained=tuple(explained))]
    message += f". No declaration explains: {differences(comparison)}. Correct the model, or declare the difference."
    return [check.gap(message, explained=tuple(explained), comparison=comparison)]


def _take_steps(
    declared: Reconciliation, table: Table, timezone: str, local: LocalWorkspace, inputs: tuple[list[Path], list[str]]
) -> tuple[str, list[int]]:
    """Return the rows that some partitions should have, and their number before and after each step."""
    files, partitions = inputs
    rows = stored_rows(declared.source, files)
    own = " or ".join(in_partition(table, partition, timezone) for partition in partitions)
    stages = [f"(from {declared.after(steps, rows)} where {own})" for steps in range(len(declared.steps) + 1)]
    return f"from {stages[-1]}", [local.value(f"select count(*) from {stage}") for stage in stages]


def _tolerance(table: Table, declared: Reconciliation) -> CompareOptions:
    """Sums of floats depend on their order, so the contract's tolerances count. Its units are for other systems."""
    if not declared.key:
        return CompareOptions()
    settings, same_unit = table.comparison, {"factor": None}
    own = {name: each.model_copy(update=same_unit) for name, each in settings.columns.items()}
    return CompareOptions(
        numbers=settings.numbers.model_copy(update=same_unit),
        tolerance={name: each for name, each in own.items() if name in declared.columns and name not in declared.key},
    )


def _not_built_yet(
    context: Context, table: Table, source: Table, recorded: Mapping[str, VersionInputs], keys: KeyRange
) -> list[Explained]:
    if source.name not in context.project.feeds or source.load is Load.SNAPSHOT:
        return []
    if keys != KeyRange() and source.grain != table.grain:
        return []
    used = {batch.id for each in recorded.values() for batch in each.batches}
    with context.ledger.read() as tx:
        accepted = [batch for batch in batches.in_force(tx, source.name) if batch.state is BatchState.ACCEPTED]
    waiting = [batch for batch in accepted if batch.id not in used and batch.partition in keys]
    reason = f"{prose.count(len(waiting), 'accepted batch', 'accepted batches')}; see: {NextAction('status')}"
    return [Explained("not published yet", sum(batch.row_count or 0 for batch in waiting), reason)] if waiting else []
