"""What the ledger says of a run's partitions, as Dagster events.

A range run would otherwise mark every partition in its range as materialised, quarantined ones included. So the
assets yield no outputs, and each partition that is really there gets its own event.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import dagster as dg

from tidegate.defs.catalog import Catalog
from tidegate.defs.checks import Judged, copy_checks, gate_check, rule_checks
from tidegate.defs.partitioning import dagster_key
from tidegate.delivery.records import Stage, last_attempt
from tidegate.delivery.targets import targets_of
from tidegate.ledger import audits
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, BatchState, Outcome, Published, Result
from tidegate.ledger.state import read_state
from tidegate.pipeline import wording
from tidegate.pipeline.runs import Report
from tidegate.policy.screens import screen_for
from tidegate.project.partitions import Grain, KeyRange, Period
from tidegate.project.rules import Group, Severity
from tidegate.verify.verifying import verify_copies


@dataclass
class Telling:
    """`shown` are the assets that the run was launched for, over `period`. Whatever else it changed is told too."""

    context: Context
    catalog: Catalog
    report: Report
    shown: frozenset[dg.AssetKey] = frozenset()
    period: Period = Period()

    def __post_init__(self) -> None:
        with self.context.ledger.read() as tx:
            self._state = read_state(tx)
            targets = targets_of(self.context)
            self._delivered = [(target, last_attempt(tx, target.name, Stage.DONE)) for target in targets]

    def materializations(self) -> Iterator[dg.AssetMaterialization]:
        for name in self.context.project.feeds:
            for partition, group in groupby(self._batches(name), lambda batch: batch.partition):
                held = list(group)
                if all(batch.state is BatchState.ACCEPTED for batch in held):
                    files = ", ".join(f"{batch.name} (batch {batch.id})" for batch in held)
                    yield self._event(name, partition, sum(batch.row_count or 0 for batch in held), files=files)
        yield from self._models()
        for name in self.context.project.products:
            for partition, entry in self._published(name).items():
                yield self._event(
                    name, partition, entry.version.row_count, release=entry.release, label=entry.label.value
                )
        written = {delivery.copy: bool(delivery.release) for delivery in self.report.deliveries}
        for target, last in self._delivered:
            key = self.catalog.targets.get(target.name)
            if key and last and written.get(target.name, key in self.shown):
                metadata = {"path": target.shown, "release": last.release_id}
                yield dg.AssetMaterialization(key, metadata=metadata)  # type: ignore[arg-type]

    def checks(self) -> Iterator[dg.AssetCheckResult]:
        for name, key in self.catalog.tables.items():
            if name in self.context.project.feeds:
                yield from rule_checks(self.context, name, key, [self._judged(batch) for batch in self._batches(name)])
            elif name in self.context.project.products:
                verdicts = [verdict for verdict in self.report.decision.verdicts.values() if verdict.product == name]
                judged = [
                    Judged(
                        v.partition,
                        wording.verdict_results(self.context, v),
                        None,
                        frozenset(w.rule for w in v.waivers),
                    )
                    for v in verdicts
                ]
                standing = {
                    p: e for p, e in self._published(name).items() if (name, p) not in self.report.decision.verdicts
                }
                yield from rule_checks(self.context, name, key, judged + self._audited(name, standing))
                if verdicts or standing:
                    yield gate_check(self.context, key, verdicts)
        if names := self._copies_to_read():
            yield from copy_checks(self.catalog.copies, verify_copies(self.context, names))

    def _copies_to_read(self) -> list[str]:
        """Reading a copy back takes time, so a run reads those that it wrote, or that it was launched for alone."""
        touched = {delivery.copy for delivery in self.report.deliveries}
        alone = self.shown.isdisjoint(self.catalog.tables.values())
        return [
            name
            for name, key in self.catalog.copies.items()
            if name in self.context.project.copies and (name in touched or (alone and key in self.shown))
        ]

    def _keys(self, name: str) -> KeyRange:
        """Return the partitions of a table that the run was launched for."""
        if self.catalog.tables.get(name) not in self.shown:
            return KeyRange(KeyRange.last, "")
        return self.context.project.calendar.overlapping(self.context.project.tables[name].grain, self.period)

    def _batches(self, feed: str) -> list[Batch]:
        keys, touched = self._keys(feed), {batch.partition for batch in self.report.taken if batch.feed == feed}
        held = [*self._state.accepted.get(feed, []), *self._state.quarantined.get(feed, [])]
        told = [batch for batch in held if batch.partition in keys or batch.partition in touched]
        return sorted(told, key=lambda batch: batch.partition) if feed in self.catalog.tables else []

    def _published(self, product: str) -> dict[str, Published]:
        keys, decision = self._keys(product), self.report.decision
        passing = {version.partition for version in decision.passing if version.product == product}
        return {
            partition: entry
            for partition, entry in self._state.published.get(product, {}).items()
            if product in self.catalog.tables
            and (
                partition in passing and self.report.request.publish
                if (product, partition) in decision.verdicts
                else partition in keys
            )
        }

    def _models(self) -> Iterator[dg.AssetMaterialization]:
        """A model between feeds and products leaves no rows behind. It counts as built where a product was."""
        project = self.context.project
        for node, key in self.catalog.models.items():
            grain, partitions = self.catalog.grains.get(key), set[str]()
            for name, product in project.products.items():
                verdicts = [v for v in self.report.decision.verdicts.values() if v.product == name]
                built = {v.partition for v in verdicts if v.version and v.version.rows} | self._published(name).keys()
                for partition in built if node in product.nodes else ():
                    if grain is None:
                        partitions.add("")
                    elif product.table.grain or key in self.shown:
                        own = (
                            project.calendar.period(product.table.grain, partition)
                            if product.table.grain
                            else self.period
                        )
                        keys = project.calendar.overlapping(grain, own)
                        partitions.update(grain.keys(keys.first, keys.last) if own.start and own.end else ())
            for partition in sorted(partitions):
                yield dg.AssetMaterialization(key, partition=_partition(grain, partition))

    def _event(self, name: str, partition: str, rows: int, **facts: str | int) -> dg.AssetMaterialization:
        grain = self.context.project.tables[name].grain
        count = {"dagster/partition_row_count" if grain else "dagster/row_count": rows}
        return dg.AssetMaterialization(
            self.catalog.tables[name], partition=_partition(grain, partition), metadata={**count, **facts}
        )

    def _judged(self, batch: Batch) -> Judged:
        results = wording.batch_results(self.context, batch)
        if batch.found_bad:
            cause = wording.quarantine_cause(self.context, batch)
            results.append(Result("found_bad", Group.SCHEMA, Severity.ERROR, Outcome.FAILED, message=cause))
        excused = frozenset(result.rule for result in results if batch.state is BatchState.ACCEPTED and result.blocks)
        return Judged(batch.partition, results, batch.name, excused)

    def _audited(self, name: str, published: dict[str, Published]) -> list[Judged]:
        with self.context.ledger.read() as tx:
            found = audits.latest_results(tx, self.context.store, [entry.basis.id for entry in published.values()])
        screen = screen_for(self.context, name)
        return [
            Judged(p, screen.results(found[e.basis.id]), None, frozenset(r.rule for r in found[e.basis.id] if r.blocks))
            for p, e in published.items()
        ]


def _partition(grain: Grain | None, partition: str) -> str | None:
    return dagster_key(grain, partition) if grain else None
