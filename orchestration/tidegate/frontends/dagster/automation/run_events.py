"""Reads from Dagster's event log what the ledger cannot know: how runs ended, and other people's asset checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import dagster as dg

from tidegate import clock
from tidegate.alerts import routing
from tidegate.alerts.messages import some
from tidegate.alerts.redaction import free_text
from tidegate.alerts.signals import Signal
from tidegate.frontends.dagster import private_api
from tidegate.frontends.dagster.assets.guarded import STEP
from tidegate.frontends.dagster.catalog.asset_keys import key_name
from tidegate.frontends.dagster.catalog.specs import dagster_owners
from tidegate.frontends.dagster.names import COPY_CHECK, GATE_CHECK, RUN
from tidegate.frontends.dagster.resource import COULD_NOT, KEY, is_unattended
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
    latest: dict[str, RunEvent] = {}
    reading = stopping_everything(own, Signal(AlertKind.FAILED_RUN, "reading Dagster's runs"))
    try:
        records, cursor = _new_events(tick.instance, int(tick.cursor) if tick.cursor else None)
        for entry in (record.event_log_entry for record in records):
            read = _check if entry.dagster_event_type is _Type.ASSET_CHECK_EVALUATION else _run
            latest |= {each.signal.key: each for each in read(tick, own, entry)}
    except private_api.UnsupportedDagster as error:
        # Silence would read as success. The cursor stays, so that what failed meanwhile is told later.
        return [RunEvent(reading, str(error))], tick.cursor
    return [*latest.values(), RunEvent(reading)], str(cursor) if cursor else tick.cursor


def _new_events(instance: dg.DagsterInstance, cursor: int | None) -> tuple[list[dg.EventLogRecord], int]:
    def fetch(
        kind: Any, limit: int, after: int | None = None, before: int | None = None, since: float | None = None
    ) -> Sequence[dg.EventLogRecord]:
        """Oldest first up to `before`, and without it newest first."""
        if kind is _Type.ASSET_CHECK_EVALUATION:
            return private_api.check_events(instance, limit, bool(before), after, before, since)
        wanted = dg.RunStatusChangeRecordsFilter(kind, since, after_storage_id=after, before_storage_id=before)
        return instance.fetch_run_status_changes(wanted, limit, ascending=bool(before)).records

    # Fixed first, so that an event that arrives between two of the queries is not stepped over.
    end = max((record.storage_id for kind in _WATCHED for record in fetch(kind, 1)), default=0)
    recent = None if cursor else clock.machine_seconds() - _FIRST_LOOK_SECONDS
    pages = [fetch(kind, _PAGE, cursor, end + 1, recent) for kind in _WATCHED]
    end = min([end, *(page[-1].storage_id for page in pages if len(page) == _PAGE)])
    found = (record for page in pages for record in page if record.storage_id <= end)
    return sorted(found, key=lambda record: record.storage_id), end


def _is_own_step(instance: dg.DagsterInstance, run: dg.DagsterRun | None, step: str | None) -> bool:
    """Anybody's step can have any name. Only Tidegate's take its resource."""
    return run is not None and step in private_api.steps_requiring(instance, run, KEY)


def _spec(repository: dg.RepositoryDefinition | None, key: dg.AssetKey) -> dg.AssetSpec:
    if repository and key in repository.assets_defs_by_key:
        return repository.assets_defs_by_key[key].get_asset_spec(key)
    source = repository.source_assets_by_key.get(key) if repository else None
    return dg.AssetSpec(key, tags=source.tags if source else None)


def _check(tick: dg.SensorEvaluationContext, own: Context, entry: dg.EventLogEntry) -> Iterator[RunEvent]:
    result = private_api.check_result(entry)
    if FINGERPRINT in result.metadata:
        return
    run = tick.instance.get_run_by_id(entry.run_id) if entry.run_id else None
    if result.check_name in _OWN_CHECKS and _is_own_step(tick.instance, run, entry.step_key):
        return
    spec, name = _spec(tick.repository_def, result.asset_key), result.asset_key.path[-1]
    guarded = "contract" in spec.metadata and name in own.project.tables
    subject = name if guarded else key_name(result.asset_key)
    signal = Signal(AlertKind.FOREIGN_CHECK, subject, entry.run_id or str(entry.timestamp), result.check_name)
    signal = replace(signal, partition=result.partition or _partition(run))
    if result.passed:
        yield RunEvent(signal)
        return
    facts = {key: str(value.value) for key, value in result.metadata.items()}
    declared = {**(run.tags if run else {}), **spec.tags, **facts}
    signal = _owned(own, signal, declared, spec.owners)
    listed = (f"{key.title()}: {facts[key]}." for key in ("column", "expected", "actual") if key in facts)
    said = " ".join(filter(None, (result.description, *listed)))
    yield RunEvent(
        replace(signal, blocking=result.severity is dg.AssetCheckSeverity.ERROR),
        free_text(own.project, [name] if guarded else own.project.tables, said)
        if said
        else "The check gave no description",
        f"in Dagster, open /assets/{key_name(result.asset_key)}?view=checks",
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
        signal = _owned(own, replace(signal, blocking=True), run.tags, private_api.job_owners(tick.instance, run))
    yield RunEvent(signal, said, f"in Dagster, open /runs/{run.run_id}")


def _job_name(tick: dg.SensorEvaluationContext, run: dg.DagsterRun) -> str:
    name = run.job_name
    # All that is materialised without a job runs under one name.
    if name.startswith("__"):
        steps, assets = private_api.steps_and_assets(tick.instance, run)
        name = RUN if STEP in steps and _is_own_step(tick.instance, run, STEP) else some(assets or steps, 3) or name
    return f"{name}@{location}" if (location := private_api.other_location(tick, run)) else name


def _why_failed(instance: dg.DagsterInstance, own: Context, run: dg.DagsterRun, end: dg.EventLogEntry) -> str | None:
    """Return None if the failure has an alert of its own, or is only the answer to what a person asked."""
    failures = private_api.step_failures(instance, run)
    if not failures:
        said = end.get_dagster_event().message or ""
        return f"The run ended outside its steps. {free_text(own.project, own.project.tables, said)}"
    unattended = is_unattended(run)
    for failure in failures:
        is_answer = failure.metadata is not None and not (
            COULD_NOT in failure.metadata and (unattended or failure.step == STEP)
        )
        if failure.is_a_failed_check or (is_answer and _is_own_step(instance, run, failure.step)):
            continue
        how = f"stopped on {failure.exception}" if failure.exception else "failed"
        return f"The step {failure.step} {how}. {free_text(own.project, own.project.tables, failure.message.strip())}"
    return None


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
