"""Ledger records as the JSON and the text that several operations give."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tidegate import prose
from tidegate.operations.formatting import table
from tidegate.operations.runs import wording
from tidegate.pipeline.gate.decision import Verdict
from tidegate.quality.classification.masking import WITHHELD
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState, Miss, Outcome, Result
from tidegate.storage.records.audit_log import ReadKind, note_read
from tidegate.storage.records.releases import PartitionId


def batch_view(context: Context, batch: Batch) -> dict[str, object]:
    return {
        "id": batch.id,
        "feed": batch.feed,
        "partition": batch.partition or None,
        "name": batch.name,
        "state": batch.state,
        "rows": batch.row_count,
        "rejected_rows": batch.rejected_count,
        "contract_version": batch.contract_version,
        "landed_at": batch.landed_at,
        "cause": wording.quarantine_cause(context, batch) if batch.state is BatchState.QUARANTINED else None,
    }


def verdict_view(context: Context, verdict: Verdict) -> dict[str, object]:
    worded = {result.rule: result.message for result in wording.verdict_results(context, verdict)}
    return {
        "product": verdict.product,
        "partition": verdict.partition or None,
        "objections": [
            {"name": each.name, "message": worded[each.name] if each.is_rule else each.message}
            for each in verdict.objections
        ],
    }


def miss_view(miss: Miss) -> dict[str, object]:
    return {"table": miss.subject, "kind": miss.kind, "partition": miss.partition or None, "message": miss.message}


def result_view(result: Result) -> dict[str, object]:
    names = ("rule", "column", "severity", "outcome", "failed_rows", "expected", "actual", "message")
    return {name: getattr(result, name) for name in names}


def results_with_rows(
    context: Context, name: str, results: Sequence[Result], file: str | None, limit: int
) -> tuple[list[dict[str, object]], list[str]]:
    """Return every result with its first failing rows, as JSON values and as text."""
    from tidegate.operations.failing_rows import failing_rows

    results = masker_for(context, name).results(results)
    rows = {result.rule: failing_rows(context, name, result, file, limit) for result in results}
    if count := sum(map(len, rows.values())):
        note_read(context, ReadKind.FAILING_ROWS, [name], count)

    def lines() -> Iterator[str]:
        for result in sorted(results, key=lambda result: (not result.blocks, not result.warns)):
            if result.outcome is not Outcome.PASSED:
                yield ""
                yield f"{result.rule} ({result.severity}, {result.outcome}): {result.message}"
                if shown := rows[result.rule]:
                    yield from table(list(shown[0]), [list(row.values()) for row in shown], indent="  ")
                if result.failing and result.failed_rows > len(shown):
                    yield f"  ... and {result.failed_rows - len(shown):,} more. To get them all, add: --export FILE.csv"
        yield ""
        shown_values = (str(value) for own in rows.values() for row in own for value in row.values())
        said = [*shown_values, *(result.message for result in results)]
        if not context.unmasked and any(REDACTED in text or WITHHELD in text for text in said):
            yield "Classified values are masked. To see them, which goes on the audit log, add: --unmasked"
        yield f"{prose.count(sum(result.outcome is Outcome.PASSED for result in results), 'rule')} passed."

    return [result_view(result) | {"rows": rows[result.rule]} for result in results], list(lines())


def exported(context: Context, name: str, results: list[Result], file: str | None, path: Path | None) -> list[str]:
    from tidegate.operations.failing_rows import export_failing_rows

    if path is None:
        return []
    count = export_failing_rows(context, name, results, file, path)
    note_read(context, ReadKind.FAILING_ROWS, [name], count, reason=f"exported to {path.resolve()}")
    return [f"Wrote {prose.count(count, 'failing row')} to {path}."]


def partition_views(partition_ids: Iterable[PartitionId]) -> list[dict[str, str | None]]:
    return [{"product": product, "partition": partition or None} for product, partition in partition_ids]
