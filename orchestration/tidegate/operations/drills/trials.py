"""Tries faults on feeds, one at a time. `sweep` is `drill --all`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tidegate import clock
from tidegate.errors import TidegateError, suggest
from tidegate.next_action import NextAction
from tidegate.operations.drills import proposals
from tidegate.operations.drills.alterations import alterations
from tidegate.operations.drills.faults import Alteration, Fault, FaultPlan, FeedProfile, Inapplicable
from tidegate.operations.drills.figures import moves
from tidegate.operations.drills.loads import LoadPlayer, LoadResult
from tidegate.operations.drills.project_copy import drills_folder, make_copy
from tidegate.operations.drills.rewind import RewindPoint, find_rewind_point
from tidegate.operations.drills.samples import CleanRows, sample
from tidegate.operations.drills.verdicts import Defence, Trial, TrialOutcome, defences, obstacle, outcome_of
from tidegate.pipeline.service_levels.misses import current_misses
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.records import releases
from tidegate.storage.records.state import LedgerState, read_state


@dataclass(frozen=True)
class Selection:
    """Which trials to make. None named means all."""

    feeds: Sequence[str] = ()
    faults: Sequence[Fault] = ()
    columns: Sequence[str] = ()

    def feeds_in(self, project: Project) -> list[str]:
        """Return the chosen feeds that have one of the chosen columns."""
        for name in self.feeds:
            if name not in project.feeds:
                raise TidegateError(f"{name} is no feed. {suggest(name, project.feeds)}")
        names = {feed: project.tables[feed].column_names for feed in self.feeds or project.feeds}
        known = {column for columns in names.values() for column in columns}
        for name in self.columns:
            if name not in known:
                of = " or ".join(names) if self.feeds else "any feed"
                raise TidegateError(f"{name} is no column of {of}. {suggest(name, known)}")
        return [feed for feed, own in names.items() if not self.columns or not set(own).isdisjoint(self.columns)]


@dataclass
class TrialRunner:
    """A copy, and what its clean load gives."""

    rehearsal: LoadPlayer
    state: LedgerState
    clean: LoadResult
    # By feed, the service levels that are missed even with its partition there, once that would count as late.
    missed_anyway: dict[str, set[tuple[str, str, str]]] = field(default_factory=dict)
    _profiles: dict[str, FeedProfile] = field(default_factory=dict)

    @property
    def context(self) -> Context:
        return self.rehearsal.context

    @property
    def edge(self) -> RewindPoint:
        return self.rehearsal.edge

    def profile(self, feed: str) -> FeedProfile:
        if feed not in self._profiles:
            with sample(self.context, self.edge.batches[feed]) as rows:
                self._profiles[feed] = rows.profile(self.state.accepted[feed])
        return self._profiles[feed]

    def plans(self, selection: Selection) -> list[tuple[str, FaultPlan]]:
        """Return each trial to make, by feed. A fault that cannot be tried on a feed is there once, to say so."""
        found: list[tuple[str, FaultPlan]] = []
        for feed, fault in product(selection.feeds_in(self.context.project), dict.fromkeys(selection.faults or Fault)):
            if feed not in self.edge.batches:
                found.append((feed, Inapplicable(fault, "")))
                continue
            plans = alterations(fault, self.profile(feed), selection.columns)
            found += ((feed, plan) for plan in (plans[:1] if self.obstacle(feed) else plans))
        return found

    def obstacle(self, feed: str) -> str | None:
        if feed not in self.edge.batches:
            return "it has no batch with rows that passed its rules"
        return obstacle(self.context.project, self.clean, feed)

    def attempt(self, feed: str, change: FaultPlan, *, whole: bool = False) -> Trial:
        """With `whole`, every feed comes again, so that the copy does not show which one was altered."""
        fault = change.fault
        if feed not in self.edge.batches:
            return Trial(feed, "", fault, TrialOutcome.UNTRIED, self.obstacle(feed) or "")
        partition = self.edge.batches[feed][0].partition
        if isinstance(change, Inapplicable):
            return Trial(feed, partition, fault, TrialOutcome.INAPPLICABLE, change.reason)
        if reason := self.obstacle(feed):
            return Trial(feed, partition, fault, TrialOutcome.UNTRIED, reason)
        with sample(self.context, self.edge.batches[feed]) as rows:
            if not rows.is_changed_by(change):
                return Trial(
                    feed, partition, fault, TrialOutcome.INAPPLICABLE, "it would change no row", change.columns
                )
        trial = self.load(feed, fault, change.words, lambda rows: rows.land(change), whole=whole)
        trial = replace(trial, columns=change.columns)
        if fault is Fault.LATE or (fault is Fault.MISSING and trial.fate is not TrialOutcome.STOPPED):
            trial = self._once_late(trial)
        return trial

    def with_proposal(self, trial: Trial, change: FaultPlan) -> Trial:
        missed = trial.fate in (TrialOutcome.FLAGGED, TrialOutcome.REACHED, TrialOutcome.UNNOTICED)
        if missed and isinstance(change, Alteration):
            return replace(trial, proposal=self._proposal(trial, change))
        return trial

    def load(self, feed: str, fault: str, words: str, land: Callable[[CleanRows], None], *, whole: bool) -> Trial:
        feeds = list(self.edge.batches) if whole else self.rehearsal.with_those_that_refer_to(feed)
        played = self.rehearsal.play(feeds, feed, land, to_the_end=whole)
        (stops, warnings), moved = defences(self.clean, played), moves(self.context, self.clean, played)
        partition = self.edge.batches[feed][0].partition
        return Trial(feed, partition, fault, outcome_of(stops, warnings, moved), words, (), stops, warnings, moved)

    def _once_late(self, trial: Trial) -> Trial:
        """The gate may wait, but readers go on with old figures unless a service level says that they are old."""
        watched = {trial.feed, *self.context.project.descendants(trial.feed)}
        new = self.misses_once_late(trial.feed) - self.missed_anyway[trial.feed]
        told: tuple[Defence, ...] = tuple(sorted({(name, kind) for name, kind, _ in new if name in watched}))
        return replace(trial, fate=outcome_of((), told, trial.moves), stopped_by=(), flagged_by=told)

    def _late_at(self, feed: str) -> datetime:
        """A partition is late past its deadline. Without one, it is late when the next is about to end."""
        table, calendar = self.context.project.tables[feed], self.context.project.calendar
        assert table.grain
        key, minute = self.edge.batches[feed][0].partition, timedelta(minutes=1)
        due = table.service.deadline(calendar, table.grain, key)
        return due + minute if due else calendar.ends(table.grain, table.grain.shift(key, 1)) - minute

    def misses_once_late(self, feed: str) -> set[tuple[str, str, str]]:
        with clock.fixed_at(self._late_at(feed)), self.context.ledger.read() as tx:
            return {(miss.subject, miss.kind, miss.partition) for miss in current_misses(tx, self.context)}

    def _proposal(self, trial: Trial, change: Alteration) -> proposals.ProposedRule | None:
        project = self.context.project
        table = project.tables[trial.feed]
        if change.query is None:
            if table.service.deadlines or (trial.fate is TrialOutcome.FLAGGED and not trial.moves):
                return None
            return proposals.deadline(table)
        for name, rule in trial.flagged_by:
            if any(each.id == rule for each in project.tables[name].rules):
                return proposals.stricter(project.tables[name], rule)
        with sample(self.context, self.edge.batches[trial.feed]) as rows:
            return proposals.propose(rows, self.profile(trial.feed), change, self.state)


def check_ready(real: Context, selection: Selection | None = None) -> None:
    if selection:
        selection.feeds_in(real.project)
    with real.ledger.read() as tx:
        if not releases.latest_number(tx):
            raise TidegateError(
                f"A drill alters data that was published, and nothing is published yet. Start with: {NextAction('run')}"
            )


def set_up(real: Context, root: Path, chosen: Mapping[str, str] | None = None) -> TrialRunner:
    """Copy the project into `root`, and load its newest partitions again, or the `chosen` ones, with no fault."""
    context = make_copy(real, root)
    with context.ledger.read() as tx:
        state = read_state(tx)
        rehearsal = LoadPlayer(context, find_rewind_point(tx, context.project, state, chosen))
    rehearsal.keep_start()
    real.progress("Loading the clean batches, to compare with")
    runner = TrialRunner(rehearsal, state, rehearsal.play(rehearsal.edge.batches))
    dated = (feed for feed in runner.edge.batches if context.project.tables[feed].grain)
    runner.missed_anyway.update((feed, runner.misses_once_late(feed)) for feed in dated)
    return runner


@contextmanager
def throwaway(real: Context, chosen: Mapping[str, str] | None = None) -> Iterator[TrialRunner]:
    with TemporaryDirectory(prefix="all-", dir=drills_folder(real.home)) as folder:
        yield set_up(real, Path(folder), chosen)


def sweep(real: Context, selection: Selection) -> list[Trial]:
    check_ready(real, selection)
    found = []
    with throwaway(real) as runner:
        work = runner.plans(selection)
        total, position = sum(isinstance(change, Alteration) for _, change in work), 0
        for feed, change in work:
            if isinstance(change, Alteration):
                position += 1
                where = ".".join((feed, *change.columns[:1]))
                real.progress(f"Trying {change.fault} on {where} ({position} of {total})")
            found.append(runner.with_proposal(runner.attempt(feed, change), change))
    return found
