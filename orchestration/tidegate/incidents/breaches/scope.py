"""Which personal columns an incident may touch, and how many people are in its data."""

from collections.abc import Sequence

from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError, suggest
from tidegate.incidents.facts.case import Case
from tidegate.incidents.facts.correction import keys_of
from tidegate.project.settings.incidents import IncidentClass
from tidegate.quality.classification.classes import classes_of
from tidegate.storage.context import Context
from tidegate.storage.records import versions


def touched_columns(context: Context, case: Case) -> list[str]:
    """Return them as `table.column`. Where lineage cannot narrow the bad data to columns, all count."""
    reached, classes = case.reach.impact.versions, classes_of(context).tables
    whole = [*(() if reached else case.incident.tables), *(batch.feed for batch in case.bad_batches)]
    narrowed = {(table, None) for table in whole} | {(bad.product, bad.columns) for bad in reached}
    personal = {
        f"{table}.{column}"
        for table, only in narrowed
        for column, classified in classes.get(table, {}).items()
        if classified.level.is_personal and (only is None or column in only)
    }
    return sorted(personal)


def why_check(context: Context, case: Case) -> str | None:
    if case.incident.failure is IncidentClass.EXPOSURE:
        return "the incident is an exposure"
    if case.incident.personal_data:
        return "the incident was marked as touching personal data"
    if not case.was_caught and touched_columns(context, case):
        return "its tables have personal columns"
    return None


def resolve(context: Context, case: Case, names: Sequence[str]) -> list[str]:
    """Return columns that a person named, with or without their table, as `table.column`."""
    tables = (context.project.tables[name] for name in case.incident.tables if name in context.project.tables)
    known = [(column, f"{table.name}.{column}") for table in tables for column in table.column_names]
    for name in (name for name in names if not any(name in pair for pair in known)):
        hint = suggest(name, {pair[0] for pair in known})
        raise TidegateError(f"{name} is not a column of the tables of incident {case.incident.id}. {hint}")
    return [pair[1] for pair in known if not set(pair).isdisjoint(names)]


def count_people(context: Context, case: Case, columns: Sequence[str]) -> tuple[int, str] | None:
    """Return the greatest number of distinct values in one of the columns, and that column."""
    counts = []
    with open_workspace(context.home.settings.memory_limit) as space:
        for table in context.project.tables.values():
            own = [name for name in table.column_names if f"{table.name}.{name}" in columns]
            if own and (files := _files(context, case, table.name)):
                rows = stored_rows(table, context.store.paths(files))
                found = space.row(f"select {', '.join(f'count(distinct {sql.name(c)})' for c in own)} from {rows}")
                counts += [(count, f"{table.name}.{name}") for count, name in zip(found, own, strict=True)]
    return max(counts, key=lambda each: each[0], default=None)


def _files(context: Context, case: Case, table: str) -> list[str]:
    if case.incident.failure.is_absence:
        # The people whom an absence touched show once their rows have come.
        keys = keys_of(context.project, case.incident, table)
        current = [entry.version for key, entry in case.state.published.get(table, {}).items() if key in keys]
        landed = [batch for batch in case.state.accepted.get(table, ()) if batch.partition in keys]
    else:
        with context.ledger.read() as tx:
            own = (bad.version for bad in case.reach.impact.versions if bad.product == table)
            current = list(versions.by_id(tx, own).values())
        landed = [batch for batch in case.bad_batches if batch.feed == table]
    return [*(each.rows for each in current if each.rows), *(each.rows for each in landed if each.rows)]
