"""Runs today's rules over archived batches, and changes nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tidegate import prose
from tidegate.engines.factory import workspace_for
from tidegate.pipeline.intake.batch_audit import audit_batch
from tidegate.pipeline.intake.batch_context import BatchContext, is_rival, parts_of, whole_table
from tidegate.pipeline.intake.batch_monitors import history_for, whole_loads
from tidegate.project.contracts.rules import Group
from tidegate.project.partitions import Period
from tidegate.quality.rules.rule_context import rule_context_for
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState, Outcome, Result
from tidegate.storage.records import answers, batches
from tidegate.storage.records.allowances import read_allowances
from tidegate.storage.store.files import Store

_MAY_LAST = (Group.DRIFT, Group.MONITORS)


@dataclass(frozen=True)
class Replayed:
    batch: Batch
    results: tuple[Result, ...]

    @property
    def breaches(self) -> list[Result]:
        return [r for r in self.results if (r.blocks or r.warns) and r.outcome is not Outcome.SKIPPED]


@dataclass(frozen=True)
class Overlay(Store):
    """Reads the real store, and writes to a folder that is thrown away."""

    real: Store

    def file(self, key: str) -> Path:
        return super().file(key) if (self.root / key).exists() else self.real.file(key)


def replay(context: Context, feed: str, period: Period) -> Iterator[Replayed]:
    """Judge each standing batch, in order, against those before it that would have been accepted.

    A batch that only drifted, or was unusual, stays in the baseline. Otherwise one real shift would fail every batch
    after it, and hide whatever else happened.
    """
    project, table = context.project, context.project.tables[feed]
    keys = project.calendar.overlapping(table.grain, period)
    with context.ledger.read() as tx:
        held = list({batch.name: batch for batch in batches.in_force(tx, feed)}.values())
        # Monitors hold each load of a whole table to those that it replaced.
        replaced = whole_loads(tx, context, feed)
        held = sorted({*replaced, *held}, key=lambda batch: batch.id) if replaced else held
        given, allowances = answers.of_table(tx, feed), read_allowances(tx)
        named = {name for each in (table, *table.earlier) for rule in each.rules for name in rule.other_tables}
        tables = {name: whole_table(tx, project, name) for name in named}
    kept = [batch for batch in held if batch.partition < keys.first and batch.state is BatchState.ACCEPTED]
    chosen = [batch for batch in held if batch.partition in keys and not (batch.expired or batch.is_early)]
    with workspace_for(context.home) as space:
        apart = replace(context, store=Overlay(space.local.folder / "store", context.store))
        runner = RuleRunner(space, apart.store)
        for position, batch in enumerate(chosen, 1):
            context.progress(f"Replaying {prose.subject(feed, batch.partition)} ({position} of {len(chosen)})")
            versions = [table, *(older for older in table.earlier if older.contract_version == batch.contract_version)]
            parts, whole = parts_of(each for each in kept if not is_rival(table, batch.name, each)), tables.__getitem__
            arounds = (rule_context_for(each, batch.partition, parts, whole, allowances) for each in versions)
            history = history_for(context, feed, batch.partition, batch.name, kept, given, allowances)
            batch_context = BatchContext((), tuple(zip(versions, arounds, strict=True)), (), "", history)
            audit = audit_batch(apart, runner, batch, batch_context, ask_source=False)
            replayed = Replayed(batch, audit.results)
            if not any(result.blocks and result.group not in _MAY_LAST for result in replayed.breaches):
                kept.append(replace(batch, rows=audit.rows))
            yield replayed
