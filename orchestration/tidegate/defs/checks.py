"""Rules' results as asset check evaluations: one for each group of rules, with the detail in tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import dagster as dg

from tidegate import prose
from tidegate.defs.catalog import COPY_CHECK, GATE_CHECK
from tidegate.ledger.context import Context
from tidegate.ledger.records import Outcome, Result
from tidegate.pipeline import wording
from tidegate.pipeline.evidence import failing_rows
from tidegate.project.rules import Group, Severity
from tidegate.publishing.gate import Verdict
from tidegate.verify.findings import Verification

_MOST_ROWS = 25
_MOST_FINDINGS = 100


@dataclass(frozen=True)
class Judged:
    """The results of one batch or one version."""

    partition: str
    results: Sequence[Result]
    file: str | None = None
    # Rules that failed and that a person let through.
    excused: frozenset[str] = frozenset()


def _table(rows: Sequence[Mapping[str, str | int | None]]) -> dg.TableMetadataValue:
    """Values go in tables, which Dagster shows as plain text. It would read a description as Markdown."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    records = [
        dg.TableRecord({name: "" if row.get(name) is None else str(row[name]) for name in names}) for row in rows
    ]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(name) for name in names]))


def rule_checks(
    context: Context, table: str, key: dg.AssetKey, judged: Sequence[Judged]
) -> Iterator[dg.AssetCheckResult]:
    for group in Group:
        found = [(each, result) for each in judged for result in each.results if result.group is group]
        if not found:
            continue
        noted = [(each, result) for each, result in found if result.outcome is not Outcome.PASSED]
        broken = [(each, result) for each, result in noted if result.severity is not Severity.INFO]
        blocked = any(result.blocks and result.rule not in each.excused for each, result in broken)
        rules, partitions = (
            {result.rule for _, result in found},
            wording.spans(each.partition for each, _ in broken or found),
        )
        metadata: dict[str, dg.TableMetadataValue] = {}
        if noted:
            ordered = broken + [pair for pair in noted if pair[1].severity is Severity.INFO]
            metadata["findings"] = _table([_finding(each, result) for each, result in ordered[:_MOST_FINDINGS]])
        if rows := _failing(context, table, broken):
            metadata["failing rows"] = _table(rows)
        summary = (
            f"{len({r.rule for _, r in broken})} of {len(rules)} broken"
            if broken
            else f"{prose.count(len(rules), 'rule')} checked"
        )
        yield dg.AssetCheckResult(
            asset_key=key,
            check_name=group.value,
            passed=not broken,
            severity=dg.AssetCheckSeverity.ERROR if blocked or not broken else dg.AssetCheckSeverity.WARN,
            description=f"{summary} on {partitions}" if partitions else summary,
            metadata=metadata,
        )


def _finding(judged: Judged, result: Result) -> dict[str, str | int | None]:
    outcome = f"{result.outcome}, let through" if result.rule in judged.excused else result.outcome.value
    return {"partition": judged.partition, "rule": result.rule, "outcome": outcome, "finding": result.message}


def _failing(
    context: Context, table: str, broken: Sequence[tuple[Judged, Result]]
) -> list[dict[str, str | int | None]]:
    rows: list[dict[str, str | int | None]] = []
    for each, result in broken:
        if len(rows) < _MOST_ROWS:
            rows += failing_rows(context, table, result, each.file, _MOST_ROWS - len(rows))
    return rows


def gate_check(context: Context, key: dg.AssetKey, verdicts: Sequence[Verdict]) -> dg.AssetCheckResult:
    refused = [verdict for verdict in verdicts if verdict.objections]
    rows = [
        {"partition": verdict.partition, "reason": message}
        for verdict in refused[:_MOST_FINDINGS]
        for message in wording.objection_messages(context, verdict)
    ]
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=GATE_CHECK,
        passed=not refused,
        # Waiting and holds are no faults, and a broken rule has a check of its own.
        severity=dg.AssetCheckSeverity.WARN,
        description=f"Not published: {wording.spans(v.partition for v in refused) or 'the table'}"
        if refused
        else "Open",
        metadata={"reasons": _table(rows)} if refused else {},
    )


def copy_checks(keys: Mapping[str, dg.AssetKey], verification: Verification) -> Iterator[dg.AssetCheckResult]:
    for name, key in keys.items():
        found = [each for each in verification.findings if each.subject == name and each.boundary.is_a_consumers]
        if not found:
            continue
        outcome = next((each.outcome for each in found if each.fails), found[0].outcome)
        older = next((each.matches_release for each in found if each.matches_release), None)
        yield dg.AssetCheckResult(
            asset_key=key,
            check_name=COPY_CHECK,
            passed=not any(each.fails for each in found),
            description=f"Release {verification.release}: {outcome}{f', it holds release {older}' if older else ''}",
            metadata={"findings": _table([{"outcome": each.outcome, "finding": each.message} for each in found])},
        )
