"""The detail of a check as Dagster's metadata: its findings, and the rows that fail."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import dagster as dg

from tidegate.errors import TidegateError
from tidegate.frontends.dagster.sync.evidence import FOUND_BAD, Judged
from tidegate.frontends.dagster.sync.view import MOST_FINDINGS, CheckView
from tidegate.operations.failing_rows import failing_rows
from tidegate.operations.runs import wording
from tidegate.project.contracts.rules import Severity
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Outcome, Result

_MOST_ROWS = 25
_Row = Mapping[str, str | int | None]


def details(context: Context, check: CheckView) -> dict[str, dg.MetadataValue]:
    findings: list[_Row] = []
    rows: list[_Row] = []
    # However many rows one day has, every other day that is stopped shows some of its own.
    share, shown = max(_MOST_ROWS // max(sum(each.stops for each in check.judged), 1), 1), Counter[int]()
    try:
        for each, result in _noted(context, check):
            outcome = f"{result.outcome}, let through" if result.rule in each.excused else result.outcome.value
            where = {"partition": each.partition} if check.group else {"table": each.table, "partition": each.partition}
            findings.append({**where, "rule": result.rule, "outcome": outcome, "finding": result.message})
            room = share - shown[id(each)] if each.stops else _MOST_ROWS - len(rows)
            if room > 0 and result.severity is not Severity.INFO:
                found = failing_rows(context, each.table, result, each.batch.name if each.batch else None, room)
                shown[id(each)] += len(found)
                rows += found
        for seen in check.read_backs:
            findings.append({"outcome": seen.outcome, "finding": context.store.json(seen.words)[seen.position]})
    except TidegateError as error:
        # The outcome is in the ledger, and has to be shown even if retention or damage has taken its detail.
        findings.append({"finding": f"More cannot be listed. {error}"})
    reasons: list[_Row] = [{"partition": key, "reason": why} if key else {"reason": why} for key, why in check.reasons]
    tables = {"reasons": reasons, "findings": findings[:MOST_FINDINGS], "failing rows": rows}
    return {name: _table(listed) for name, listed in tables.items() if listed}


def _noted(context: Context, check: CheckView) -> Iterator[tuple[Judged, Result]]:
    maskers = {table: masker_for(context, table) for table in {each.table for each in check.judged}}
    for each in check.judged:
        worded = {result.rule: result for audit in each.audits for result in audit.worded(context.store)}
        results = maskers[each.table].results(list(worded.values()))
        if each.batch and each.batch.found_bad:
            results.append(replace(FOUND_BAD, message=wording.quarantine_cause(context, each.batch)))
        for result in sorted(results, key=lambda result: not result.blocks):
            if result.outcome is not Outcome.PASSED and (result.group is check.group if check.group else result.blocks):
                yield each, result


def _table(rows: Sequence[_Row]) -> dg.TableMetadataValue:
    """Values go in tables, which Dagster shows as plain text. It would read a description as Markdown."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    records = [
        dg.TableRecord({name: "" if row.get(name) is None else str(row[name]) for name in names}) for row in rows
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))
