"""The audits that the gate asks for: looked up, or run where the data around a candidate is new."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from tidegate import prose, scratch
from tidegate.pipeline.gate.whole_tables import WholeTables
from tidegate.progress import Progress
from tidegate.quality.rules.rule_context import RuleContext
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import audits
from tidegate.storage.records.audits import Audit

if TYPE_CHECKING:
    from tidegate.pipeline.build.whole_table_audit import WholeTableAuditor
    from tidegate.quality.rules.key_groups import KeyGroups
    from tidegate.quality.rules.runner import Counted, RuleRunner

_MOST_UNSAVED = 100
# A larger version is worth queries of its own, which gain by its rows being in order.
_MOST_GROUPED_ROWS = 250_000


@contextmanager
def open_rule_runner(context: Context) -> "Iterator[RuleRunner]":
    from tidegate.engines.factory import workspace_for

    # `status` and an idle run judge nothing, and do not load the rules.
    from tidegate.quality.rules.runner import RuleRunner

    with workspace_for(context.home) as space:
        yield RuleRunner(space, context.store)


class RecordedAudits:
    def __init__(self, tx: Connection, candidates: Iterable[Version]) -> None:
        self.candidates = list(candidates)
        self.known = audits.of_versions(tx, [version.id for version in self.candidates])

    def __call__(self, version: Version, around: RuleContext | WholeTables | None) -> Audit | None:
        return self.known.get((version.id, around.digest if around else ""))


class Auditor(ExitStack):
    """Runs and records what `recorded` lacks."""

    def __init__(self, context: Context, recorded: RecordedAudits) -> None:
        super().__init__()
        self._context, self._recorded = context, recorded
        self._runner: RuleRunner | None = None
        self._tester: WholeTableAuditor | None = None
        self._groups: dict[str, KeyGroups] = {}
        self._made: set[tuple[int, str]] = set()
        self._unsaved: list[Audit] = []
        self._places = {version.id: place for place, version in enumerate(recorded.candidates, 1)}
        self._progress = Progress(context.progress, len(recorded.candidates))
        self.callback(self._save)

    def audit(self, version: Version, around: RuleContext | WholeTables | None) -> Audit | None:
        found = self._recorded(version, around)
        if around is None or (found and ((version.id, found.context) in self._made or not found.crashed)):
            return found
        made = self._test_whole(around) if isinstance(around, WholeTables) else {version.id: self._run(version, around)}
        for number, audit in made.items():
            self._made.add(key := (number, audit.context))
            self._recorded.known[key] = replace(audit, version_id=number)
            self._unsaved.append(self._recorded.known[key])
        if len(self._unsaved) >= _MOST_UNSAVED:
            self._save()
        return self._recorded(version, around)

    def _save(self) -> None:
        context, unsaved, self._unsaved = self._context, self._unsaved, []
        context.ledger.write_each(unsaved, lambda tx, each: audits.save(tx, context, each, version_id=each.version_id))

    def _test_whole(self, tables: WholeTables) -> dict[int, Audit]:
        """Return the audit of every candidate of the product, by its id."""
        from tidegate.pipeline.build.whole_table_audit import WholeTableAuditor

        if self._tester is None:
            folder = self.enter_context(scratch.folder())
            self._tester = WholeTableAuditor(self._context, folder)
        found, store = self._tester.results(tables), self._context.store
        return {each.id: audits.prepare(store, tables.digest, found[each.partition]) for each in tables.candidates}

    def _run(self, version: Version, around: RuleContext) -> Audit:
        from tidegate.engines.queries.row_rules import RowsUnderTest
        from tidegate.engines.readers.results import TypedRelation

        context, table = self._context, self._context.project.tables[version.product]
        doing = f"Checking keys, references and drift of {prose.subject(version.product, version.partition)}"
        self._progress.at(self._places[version.id], doing)
        if self._runner is None:
            self._runner = self.enter_context(open_rule_runner(context))
        assert version.rows
        with (space := self._runner.workspace).tidied():
            typed = TypedRelation(space.as_stored(context.store.path(version.rows), numbered=True))
            subject = RowsUnderTest(table, typed, None, version.partition, context.project.calendar.timezone)
            chosen = [rule for rule in table.rules if rule.looks_around]
            results = self._runner.results(subject, chosen, around, self._counted(self._runner, version, around))
        return audits.prepare(context.store, around.digest, results)

    def _counted(self, runner: "RuleRunner", version: Version, around: RuleContext) -> "Counted | None":
        from tidegate.quality.rules.key_groups import KeyGroups

        project, name = self._context.project, version.product
        if name not in self._groups:
            # One of an earlier project may have other columns.
            own = (each for each in self._recorded.candidates if (each.product, each.project) == (name, project.digest))
            counts = {each.rows: each.row_count for each in own if each.rows and each.row_count <= _MOST_GROUPED_ROWS}
            self._groups[name] = KeyGroups(runner, project.tables[name], counts if len(counts) > 1 else {})
        groups = self._groups[name]
        return groups.counted(version.rows, around) if version.rows and version.rows in groups.row_counts else None
