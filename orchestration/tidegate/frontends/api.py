"""The Python API. `check` and `diff` are the commands themselves, so the same masks apply."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tidegate import extras, sql
from tidegate.errors import TidegateError
from tidegate.frontends.cli import checking, diffing
from tidegate.frontends.cli.commands import invoke
from tidegate.project.settings.settings_file import find_project
from tidegate.quality.lineage import parent_run
from tidegate.storage.context import Context, open_context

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
    files = [Path(each) for each in (file, *more)]
    given = {"name": table, "partition": partition, "timezone": timezone}
    found: Any = invoke(checking.check, contract=Path(contract), files=files, **given).value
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
    found = invoke(
        diffing.diff,
        left=str(left),
        right=str(right),
        key=[key] if isinstance(key, str) else list(key),
        ignore=[ignore] if isinstance(ignore, str) else list(ignore),
        tolerance=None if tolerance is None else [str(tolerance)],
        export=_path(export),
        project=_path(project),
    ).value
    return DiffResult(**_only(DiffResult, found))


def run(project: Place | None = None, *, first: str | None = None, last: str | None = None) -> RunResult:
    """Take in landed files, build, audit, and publish each partition that passes. It starts no Dagster run."""
    from tidegate.frontends.cli.running import reported
    from tidegate.operations.runs import pipeline_run, requests

    context = parent_run.load_for_run(find_project(_path(project)))
    with parent_run.ending(context):
        report = pipeline_run.carry_out(context, requests.everything(context.project, first, last))
        output, decision = reported(context, report), report.decision
    return RunResult(
        passed=not output.status,
        release=decision.release.id if decision.release else None,
        published=_partitions(sorted(decision.released)),
        refused=_partitions([verdict.slot for verdict in decision.verdicts.values() if verdict.objections]),
        quarantined=_partitions([(batch.feed, batch.partition) for batch in report.quarantined]),
        summary="\n".join(output.lines),
    )


def hold(product: str, reason: str, *, project: Place | None = None) -> HoldResult:
    """Stop new versions of a product or a feed, and of what is built from it, until `tidegate resume`."""
    from tidegate.operations import actions

    facts: Any = actions.hold(_opened(project), product, reason).facts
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
    from tidegate.engines.workspace import open_workspace
    from tidegate.governance.query_log import note_query
    from tidegate.pipeline.labels.snapshots import read_snapshot
    from tidegate.pipeline.queries.role_queries import chosen_role, rows_as
    from tidegate.storage import leases

    extras.require("arrow", "Reading published rows as Arrow")
    context = _opened(project)
    with leases.reading(context):
        edition = read_snapshot(context, release)
        calendar, grain = edition.project.calendar, edition.project.product(product).table.grain
        if (first or last) and not grain:
            raise TidegateError(f"{product} has no partitions. Leave out `first` and `last`.")
        keys = calendar.overlapping(grain, calendar.between(first, last))
        shelf = {key: entry for key, entry in edition.shelves.get(product, {}).items() if key in keys}
        labels = {key: label for name, key, label, *_ in edition.labels() if name == product and key in keys}
        with open_workspace(context.home.settings.memory_limit) as space:
            part, role = replace(edition, shelves={**edition.shelves, product: shelf}), chosen_role(context, role)
            rows = (
                part.native_rows(context.store, product)
                if role is None
                else rows_as(context, space, part, role, product)
            )
            table: pyarrow.Table = space.db.sql(f"from {rows}").to_arrow_table()
    note_query(context, edition.project, f"select * from {sql.name(product)}", table.num_rows, reason)
    metadata = {"release": str(edition.release), "labels": json.dumps(labels)}
    return table.replace_schema_metadata(metadata)


def _path(place: Place | None) -> Path | None:
    return None if place is None else Path(place)


def _opened(project: Place | None) -> Context:
    return open_context(find_project(_path(project)))


def _only(kind: Any, value: Any) -> dict[str, Any]:
    return {field.name: value[field.name] for field in fields(kind)}


def _partitions(slots: Sequence[tuple[str, str]]) -> tuple[Partition, ...]:
    return tuple(Partition(table, key or None) for table, key in dict.fromkeys(slots))
