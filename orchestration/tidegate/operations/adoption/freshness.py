"""Drafts a feed's service levels from its dbt source's `freshness`."""

from tidegate import clock
from tidegate.engines.errors import EngineError
from tidegate.operations.adoption.drafts import CustomProperty, DraftContract
from tidegate.operations.adoption.survey import DbtSurvey
from tidegate.pipeline.intake.row_times import newest_time
from tidegate.project.contracts.service_levels import ServiceLevels
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.dbt.source_freshness import NotEnforceable, freshness_of, time_statement


def add_freshness(survey: DbtSurvey, node: str, draft: DraftContract) -> None:
    sample = survey.samples[node]
    load = Load.APPEND if any(extra.name == "load" for extra in draft.extras) else Load.SNAPSHOT
    table = Table(draft.name, sample.columns, grain=sample.grain, load=load)
    try:
        wanted = freshness_of(survey.graph.nodes[node], table)
    except NotEnforceable:
        # Loading the project says why, now and in each `validate`.
        return
    if wanted is None:
        return
    draft.service_levels = wanted.entries(draft.name)
    if wanted.query:
        draft.extras.append(CustomProperty("loadedAtQuery", wanted.query, "How dbt's source freshness tells its age."))
    if "freshness" not in wanted.limits:
        return
    levels = ServiceLevels(age_column=wanted.column, age_query=wanted.query and time_statement(wanted.query, table))
    timed, timezone = Table(draft.name, sample.columns, service=levels), survey.session.timezone
    try:
        newest = newest_time(survey.space, timed, sample.rows, timezone)
    except EngineError:
        newest = None
    if newest is None or clock.now() - newest > wanted.limit("freshness"):
        survey.stale_feeds.append(draft.name)
