"""Plays loads in a drill's copy, each from the same start, with the real intake, dbt and gate."""

import shutil
import sqlite3
import uuid
from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from tidegate import clock
from tidegate.operations.drills.rewind import RewindPoint, rewind
from tidegate.operations.drills.samples import CleanRows, sample
from tidegate.operations.runs.requests import covering
from tidegate.pipeline.build.builder import Builder
from tidegate.pipeline.gate.plan import Scope, make_plan
from tidegate.pipeline.intake.new_files import take_in
from tidegate.pipeline.release import publication
from tidegate.pipeline.release.survey import GateDecision
from tidegate.project.contracts.rules import Group, Severity
from tidegate.project.drill_isolation import LANDING, TOTALS
from tidegate.project.partitions import KeyRange, Period
from tidegate.quality.classification.exposures import read_exposures
from tidegate.quality.lineage.parent_run import ending
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState, Outcome, Result, Version
from tidegate.storage.records import audits
from tidegate.storage.records.releases import PublishedPartitions
from tidegate.storage.records.state import read_state


@dataclass(frozen=True)
class LoadResult:
    batches: list[Batch]
    # By table, the results that are no pass.
    breaches: dict[str, list[Result]]
    decision: GateDecision = field(default_factory=lambda: GateDecision({}))
    published: PublishedPartitions = field(default_factory=dict)


@dataclass(frozen=True)
class LoadPlayer:
    context: Context
    edge: RewindPoint

    @property
    def start(self) -> Path:
        return self.context.home.state / "start.sqlite"

    def keep_start(self) -> None:
        _restore(Path(self.context.home.ledger), self.start)

    def go_to_start(self) -> None:
        _restore(self.start, Path(self.context.home.ledger))

    def with_those_that_refer_to(self, feed: str) -> list[str]:
        """Another feed's rules can be what finds the fault, so such feeds come again too."""
        found = [feed]
        for name, other in self.context.project.feeds.items():
            consulted = {table for rule in other.table.rules for table in rule.other_tables}
            if name in self.edge.batches and name != feed and not consulted.isdisjoint(found):
                found.append(name)
        return found

    def play(
        self,
        feeds: Collection[str],
        altered: str | None = None,
        land: Callable[[CleanRows], None] = CleanRows.land,
        *,
        to_the_end: bool = False,
    ) -> LoadResult:
        """Load `feeds` again: `land` lands the `altered` one, and the others land clean.

        dbt is slow, so a load ends where that batch is quarantined, unless it is played `to_the_end`.
        """
        context = replace(self.context, run=str(uuid.uuid4()))
        self.go_to_start()
        for folder in (LANDING, TOTALS):
            shutil.rmtree(context.home.path(folder), ignore_errors=True)
        with clock.fixed_at(self.edge.moment), ending(context):
            rewind(context, self.edge, feeds)
            first = [altered] if altered and not to_the_end and self._stands_alone(altered, feeds) else list(feeds)
            taken = self._take_in(context, {feed: land if feed == altered else CleanRows.land for feed in first})
            if not to_the_end and any(b.feed == altered and b.state is BatchState.QUARANTINED for b in taken):
                return LoadResult(taken, _breaches(context, taken))
            taken += self._take_in(context, {feed: CleanRows.land for feed in feeds if feed not in first})
            return self._publish(context, feeds, LoadResult(taken, _breaches(context, taken)))

    def _stands_alone(self, feed: str, feeds: Collection[str]) -> bool:
        """If its rules read none of the other feeds, it can be judged before they land."""
        consulted = {table for rule in self.context.project.tables[feed].rules for table in rule.other_tables}
        return (consulted - {feed}).isdisjoint(feeds)

    def _take_in(self, context: Context, landings: Mapping[str, Callable[[CleanRows], None]]) -> list[Batch]:
        wanted = {}
        for feed, land in landings.items():
            with sample(context, self.edge.batches[feed]) as rows:
                land(rows)
                wanted[feed] = KeyRange(rows.partition, rows.partition)
        return list(take_in(context, wanted).taken.values()) if wanted else []

    def _publish(self, context: Context, feeds: Collection[str], played: LoadResult) -> LoadResult:
        project = context.project
        below = {name for feed in feeds for name in project.descendants(feed)}
        period = covering(project, list(self.edge.partition_ids)) or Period()
        scope = Scope(tuple(name for name in project.products if name in below), period)
        with context.ledger.read() as tx:
            state = read_state(tx)
            plan = make_plan(tx, project, state, scope)
        if plan.builds:
            Builder(context, state, plan).build_all()
        decision = publication.release(context, plan, scope)
        breaches = dict(played.breaches)
        for verdict in decision.verdicts.values():
            breaches.setdefault(verdict.product, []).extend(_no_pass(verdict.results))
        with context.ledger.read() as tx:
            state = read_state(tx)
            new = {(Batch, batch.id) for batch in played.batches} | {(Version, v.id) for v in decision.passing}
            for exposure in read_exposures(tx, project, state):
                fresh = (found for item, found in exposure.found if (type(item), item.id) in new)
                columns = dict.fromkeys(column for found in fresh for column in found)
                scanned = [Result(f"scan.{name}", Group.SCHEMA, Severity.WARNING, Outcome.FAILED) for name in columns]
                breaches[exposure.table] = [*breaches.get(exposure.table, ()), *scanned]
        return LoadResult(played.batches, breaches, decision, state.published)


def _breaches(context: Context, taken: list[Batch]) -> dict[str, list[Result]]:
    found: dict[str, list[Result]] = {}
    with context.ledger.read() as tx:
        for batch in taken:
            assert batch.audit_id
            found.setdefault(batch.feed, []).extend(_no_pass(audits.get(tx, batch.audit_id).results))
    return found


def _no_pass(results: Collection[Result]) -> list[Result]:
    return [result for result in results if result.outcome is not Outcome.PASSED]


def _restore(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)
