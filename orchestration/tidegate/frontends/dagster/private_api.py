"""All that Tidegate uses of Dagster and dagster-dbt beyond their public API: what is not exported or marked `@public`.

On another minor version, or when a part is gone, a shortcut is not taken and the rest raises `UnsupportedDagster`.
Private modules are imported inside the functions, so that a missing one stops only what needs it.
"""

import json
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from operator import attrgetter
from typing import Any
from unittest.mock import patch

import dagster as dg
from sqlalchemy.event import listen
from sqlalchemy.pool import QueuePool

from tidegate import clock, prose
from tidegate.errors import TidegateError
from tidegate.frontends.dagster.catalog.asset_keys import key_name
from tidegate.project.partitions import WHOLE

# dagster-dbt pins its Dagster, so this stands for both.
TESTED_VERSION = "1.13"
MARKING_JOB = "not_fit_to_read"
# A run whose process was killed stays "started" for ever.
PRESUMED_DEAD_AFTER_SECONDS = 3600
_NO_RUN = ""
_MOST_LINES = 200
_PAGE = 1000
_Type = dg.DagsterEventType


class UnsupportedDagster(TidegateError):
    """The installed Dagster is not one whose private parts Tidegate knows."""


@contextmanager
def _private(loss: str) -> Iterator[None]:
    """`loss` tells the user what does not work without the part."""
    remedy = f"Install Dagster {TESTED_VERSION}, or upgrade Tidegate."
    if not dg.__version__.startswith(f"{TESTED_VERSION}."):
        raise UnsupportedDagster(f"{loss}: Tidegate was not tested with Dagster {dg.__version__}. {remedy}")
    try:
        yield
    except (ImportError, AttributeError, TypeError) as error:
        why = f"Dagster {dg.__version__} has changed a part that Tidegate uses ({error})"
        raise UnsupportedDagster(f"{loss}: {why}. Install an earlier Dagster, or upgrade Tidegate.") from error


_for_syncing = _private("The ledger's work stands, but Dagster's assets and checks cannot be updated")
_for_alerts = _private("No failed run or check in Dagster raises an alert")
_for_health = _private("Dagster's daemon and sensors cannot be looked up")
_for_later_steps = _private("The steps after Tidegate's cannot be started")
_for_dbt_assets = _private("Your dbt assets cannot be taken over")


# Runs that a command starts.


@contextmanager
def shared_sqlite_engines() -> Iterator[None]:
    """Dagster makes an engine and a connection for each statement, compiles it again, and waits for the disk.

    Here a power cut can lose a run's last events. They only show the ledger, and the next sync colours the assets.
    """
    engines: dict[str, Any] = {}

    def shared_engine(url: str, **options: Any) -> Any:
        if url not in engines:
            engines[url] = engine = create_engine(url, **options | {"poolclass": QueuePool})
            listen(engine, "connect", lambda connection, _: connection.execute("pragma synchronous = normal"))
            stack.callback(engine.dispose)
            stack.enter_context(patch.object(engine, "dispose", lambda: None))
        return engines[url]

    with ExitStack() as stack:
        with suppress(UnsupportedDagster), _private("Events are written more slowly"):
            from dagster._core.storage.event_log.sqlite import sqlite_event_log

            create_engine = attrgetter("create_engine")(sqlite_event_log)
            stack.enter_context(patch.object(sqlite_event_log, "create_engine", shared_engine))
        yield


def repository_tag(location: str) -> dict[str, str]:
    """It lists a run on its job's page. Without it, the run is only on the page of all runs."""
    with suppress(UnsupportedDagster), _private("The tag is left out"):
        from dagster._core.storage.tags import REPOSITORY_LABEL_TAG

        return {REPOSITORY_LABEL_TAG: f"__repository__@{location}"}
    return {}


def end_run(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    """Without it, a run whose process has died stays started. Its work is taken over all the same."""
    with suppress(UnsupportedDagster), _private("The run stays started"):
        instance.report_run_failed(run, why)


# Showing the ledger on assets and checks.


class Colour(Enum):
    GREEN = "MATERIALIZED"
    RED = "FAILED"
    RUNNING = "IN_PROGRESS"


@dataclass(frozen=True)
class CheckRecord:
    run: str
    # Missing while it is only planned.
    evaluation: dg.AssetCheckEvaluation | None


@dataclass(frozen=True)
class AssetState:
    last_materialization: dg.EventLogRecord | None
    last_run: str | None
    wiped_at: float | None


@dataclass
class SyncStorage:
    """Dagster has no event that makes a partition red.

    It is red while its last *planned* materialisation belongs to a run that failed, and no materialisation has
    followed. So a plan by a failed run turns it red, and a plan by no run at all takes back an earlier one. Planned
    checks work alike. Only wiping a whole asset makes a green partition grey.
    """

    instance: dg.DagsterInstance
    _runs: dict[str, dg.RunRecord | None] = field(default_factory=dict)

    @_for_syncing
    def __post_init__(self) -> None:
        """Stop before anything is written: a materialisation that could not be turned red would stay green."""
        from dagster._core.events import AssetMaterializationPlannedData

        self._planned_data = AssetMaterializationPlannedData
        attrgetter("add_run", "handle_run_event", "report_engine_event", "report_dagster_event")(self.instance)

    @_for_syncing
    def assets(self, keys: list[dg.AssetKey]) -> dict[dg.AssetKey, AssetState]:
        return {
            entry.asset_key: AssetState(
                entry.last_materialization_record,
                entry.last_run_id,
                entry.asset_details.last_wipe_timestamp if entry.asset_details else None,
            )
            for entry in (record.asset_entry for record in self.instance.get_asset_records(keys))
        }

    @_for_syncing
    def materializations(
        self, key: dg.AssetKey, cursor: str | None
    ) -> tuple[list[dg.AssetMaterialization], str | None]:
        """Return a page, newest first, and the cursor of the next if there is one."""
        page = self.instance.fetch_materializations(key, _PAGE, cursor)
        events = [record.asset_materialization for record in page.records if record.asset_materialization]
        return events, page.cursor if page.has_more else None

    def _run(self, run_id: str) -> dg.RunRecord | None:
        if run_id not in self._runs:
            self._runs[run_id] = self.instance.get_run_record_by_id(run_id)
        return self._runs[run_id]

    @_for_syncing
    def is_live(self, run_id: str) -> bool:
        run = self._run(run_id)
        if run is None or run.dagster_run.is_finished:
            return False
        return clock.machine_seconds() - run.update_timestamp.timestamp() < PRESUMED_DEAD_AFTER_SECONDS

    @_for_syncing
    def last_planner(self, key: dg.AssetKey) -> str:
        planned = self.instance.get_latest_planned_materialization_info(key)
        return planned.run_id if planned else _NO_RUN

    @_for_syncing
    def colours(
        self, key: dg.AssetKey, definition: dg.PartitionsDefinition[Any] | None, last: dg.EventLogRecord | None
    ) -> dict[str, Colour]:
        """Leave out what is grey. `last` is the asset's latest materialisation."""
        if definition:
            from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value

            # The instance's own method tests every key that there could be, which for years of hours takes seconds.
            if not (cached := get_and_update_asset_status_cache_value(self.instance, key, definition)):
                return {}
            subsets = {
                Colour.GREEN: cached.deserialize_materialized_partition_subsets(definition),
                Colour.RED: cached.deserialize_failed_partition_subsets(definition),
                Colour.RUNNING: cached.deserialize_in_progress_partition_subsets(definition),
            }
            return {partition: colour for colour, own in subsets.items() for partition in own.get_partition_keys()}
        planned = self.instance.get_latest_planned_materialization_info(key)
        run = self._run(planned.run_id) if planned and not (last and last.run_id == planned.run_id) else None
        if run and run.dagster_run.is_failure and not (last and run.end_time and last.timestamp > run.end_time):
            return {WHOLE: Colour.RED}
        if run and not run.dagster_run.is_finished:
            return {WHOLE: Colour.RUNNING}
        return {WHOLE: Colour.GREEN} if last else {}

    @_for_syncing
    def checks(self, keys: Collection[dg.AssetCheckKey]) -> dict[dg.AssetCheckKey, CheckRecord]:
        found = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(list(keys))
        return {
            key: CheckRecord(each.run_id, None if each.status.value == "PLANNED" else each.evaluation)
            for key, each in found.items()
        }

    @_for_syncing
    def recall(self, keys: Collection[dg.AssetKey]) -> dict[dg.AssetKey, Any]:
        """What was last written is kept in the instance, so that it is lost with it."""
        names = {_cursor_name(key): key for key in keys}
        found = self.instance.daemon_cursor_storage.get_cursor_values(set(names))
        return {names[name]: json.loads(value) for name, value in found.items()}

    @_for_syncing
    def remember(self, key: dg.AssetKey, value: object) -> None:
        self.instance.daemon_cursor_storage.set_cursor_values({_cursor_name(key): json.dumps(value)})

    def _plan(self, run_id: str, key: dg.AssetKey, partition: str) -> None:
        data = self._planned_data(key, partition or None)
        kind = _Type.ASSET_MATERIALIZATION_PLANNED.value
        self.instance.report_dagster_event(dg.DagsterEvent(kind, MARKING_JOB, event_specific_data=data), run_id)

    @_for_syncing
    def turn_red(self, reasons: Mapping[tuple[dg.AssetKey, str], str]) -> None:
        """The run's end is not in the event log, so it sets off no failure sensor: nothing has crashed."""
        tags = {"dagster/max_retries": "0", "dagster/will_retry": "false", "user": "tidegate"}
        run = dg.DagsterRun(MARKING_JOB, str(uuid.uuid4()), status=dg.DagsterRunStatus.FAILURE, tags=tags)
        self.instance.add_run(run)
        # This gives it the end time that Dagster compares with an asset's last materialisation.
        self.instance.handle_run_event(run.run_id, dg.DagsterEvent(_Type.RUN_FAILURE.value, MARKING_JOB))
        # The log hides planned events, so the reasons go in one of their own.
        lines = [f"{prose.subject(key_name(key), part)}: {why}" for (key, part), why in reasons.items()]
        more = [f"And {len(lines) - _MOST_LINES:,} more."] if len(lines) > _MOST_LINES else []
        said = "Nothing ran. Tidegate made this record to show these assets as failed:"
        self.instance.report_engine_event("\n".join([said, *lines[:_MOST_LINES], *more]), run)
        for key, partition in reasons:
            self._plan(run.run_id, key, partition)

    @_for_syncing
    def unplan(self, key: dg.AssetKey, partitions: Collection[str], *, were_red: bool) -> None:
        for partition in partitions:
            self._plan(_NO_RUN, key, partition)
        if were_red:
            # The cache forgets a failure only on a materialisation.
            self.instance.wipe_asset_cached_status([key])

    @_for_syncing
    def skip_check(self, key: dg.AssetCheckKey) -> None:
        from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationPlanned

        data = AssetCheckEvaluationPlanned(asset_key=key.asset_key, check_name=key.name)
        event = dg.DagsterEvent(_Type.ASSET_CHECK_EVALUATION_PLANNED.value, MARKING_JOB, event_specific_data=data)
        self.instance.report_dagster_event(event, _NO_RUN)


def _cursor_name(key: dg.AssetKey) -> str:
    return f"tidegate {json.dumps(list(key.path))}"


@_for_syncing
def target_of(last: dg.EventLogRecord | None) -> Any:
    """The graph shows a check only while it names its asset's latest materialisation."""
    from dagster._core.definitions.asset_checks.asset_check_evaluation import (
        AssetCheckEvaluationTargetMaterializationData as Target,
    )

    return Target(storage_id=last.storage_id, run_id=last.run_id, timestamp=last.timestamp) if last else None


# Alerts on failed runs and checks.


@dataclass(frozen=True)
class StepFailure:
    step: str | None
    message: str
    # The class of the exception, unless the step raised `Failure`.
    exception: str | None
    # That of the `Failure`, if it raised one.
    metadata: Mapping[str, object] | None
    is_a_failed_check: bool


@_for_alerts
def check_events(
    instance: dg.DagsterInstance,
    limit: int,
    ascending: bool,
    after: int | None,
    before: int | None,
    since: float | None,
) -> list[dg.EventLogRecord]:
    from dagster._core.storage.event_log.sql_event_log import SqlEventLogStorage

    storage = instance.event_log_storage
    wanted = dg.EventRecordsFilter(
        _Type.ASSET_CHECK_EVALUATION, after_cursor=after, before_cursor=before, after_timestamp=since
    )
    # On SQLite these events are all in one index, but the storage's own method would open each run's file instead.
    reader: Any = SqlEventLogStorage if isinstance(storage, SqlEventLogStorage) else type(storage)
    return list(reader.get_event_records(storage, wanted, limit, ascending))


@_for_alerts
def check_result(entry: dg.EventLogEntry) -> dg.AssetCheckEvaluation:
    return entry.get_dagster_event().asset_check_evaluation_data


@_for_alerts
def steps_requiring(instance: dg.DagsterInstance, run: dg.DagsterRun, resource: str) -> set[str]:
    if not run.job_snapshot_id or not (job := instance.get_job_snapshot(run.job_snapshot_id)):
        return set()
    ops = {each.name for each in job.node_defs_snapshot.op_def_snaps if resource in each.required_resource_keys}
    return {each.node_name for each in job.dep_structure_snapshot.node_invocation_snaps if each.node_def_name in ops}


@_for_alerts
def job_owners(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[str]:
    job = instance.get_job_snapshot(run.job_snapshot_id) if run.job_snapshot_id else None
    return list(job.owners or ()) if job else []


@_for_alerts
def steps_and_assets(instance: dg.DagsterInstance, run: dg.DagsterRun) -> tuple[list[str], list[str]]:
    """Return the names of the steps that started, and of the assets that were selected."""
    steps = {each.step_key or "" for each in instance.all_logs(run.run_id, of_type=_Type.STEP_START)}
    return sorted(steps), sorted(map(key_name, run.asset_selection or ()))


@_for_alerts
def other_location(tick: dg.SensorEvaluationContext, run: dg.DagsterRun) -> str | None:
    """Return the run's code location, unless it is the sensor's own."""
    here, there = tick.code_location_origin, run.remote_job_origin
    return there.location_name if here and there and here.location_name != there.location_name else None


@_for_alerts
def step_failures(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[StepFailure]:
    def failed_a_check(step: str | None) -> bool:
        entries = instance.all_logs(run.run_id, of_type=_Type.ASSET_CHECK_EVALUATION)
        results = (check_result(each) for each in entries if each.step_key == step)
        return any(not each.passed and each.severity is dg.AssetCheckSeverity.ERROR for each in results)

    def read(entry: dg.EventLogEntry) -> StepFailure:
        data = entry.get_dagster_event().step_failure_data
        error, raised = data.error, data.user_failure_data
        cause = error.cause if error and error.cause and not raised else error
        return StepFailure(
            entry.step_key,
            (raised and raised.description) or (cause.message if cause else ""),
            cause.cls_name if cause and not raised else None,
            raised.metadata if raised else None,
            bool(error and error.cls_name == "DagsterAssetCheckFailedError")
            or bool(cause and cause.cls_name == "DagsterDbtCliRuntimeError" and failed_a_check(entry.step_key)),
        )

    return [read(entry) for entry in instance.all_logs(run.run_id, of_type=_Type.STEP_FAILURE)]


# What `doctor` examines.


@dataclass(frozen=True)
class Automation:
    """A sensor or a schedule."""

    kind: str
    name: str
    location: str
    is_stopped: bool
    # Of its last tick that has ended.
    failed: bool
    ticked_at: float | None


@_for_health
def sensor_daemon_heard_at(instance: dg.DagsterInstance) -> float | None:
    beat = instance.get_daemon_heartbeats().get("SENSOR")
    return beat.timestamp if beat else None


@_for_health
def automations(instance: dg.DagsterInstance) -> list[Automation]:
    from dagster._core.scheduler.instigation import InstigatorState, InstigatorStatus, TickStatus

    def read(state: InstigatorState) -> Automation:
        ended = [TickStatus.SUCCESS, TickStatus.SKIPPED, TickStatus.FAILURE]
        ticks = instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1, statuses=ended)
        return Automation(
            state.instigator_type.value.lower(),
            state.name,
            state.origin.location_name,
            state.status is InstigatorStatus.STOPPED,
            any(tick.status is TickStatus.FAILURE for tick in ticks),
            next((tick.end_timestamp or tick.timestamp for tick in ticks), None),
        )

    return [read(state) for state in instance.all_instigator_state()]


# The user's own assets.


@_for_later_steps
def other_steps(context: dg.AssetExecutionContext) -> dict[dg.AssetKey, set[dg.AssetKey]]:
    """Return the assets of the run's other steps, each with those that it reads."""
    layer = context.job_def.asset_layer
    keys = set(layer.executable_asset_keys) - set(context.selected_asset_keys)
    return {key: set(layer.asset_graph.get(key).parent_keys) for key in keys}


@_for_later_steps
def blocking_check_outputs(context: dg.AssetExecutionContext) -> list[str]:
    specs = context.assets_def.check_specs_by_output_name
    return [name for name, spec in specs.items() if spec.blocking and spec.key in context.selected_asset_check_keys]


@_for_dbt_assets
def dbt_node(spec: dg.AssetSpec) -> str | None:
    from dagster_dbt.asset_utils import DAGSTER_DBT_UNIQUE_ID_METADATA_KEY

    return spec.metadata.get(DAGSTER_DBT_UNIQUE_ID_METADATA_KEY)


@_for_dbt_assets
def dbt_keys(assets: dg.AssetsDefinition, nodes: Collection[str]) -> dict[str, dg.AssetKey]:
    """Return the keys that their translator gives. The public look-ups go by name, which models can share."""
    from dagster_dbt.asset_utils import get_manifest_and_translator_from_dbt_assets

    manifest, translator, project = get_manifest_and_translator_from_dbt_assets([assets])
    known = (node for node in nodes if node in manifest["nodes"] or node in manifest["sources"])
    return {node: translator.get_asset_spec(manifest, node, project).key for node in known}


@_for_dbt_assets
def without_assets(assets: dg.AssetsDefinition, keys: Collection[dg.AssetKey]) -> dg.AssetsDefinition:
    checks = {check for check in assets.check_keys if check.asset_key not in keys}
    return assets.subset_for(assets.keys - set(keys), checks)
