"""What syncing needs of a Dagster instance beyond its public API, in one place.

Dagster has no event that makes a partition red. It is red while its last *planned* materialisation belongs to a run
that failed, and no materialisation has followed. So a plan by a failed run turns it red, and a plan by no run at all
takes back an earlier one. Planned checks work alike. Only wiping a whole asset makes a green partition grey.
"""

import json
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.events import AssetMaterializationPlannedData

from tidegate import clock, prose
from tidegate.project.partitions import WHOLE

MARKING_JOB = "not_fit_to_read"
_NO_RUN = ""
_MOST_LINES = 200
_Type = dg.DagsterEventType
# A run whose process was killed stays "started" for ever.
PRESUMED_DEAD_AFTER_SECONDS = 3600


class Colour(Enum):
    GREEN = "MATERIALIZED"
    RED = "FAILED"
    RUNNING = "IN_PROGRESS"


@dataclass(frozen=True)
class CheckRecord:
    run: str
    # Missing while it is only planned.
    evaluation: dg.AssetCheckEvaluation | None


@dataclass
class Storage:
    instance: dg.DagsterInstance
    _runs: dict[str, dg.RunRecord | None] = field(default_factory=dict)

    def _run(self, run_id: str) -> dg.RunRecord | None:
        if run_id not in self._runs:
            self._runs[run_id] = self.instance.get_run_record_by_id(run_id)
        return self._runs[run_id]

    def is_live(self, run_id: str) -> bool:
        run = self._run(run_id)
        if run is None or run.dagster_run.is_finished:
            return False
        return clock.machine_seconds() - run.update_timestamp.timestamp() < PRESUMED_DEAD_AFTER_SECONDS

    def last_planner(self, key: dg.AssetKey) -> str:
        planned = self.instance.get_latest_planned_materialization_info(key)
        return planned.run_id if planned else _NO_RUN

    def colours(
        self, key: dg.AssetKey, definition: dg.PartitionsDefinition[Any] | None, last: dg.EventLogRecord | None
    ) -> dict[str, Colour]:
        """Leave out what is grey. `last` is the asset's latest materialisation."""
        if definition:
            found = self.instance.get_status_by_partition(key, definition.get_partition_keys(), definition) or {}
            return {partition: Colour(status.value) for partition, status in found.items() if status}
        planned = self.instance.get_latest_planned_materialization_info(key)
        run = self._run(planned.run_id) if planned and not (last and last.run_id == planned.run_id) else None
        if run and run.dagster_run.is_failure and not (last and run.end_time and last.timestamp > run.end_time):
            return {WHOLE: Colour.RED}
        if run and not run.dagster_run.is_finished:
            return {WHOLE: Colour.RUNNING}
        return {WHOLE: Colour.GREEN} if last else {}

    def checks(self, keys: Collection[dg.AssetCheckKey]) -> dict[dg.AssetCheckKey, CheckRecord]:
        found = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(list(keys))
        return {
            key: CheckRecord(each.run_id, None if each.status.value == "PLANNED" else each.evaluation)
            for key, each in found.items()
        }

    def recall(self, keys: Collection[dg.AssetKey]) -> dict[dg.AssetKey, Any]:
        """What was last written is kept in the instance, so that it is lost with it."""
        names = {f"tidegate {key.to_string()}": key for key in keys}
        found = self.instance.daemon_cursor_storage.get_cursor_values(set(names))
        return {names[name]: json.loads(value) for name, value in found.items()}

    def remember(self, key: dg.AssetKey, value: object) -> None:
        self.instance.daemon_cursor_storage.set_cursor_values({f"tidegate {key.to_string()}": json.dumps(value)})

    def _plan(self, run_id: str, key: dg.AssetKey, partition: str) -> None:
        data = AssetMaterializationPlannedData(key, partition or None)
        kind = _Type.ASSET_MATERIALIZATION_PLANNED.value
        self.instance.report_dagster_event(dg.DagsterEvent(kind, MARKING_JOB, event_specific_data=data), run_id)

    def turn_red(self, reasons: Mapping[tuple[dg.AssetKey, str], str]) -> None:
        """The run's end is not in the event log, so it sets off no failure sensor: nothing has crashed."""
        tags = {"dagster/max_retries": "0", "dagster/will_retry": "false", "user": "tidegate"}
        run = dg.DagsterRun(MARKING_JOB, str(uuid.uuid4()), status=dg.DagsterRunStatus.FAILURE, tags=tags)
        self.instance.add_run(run)
        # This gives it the end time that Dagster compares with an asset's last materialisation.
        self.instance.handle_run_event(run.run_id, dg.DagsterEvent(_Type.RUN_FAILURE.value, MARKING_JOB))
        # The log hides planned events, so the reasons go in one of their own.
        lines = [f"{prose.subject(key.to_user_string(), part)}: {why}" for (key, part), why in reasons.items()]
        more = [f"And {len(lines) - _MOST_LINES:,} more."] if len(lines) > _MOST_LINES else []
        said = "Nothing ran. Tidegate made this record to show these assets as failed:"
        self.instance.report_engine_event("\n".join([said, *lines[:_MOST_LINES], *more]), run)
        for key, partition in reasons:
            self._plan(run.run_id, key, partition)

    def unplan(self, key: dg.AssetKey, partitions: Collection[str], *, were_red: bool) -> None:
        for partition in partitions:
            self._plan(_NO_RUN, key, partition)
        if were_red:
            # The cache forgets a failure only on a materialisation.
            self.instance.wipe_asset_cached_status([key])

    def skip_check(self, key: dg.AssetCheckKey) -> None:
        data = AssetCheckEvaluationPlanned(asset_key=key.asset_key, check_name=key.name)
        event = dg.DagsterEvent(_Type.ASSET_CHECK_EVALUATION_PLANNED.value, MARKING_JOB, event_specific_data=data)
        self.instance.report_dagster_event(event, _NO_RUN)


def target_of(last: dg.EventLogRecord | None) -> AssetCheckEvaluationTargetMaterializationData | None:
    """The graph shows a check only while it names its asset's latest materialisation."""
    if last is None:
        return None
    return AssetCheckEvaluationTargetMaterializationData(
        storage_id=last.storage_id, run_id=last.run_id, timestamp=last.timestamp
    )
