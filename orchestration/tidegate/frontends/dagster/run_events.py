"""Reads from Dagster's event log what the ledger cannot know: how runs ended, and other people's asset checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import dagster as dg
from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage

from tidegate import clock
from tidegate.alerts import routing
from tidegate.alerts.messages import some
from tidegate.alerts.redaction import free_text
from tidegate.alerts.signals import Signal
from tidegate.frontends.dagster.assets import STEP
from tidegate.frontends.dagster.automation import RUN
from tidegate.frontends.dagster.catalog import dagster_owners
from tidegate.frontends.dagster.resource import COULD_NOT, KEY, is_unattended
from tidegate.frontends.dagster.sync.view import COPY_CHECK, GATE_CHECK
from tidegate.frontends.dagster.sync.writer import FINGERPRINT
from tidegate.project.contracts.rules import Group
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.context import Context

_Type = dg.DagsterEventType
_WATCHED = (_Type.ASSET_CHECK_EVALUATION, _Type.RUN_FAILURE, _Type.RUN_SUCCESS)
_OWN_CHECKS = (*Group, GATE_CHECK, COPY_CHECK)
_PAGE = 500
# An instance can hold years of failures that nobody wants to hear of now.
_FIRST_LOOK_SECONDS = 24 * 3600


@dataclass(frozen=True)
class RunEvent:
    signal: Signal
    # None if it went well.
    message: str | None = None
    next_command: str = ""


def since_cursor(tick: dg.SensorEvaluationContext, own: Context) -> tuple[list[RunEvent], str | None]:
    """Return the last word on each check and job, and the next cursor."""
    records, cursor = _new_events(tick.instance, int(tick.cursor) if tick.cursor else None)
    latest: dict[str, RunEvent] = {}
    for entry in (record.event_log_entry for record in records):
        read = _check if entry.dagster_event_type is _Type.ASSET_CHECK_EVALUATION else _run
        latest |= {each.signal.key: each for each in read(tick, own, entry)}
    return list(latest.values()), str(cursor) if cursor else tick.cursor


def _new_events(instance: dg.DagsterInstance, cursor: int | None) -> tuple[list[dg.EventLogRecord], int]:
    storage = instance.event_log_storage
    # On SQLite these events are all in one index, but the storage's own method would open each run's file instead.
    shared = isinstance(storage, SqlEventLogStorage)
    fetch: Any = partial(SqlEventLogStorage.get_event_records, storage) if shared else storage.get_event_records  # type: ignore[arg-type]
    # Fixed first, so that an event that arrives between two of the queries is not stepped over.
    end = max((record.storage_id for kind in _WATCHED for record in fetch(dg.EventRecordsFilter(kind), 1)), default=0)
    recent = None if cursor else clock.machine_seconds() - _FIRST_LOOK_SECONDS
    window: dict[str, Any] = {"after_cursor": cursor, "before_cursor": end + 1, "after_timestamp": recent}
    pages = [fetch(dg.EventRecordsFilter(kind, **window), _PAGE, True) for kind in _WATCHED]
    end = min([end, *(page[-1].storage_id for page in pages if len(page) == _PAGE)])
    found = (record for page in pages for record in page if record.storage_id <= end)
    return sorted(found, key=lambda record: record.storage_id), end


def _is_own_step(instance: dg.DagsterInstance, run: dg.DagsterRun | None, step: str | None) -> bool:
    """Anybody's step can have any name. Only Tidegate's take its resource."""
    job = instance.get_job_snapshot(run.job_snapshot_id) if run and run.job_snapshot_id and step else None
    if job is None:
        return False
    own = {each.name for each in job.node_defs_snapshot.op_def_snaps if KEY in each.required_resource_keys}
    nodes = job.dep_structure_snapshot.node_invocation_snaps
    return any(each.node_name == step and each.node_def_name in own for each in nodes)


def _check(tick: dg.SensorEvaluationContext, own: Context, entry: dg.EventLogEntry) -> Iterator[RunEvent]:
    result = entry.get_dagster_event().event_specific_data
    assert isinstance(result, dg.AssetCheckEvaluation)
    if FINGERPRINT in result.metadata:
        return
    run = tick.instance.get_run_by_id(entry.run_id) if entry.run_id else None
    if result.check_name in _OWN_CHECKS and _is_own_step(tick.instance, run, entry.step_key):
        return
    graph = tick.repository_def.asset_graph if tick.repository_def else None
    node = graph.get(result.asset_key) if graph and graph.has(result.asset_key) else None
    name = result.asset_key.path[-1]
    guarded = bool(node and "contract" in node.metadata and name in own.project.tables)
    subject = name if guarded else result.asset_key.to_user_string()
    signal = Signal(AlertKind.FOREIGN_CHECK, subject, entry.run_id or str(entry.timestamp), result.check_name)
    signal = replace(signal, partition=result.partition or _partition(run))
    if result.passed:
        yield RunEvent(signal)
        return
    facts = {key: str(value.value) for key, value in result.metadata.items()}
    declared = {**(run.tags if run else {}), **(node.tags if node else {}), **facts}
    signal = _owned(own, signal, declared, node.owners if node else ())
    listed = (f"{key.title()}: {facts[key]}." for key in ("column", "expected", "actual") if key in facts)
    said = " ".join(filter(None, (result.description, *listed)))
    yield RunEvent(
        replace(signal, blocking=result.severity is dg.AssetCheckSeverity.ERROR),
        free_text(own.project, [name] if guarded else own.project.tables, said)
        if said
        else "The check gave no description",
        f"in Dagster, open /assets/{result.asset_key.to_user_string()}?view=checks",
    )


def _partition(run: dg.DagsterRun | None) -> str:
    return run.tags.get("dagster/partition", "") if run else ""


def _run(tick: dg.SensorEvaluationContext, own: Context, entry: dg.EventLogEntry) -> Iterator[RunEvent]:
    if (run := tick.instance.get_run_by_id(entry.run_id)) is None:
        return
    subject = _job_name(tick, run)
    # Each guarded run takes up what the last one left, whichever partition it is for.
    signal = Signal(AlertKind.FAILED_RUN, subject, run.run_id, partition="" if subject == RUN else _partition(run))
    said = _why_failed(tick.instance, own, run, entry) if entry.dagster_event_type is _Type.RUN_FAILURE else None
    if said is None:
        yield RunEvent(signal)
        return
    if subject == RUN:
        signal = stopping_everything(own, signal)
    else:
        snapshot = tick.instance.get_job_snapshot(run.job_snapshot_id) if run.job_snapshot_id else None
        signal = _owned(own, replace(signal, blocking=True), run.tags, (snapshot and snapshot.owners) or ())
    yield RunEvent(signal, said, f"in Dagster, open /runs/{run.run_id}")


def _job_name(tick: dg.SensorEvaluationContext, run: dg.DagsterRun) -> str:
    name = run.job_name
    # All that is materialised without a job runs under one name.
    if name.startswith("__"):
        steps = {each.step_key or "" for each in tick.instance.all_logs(run.run_id, of_type=_Type.STEP_START)}
        assets = sorted(key.to_user_string() for key in run.asset_selection or ())
        name = (
            RUN
            if STEP in steps and _is_own_step(tick.instance, run, STEP)
            else some(assets or sorted(steps), 3) or name
        )
    here, there = tick.code_location_origin, run.remote_job_origin
    return f"{name}@{there.location_name}" if here and there and here.location_name != there.location_name else name


def _why_failed(instance: dg.DagsterInstance, own: Context, run: dg.DagsterRun, end: dg.EventLogEntry) -> str | None:
    """Return None if the failure has an alert of its own, or is only the answer to what a person asked."""
    failures = [each.get_dagster_event() for each in instance.all_logs(run.run_id, of_type=_Type.STEP_FAILURE)]
    if not failures:
        said = end.get_dagster_event().message or ""
        return f"The run ended outside its steps. {free_text(own.project, own.project.tables, said)}"
    unattended = is_unattended(run)
    for failure in failures:
        error, raised = failure.step_failure_data.error, failure.step_failure_data.user_failure_data
        if error and error.cls_name == "DagsterAssetCheckFailedError":
            continue
        cause = error.cause if error and error.cause and not raised else error
        if cause and cause.cls_name == "DagsterDbtCliRuntimeError" and _failed_a_check(instance, run, failure.step_key):
            continue
        worth_telling = raised and COULD_NOT in raised.metadata and (unattended or failure.step_key == STEP)
        if raised and not worth_telling and _is_own_step(instance, run, failure.step_key):
            continue
        said = (raised and raised.description) or (cause.message if cause else "")
        how = f"stopped on {cause.cls_name}" if cause and not raised else "failed"
        return f"The step {failure.step_key} {how}. {free_text(own.project, own.project.tables, said.strip())}"
    return None


def _failed_a_check(instance: dg.DagsterInstance, run: dg.DagsterRun, step: str | None) -> bool:
    entries = instance.all_logs(run.run_id, of_type=_Type.ASSET_CHECK_EVALUATION)
    results = (each.get_dagster_event().asset_check_evaluation_data for each in entries if each.step_key == step)
    return any(not each.passed and each.severity is dg.AssetCheckSeverity.ERROR for each in results)


def stopping_everything(own: Context, signal: Signal) -> Signal:
    """It goes to the owner of the product that matters most."""
    settings, products = own.home.settings, [product.table for product in own.project.products.values()]
    first = min(products, key=lambda t: (t.tier or 4, not routing.answering_team(settings, t.owner)), default=None)
    owner = _chosen_owner(own, signal.subject) or (first.owner if first else None)
    return replace(signal, owner=owner, tier=first.tier if first else None, blocking=True)


def _chosen_owner(own: Context, subject: str) -> str | None:
    chosen = own.home.settings.alerts.owners
    return next((team for pattern, team in chosen.items() if fnmatchcase(subject, pattern)), None)


def _owned(own: Context, signal: Signal, declared: Mapping[str, str], owners: Sequence[str]) -> Signal:
    teams = {spelt: team for team in own.home.settings.teams for spelt in (team, *dagster_owners(team))}
    named = [each for each in (declared.get("owner"), *owners) if each]
    known = next((teams[each] for each in named if each in teams), None)
    owner = _chosen_owner(own, signal.subject) or known or next((each.removeprefix("team:") for each in named), None)
    return replace(signal, owner=owner, tier={"1": 1, "2": 2, "3": 3}.get(declared.get("tier", "")))
