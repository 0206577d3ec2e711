"""The review across incidents: which controls fail, and how, from the two views that `query` can read too."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import datetime

from tidegate import clock, sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.pipeline.queries.incident_views import create_ops_views
from tidegate.storage.context import Context

# An incident counts once for a control and failure mode, however many findings or actions it has there.
_BY_CONTROL = """
with hit as (
    select distinct control, failure_mode, recent.* from ops_incident_findings join recent using (incident_id)
), counted as (
    select control, failure_mode, count(*) as incidents, count(*) filter (detected_by = 'consumer') as by_consumers,
        round(avg(epoch(detected_at - landed_at)) / 3600, 1) as to_detect,
        round(avg(epoch(contained_at - detected_at)) / 3600, 1) as to_contain,
        count(*) filter (contained_at is null) as uncontained
    from hit group by all
), actions as (select control, failure_mode, count(*) as actions from open_actions group by all)
select control, failure_mode, coalesce(incidents, 0) as incidents, coalesce(by_consumers, 0), to_detect, to_contain,
    coalesce(uncontained, 0), coalesce(actions, 0)
from counted full join actions using (control, failure_mode)
order by incidents desc, control, failure_mode
"""
_LEADING = """
select count(*), count(*) filter (detected_by = 'consumer'),
    count(*) filter (incident_id in (select incident_id from ops_incident_findings where failure_mode = 'not_routed')),
    (select count(*) from open_actions),
    count(*) filter (incident_id not in (select incident_id from ops_incident_findings))
from recent
"""


@dataclass(frozen=True)
class ControlRecord:
    control: str
    failure_mode: str
    incidents: int
    found_by_consumers: int
    # Means over the incidents that have both times.
    hours_to_detect: float | None
    hours_to_contain: float | None
    not_yet_contained: int
    open_actions: int


@dataclass(frozen=True)
class ControlReview:
    """Open actions are counted over all time, and everything else over the incidents detected since `since`."""

    since: datetime
    incidents: int
    found_by_consumers: int
    not_routed: int
    open_actions: int
    without_findings: int
    controls: tuple[ControlRecord, ...]


def months_before(moment: datetime, months: int) -> datetime:
    year, month = divmod(moment.year * 12 + moment.month - 1 - months, 12)
    return moment.replace(year=year, month=month + 1, day=min(moment.day, monthrange(year, month + 1)[1]))


def review(context: Context, months: int = 3) -> ControlReview:
    since = months_before(clock.now(), months)
    with open_workspace() as space:
        create_ops_views(context, space)
        space.run(
            f"create view recent as from ops_data_incidents where detected_at >= {sql.text(since.isoformat())};"
            "create view open_actions as from ops_incident_findings "
            "where action is not null and action_owner is not null and not action_done"
        )
        total, by_consumers, not_routed, actions, bare = space.row(_LEADING)
        controls = tuple(ControlRecord(*row) for row in space.rows(_BY_CONTROL))
    return ControlReview(since, total, by_consumers, not_routed, actions, bare, controls)
