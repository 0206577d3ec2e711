"""Keeps classified values out of what is shown: failing rows, rules' messages, errors and differences."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

from tidegate import prose
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Group, Rule
from tidegate.project.contracts.tables import Table
from tidegate.project.data_classes import level_of
from tidegate.quality.classification.patterns import REDACTED, scrubbed
from tidegate.quality.rules.results import ROW_KEY
from tidegate.storage.ledger.types import Outcome, Result

if TYPE_CHECKING:
    from tidegate.engines.compare.results import Comparison, DifferenceSample

Value = TypeVar("Value")
WITHHELD = "withheld, since it may quote classified data"
# From the first quotation mark to the last, so that no mark inside a value can end it early.
_QUOTED = re.compile(r'".*"', re.DOTALL)
_SINGLY_QUOTED = re.compile(r"(?<!\w)'.*'", re.DOTALL)
_TYPICAL = re.compile(r" \(typically [^)]*\)")
# dbt wraps the error that matters in one of the two that are passed over.
_ERROR = re.compile(r"\b(?!Runtime |Database )([A-Z]\w*) ?Error\b|Python model failed")
_ABOUT_THE_CODE = ("Binder", "Parser", "Catalog", "Compilation")
_A_COUNT = re.compile(r"\s*select\s+count\([^()]*\)(\s+(as\s+)?\w+)??\s+from\b", re.IGNORECASE)
# What dbt's own tests call a number of rows.
DBT_COUNT = "n_records"


@dataclass(frozen=True)
class Masker:
    """What may be shown of one table's data. Names are folded."""

    table: Table | None = None
    own: frozenset[str] = frozenset()
    # In the table, in the models on the way to it, and in whatever it is built from or tested against.
    classified: frozenset[str] = frozenset()
    known: frozenset[str] = frozenset()
    # Stray emails, phone numbers and card numbers are redacted too.
    scrubs: bool = False

    def hides(self, column: str, *, anywhere: bool = False) -> bool:
        """With `anywhere`, the column need not be the table's own. One that is unknown may hold anything."""
        name = column.casefold()
        if not anywhere and self.table and name in folded(self.table.as_read.column_names):
            return name in self.own
        return name in self.classified or (bool(self.classified) and name not in self.known)

    def value(self, column: str, value: Value, *, anywhere: bool = False) -> Value | str:
        """An empty value stays empty: that is often the very fault."""
        if value is not None and self.hides(column, anywhere=anywhere):
            return REDACTED
        return scrubbed(value) if self.scrubs and isinstance(value, str) else value

    def is_foreign(self, result: Result) -> bool:
        """Tell whether its failing rows can have columns of other tables."""
        if result.is_finding:
            return False
        rule = self.rule(result)
        return rule is None or (isinstance(rule.test, rules.Query) and bool(rule.other_tables))

    def rule(self, result: Result) -> Rule | None:
        versions = (self.table, *self.table.earlier) if self.table else ()
        return next((rule for table in versions for rule in table.rules if rule.id == result.rule), None)

    def error(self, words: str) -> str:
        """Mask words that are not ours, and can quote any value that came this way."""
        if self.classified:
            found = _ERROR.search(words)
            if not found:
                words = _SINGLY_QUOTED.sub(f"'{REDACTED}'", _QUOTED.sub(f'"{REDACTED}"', words))
            elif found[1] not in _ABOUT_THE_CODE:
                words = words[: found.end()].partition('"')[0] + f". The rest is {WITHHELD}"
        return self.said(words)

    def said(self, words: str) -> str:
        return scrubbed(words) if self.scrubs else words

    def results(self, results: Sequence[Result]) -> list[Result]:
        """Mask the results of one batch or version."""
        return [self.result(result, results) for result in results]

    def result(self, result: Result, beside: Sequence[Result] = ()) -> Result:
        may_quote, versions = self.may_quote(result, beside), (self.table, *self.table.earlier) if self.table else ()
        if may_quote or any(self.hides(name) for table in versions for name in table.key):
            result = replace(result, message=ROW_KEY.sub("a row in the table", result.message))
        if not may_quote:
            return replace(result, message=self.said(result.message))
        if result.is_finding:
            return self._finding(result)
        rule = self.rule(result)
        test = rule.test if rule else None
        if test is None or result.outcome is Outcome.ERRORED:
            return replace(result, message=self.error(result.message))
        is_shares = isinstance(test, rules.Drift) and test.statistic != "mean"
        if is_shares or not isinstance(test, rules.Query | rules.Reconcile | rules.Drift):
            return replace(result, message=self.said(_QUOTED.sub(f'"{REDACTED}"', result.message)))
        rows = f" on {prose.count(result.failed_rows, 'row')}" if result.failed_rows else ""
        failed = result.outcome is Outcome.FAILED
        return replace(
            result,
            message=f"{result.rule} failed{rows}. The rest is {WITHHELD}" if failed else result.message,
            expected=REDACTED if isinstance(test, rules.Reconcile) else result.expected,
            # A drift is a relative change, which gives no value away.
            actual=result.actual if isinstance(test, rules.Drift) else REDACTED,
        )

    def _finding(self, result: Result) -> Result:
        """Shares and factors give no value away. A column's typical size does."""
        message = _TYPICAL.sub("", _QUOTED.sub(f'"{REDACTED}"', result.message))
        result = replace(result, message=self.said(message), chart="")
        return replace(result, expected=REDACTED, actual=REDACTED) if result.rule.endswith(".level") else result

    def may_quote(self, result: Result, beside: Sequence[Result] = ()) -> bool:
        """`beside` are the other results for the same rows."""
        if not self.classified or result.outcome is Outcome.SKIPPED:
            return False
        if result.outcome is Outcome.ERRORED:
            return True
        if result.group is Group.MONITORS:
            # The column may have been classified since.
            said = f"{result.column} {result.message}".casefold()
            return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", said) for name in self.own)
        if (rule := self.rule(result)) is None:
            # A failed dbt test gives only a count. A reader quotes the line that it stopped at.
            return result.group is not Group.DBT
        match rule.test:
            case rules.Present() | rules.SameTypes() | rules.RowCount():
                return False
            case rules.NoNewColumns():
                # In a file that has lost its header, the new columns' names are its first row.
                return any(other.rule.endswith(".present") and other.outcome is Outcome.FAILED for other in beside)
            case rules.Query(statement):
                # `columns(...)` reads columns without naming them.
                names = (*(self.classified if rule.other_tables else self.own), "columns")
                named = any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", statement.casefold()) for name in names)
                return named and not _A_COUNT.match(statement)
            case rules.Unique(columns) | rules.Reconcile(columns):
                return any(map(self.hides, columns))
            case rules.Reference(columns, _, to_columns):
                return any(map(self.hides, columns)) or not self.classified.isdisjoint(folded(to_columns))
        return bool(rule.column and self.hides(rule.column))

    def comparison(self, found: "Comparison") -> "Comparison":
        columns = (replace(c, left_sum=None, right_sum=None) if self.hides(c.name) else c for c in found.columns)
        return replace(found, columns=tuple(columns), samples=tuple(map(self.difference, found.samples)))

    def difference(self, sample: "DifferenceSample") -> "DifferenceSample":
        changes = (
            replace(each, left=self.value(each.column, each.left), right=self.value(each.column, each.right))
            for each in sample.changes
        )
        key = {name: self.value(name, value) for name, value in sample.key.items()}
        return replace(sample, key=key, changes=tuple(changes))


def folded(names: Iterable[str]) -> frozenset[str]:
    return frozenset(name.casefold() for name in names)


def declared(table: Table) -> frozenset[str]:
    """An older version of a feed's contract can have columns that today's lacks."""
    columns = (column for version in (table, *table.earlier) for column in version.columns)
    return folded(c.name for c in columns if (level := level_of(c.classification)) and level.is_classified)


def masker_of_contract(table: Table) -> Masker:
    """Without a project, the contract is all there is to go by."""
    own = declared(table)
    return Masker(table, own, own, folded(table.column_names), scrubs=bool(own))
