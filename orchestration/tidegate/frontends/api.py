"""The Python API. Each function executes an operation, so the same masks, leases and records apply."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tidegate.operations.definitions.containment import Hold
from tidegate.operations.definitions.daily import Read, Run
from tidegate.operations.definitions.files import Check, Diff
from tidegate.operations.execution import Caller, execute
from tidegate.operations.operation import Input
from tidegate.operations.result import OperationResult

if TYPE_CHECKING:
    import pyarrow

Place = str | Path


@dataclass(frozen=True)
class RuleResult:
    file: str
    rule: str
    column: str | None
    outcome: Literal["passed", "failed", "errored", "skipped"]
    severity: str
    failed_rows: int
    message: str


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    rows: int
    results: tuple[RuleResult, ...]


@dataclass(frozen=True)
class DiffResult:
    """Counts are of keys, or of rows where there is no key. Missing means absent on the right."""

    equal: bool
    left_rows: int
    right_rows: int
    missing: int
    extra: int
    changed: int
    duplicate_keys: int
    missing_columns: tuple[str, ...]
    extra_columns: tuple[str, ...]


@dataclass(frozen=True)
class Partition:
    table: str
    # None for a table without partitions.
    key: str | None


@dataclass(frozen=True)
class RunResult:
    # Whether the command would exit with 0.
    passed: bool
    # None if no published row changed.
    release: int | None
    published: tuple[Partition, ...]
    refused: tuple[Partition, ...]
    quarantined: tuple[Partition, ...]
    # What the command would print.
    summary: str


@dataclass(frozen=True)
class HoldResult:
    also_stops: tuple[str, ...]
    # Copies to which a release from before the hold is still on its way.
    deliveries_remaining: tuple[str, ...]


def check(
    contract: Place,
    file: Place,
    *more: Place,
    table: str | None = None,
    partition: str | None = None,
    timezone: str = "UTC",
) -> CheckResult:
    """Hold files to an ODCS contract. It needs no project."""
    given = {"table": table, "partition": partition, "timezone": timezone}
    found = _execute(Check, None, contract=contract, files=[file, *more], **given).value
    results = tuple(RuleResult(**_only(RuleResult, each)) for each in found["results"])
    return CheckResult(found["passed"], found["rows"], results)


def diff(
    left: Place,
    right: Place,
    key: str | Sequence[str] = (),
    *,
    ignore: str | Sequence[str] = (),
    tolerance: float | None = None,
    export: Place | None = None,
    project: Place | None = None,
) -> DiffResult:
    """Compare two files, `DATABASE#TABLE`s or `PRODUCT@published` by key. `export` gets every difference."""
    found = _execute(
        Diff,
        project,
        left=str(left),
        right=str(right),
        key=[key] if isinstance(key, str) else list(key),
        ignore=[ignore] if isinstance(ignore, str) else list(ignore),
        tolerance=[] if tolerance is None else [str(tolerance)],
        export=export,
    ).value
    return DiffResult(**_only(DiffResult, found))


def run(project: Place | None = None, *, first: str | None = None, last: str | None = None) -> RunResult:
    """Take in landed files, build, audit, and publish each partition that passes. It starts no Dagster run."""
    output = _execute(Run, project, first=first, last=last)
    assert output.report
    report, decision = output.report, output.report.decision
    return RunResult(
        passed=not output.status,
        release=decision.release.id if decision.release else None,
        published=_partitions(sorted(decision.released)),
        refused=_partitions([verdict.partition_id for verdict in decision.verdicts.values() if verdict.objections]),
        quarantined=_partitions([(batch.feed, batch.partition) for batch in report.quarantined]),
        summary="\n".join(output.lines),
    )


def hold(product: str, reason: str, *, project: Place | None = None) -> HoldResult:
    """Stop new versions of a product or a feed, and of what is built from it, until `tidegate resume`."""
    facts = _execute(Hold, project, product=product, reason=reason).value
    return HoldResult(tuple(facts["also_stops"]), tuple(facts["deliveries_remaining"]))


def read(
    product: str,
    *,
    first: str | None = None,
    last: str | None = None,
    release: int | None = None,
    role: str | None = None,
    reason: str = "",
    project: Place | None = None,
) -> "pyarrow.Table":
    """Return a product's published rows, as `role` sees them if there is one.

    The schema's metadata has the `release`, and each partition's label.
    """
    given = {"first": first, "last": last, "release": release, "role": role, "reason": reason}
    table: pyarrow.Table = _execute(Read, project, product=product, **given).value
    return table


def _execute(kind: type[Input], project: Place | None, /, **values: object) -> OperationResult:
    return execute(kind.operation.bind(values), Caller(None if project is None else Path(project)))


def _only(kind: Any, value: Any) -> dict[str, Any]:
    return {field.name: value[field.name] for field in fields(kind)}


def _partitions(partition_ids: Sequence[tuple[str, str]]) -> tuple[Partition, ...]:
    return tuple(Partition(table, key or None) for table, key in dict.fromkeys(partition_ids))
