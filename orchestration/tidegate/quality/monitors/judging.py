"""Holds one load to its history, and gives one result for it, however many figures moved."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tidegate import prose
from tidegate.engines.errors import EngineError
from tidegate.engines.profiles.profiling import Profiled
from tidegate.engines.profiles.stored_rows import as_stored
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.rules import FINDING_PREFIX, MONITORS, Group, Reference, Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.settings.monitors import Sensitivity
from tidegate.quality.monitors import definitions as kinds
from tidegate.quality.monitors import evidence, wording
from tidegate.quality.monitors.charts import chart_of
from tidegate.quality.monitors.deviations import Deviation, Load, Measured, Watched, measure, of_new_rows
from tidegate.quality.monitors.history import MOST_LOADS, MOST_WHOLE_LOADS, History, StoredLoad
from tidegate.quality.monitors.stored_profiles import profiles_of
from tidegate.quality.monitors.verdict import THRESHOLDS, Finding, findings
from tidegate.storage.ledger.types import Outcome, Result
from tidegate.storage.store.files import Store

_MOST_PROFILED_AT_ONCE = 200
# A part of a load is smaller than the whole, lacks some codes, and may end early.
_OF_A_PART = (
    kinds.ROWS,
    kinds.STEADY_ROWS,
    kinds.FIXED_ROWS,
    kinds.VANISHED,
    kinds.CODE_SHARE,
    kinds.CONSTANT,
    kinds.LENGTH,
    kinds.SPREAD,
    kinds.HOUR,
    kinds.LAST_HOUR,
)


@dataclass(frozen=True)
class Judgement:
    result: Result | None
    # So far out that nothing real is likely to explain it.
    is_gross: bool = False


def watched_as(table: Table, *, whole: bool) -> Watched:
    references = (name for rule in table.rules if isinstance(rule.test, Reference) for name in rule.test.columns)
    return Watched(table.grain, whole, {*Profiled(table).identifying, *references})


def explained(result: Result, why: str) -> Result:
    """Let a finding pass, and keep it on the record with its chart."""
    return replace(result, outcome=Outcome.PASSED, failing=None, message=f"{result.message} ({why})")


@dataclass(frozen=True)
class Monitors:
    space: Workspace
    store: Store
    table: Table
    # Tells whether a column is classified.
    hides: Callable[[str], bool]

    def judge(self, load: StoredLoad, history: History) -> Judgement:
        """Where monitors only record, a load without a finding has no result."""
        severity = Severity.ERROR if history.enforces else Severity.INFO
        plain = Result(MONITORS, Group.MONITORS, severity, Outcome.PASSED)
        try:
            judgement = self._judge(load, history)
        except EngineError as error:
            return Judgement(replace(plain, outcome=Outcome.ERRORED, message=f"monitors could not be run: {error}"))
        if judgement.result or not history.enforces:
            return judgement
        known = len(history.earlier)
        said = (
            f"it is like {prose.count(known, 'earlier load')}" if known else "there is no earlier load to compare with"
        )
        return Judgement(replace(plain, message=said))

    def profiled(self, *, whole: bool) -> Profiled:
        return Profiled(self.table, frozenset(filter(self.hides, self.table.column_names)), whole)

    def profile_ahead(self, files: Sequence[str]) -> None:
        """Take the profiles of many partitions on all cores. Judging finds them kept, or meets the same error."""
        if not self.store.derived or len(files) < 2:
            return
        profiled, loads = self.profiled(whole=False), [(rows, None) for rows in files]
        for start in range(0, len(loads), _MOST_PROFILED_AT_ONCE):
            with suppress(EngineError):
                profiles_of(self.space, self.store, profiled, loads[start : start + _MOST_PROFILED_AT_ONCE])

    def _judge(self, load: StoredLoad, history: History) -> Judgement:
        profiled = self.profiled(whole=history.whole)
        measured = measure(list(self._loads(profiled, load, history)), watched_as(self.table, whole=history.whole))
        if history.is_part:
            measured = replace(measured, deviations=[each for each in measured.deviations if not _may_be_partial(each)])
        if not (found := findings(measured, lambda column: THRESHOLDS.get(_of(history.sensitivities, column)))):
            return Judgement(None)
        enforced = [each for each in found if _of(history.sensitivities, each.deviation.figure.column).enforces]
        found = enforced or found
        severity = Severity.INFO if not enforced else Severity.ERROR if found[0].blocks else Severity.WARNING
        result = self._worded(found, measured, profiled, load, history, severity)
        return Judgement(result, any(each.is_gross for each in enforced))

    def _loads(self, profiled: Profiled, load: StoredLoad, history: History) -> Iterator[Load]:
        """The oldest of a full history only serves the next as its previous load."""
        stored, grain = [*history.earlier, load], self.table.grain
        is_full = len(history.earlier) > (MOST_WHOLE_LOADS if history.whole else MOST_LOADS)
        files = [(each.rows, stored[n - 1].rows if history.whole and n else None) for n, each in enumerate(stored)]
        profiles = profiles_of(self.space, self.store, profiled, files[is_full:])
        for each, profile in zip(stored[is_full:], profiles, strict=True):
            starts = grain.start(each.partition) if grain and self.table.can_hold(each.partition) else None
            yield Load(profile, each.name, starts, each.is_new_normal, each.extent)

    def _worded(
        self,
        found: list[Finding],
        measured: Measured,
        profiled: Profiled,
        load: StoredLoad,
        history: History,
        severity: Severity,
    ) -> Result:
        deviation, space = found[0].deviation, self.space
        loads = of_new_rows(measured.loads) if deviation.of_new_rows else list(measured.loads)
        stored = self.store.path(load.rows)
        previous = self.store.path(history.earlier[-1].rows) if deviation.of_new_rows else None
        own, condition = as_stored(space.local, profiled, stored), evidence.condition_of(deviation, loads)
        segment = evidence.segment(deviation, loads[-1], condition) if condition else None
        examples = evidence.examples(deviation, own, condition) if severity is not Severity.INFO else None
        said, failing = evidence.look_up(space, own, (stored, previous), segment, examples)
        return Result(
            FINDING_PREFIX + ".".join(filter(None, (deviation.figure.column, deviation.monitor.name))),
            Group.MONITORS,
            severity,
            Outcome.FAILED,
            deviation.figure.column,
            expected=wording.expected(deviation),
            actual=wording.actual(deviation),
            message=wording.message(found, measured, loads, said),
            failing=self.store.put("evidence", failing, ".parquet") if failing else None,
            chart=chart_of(deviation, loads, measured.watched).to_json(),
        )


def _of(sensitivities: Mapping[str | None, Sensitivity], column: str | None) -> Sensitivity:
    return sensitivities.get(column, sensitivities[None])


def _may_be_partial(deviation: Deviation) -> bool:
    return deviation.monitor in _OF_A_PART and not (deviation.rose and deviation.monitor.name == kinds.ROWS.name)
