"""How old a table's data is, and which of its partitions are overdue. Pure."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tidegate.project.contracts.tables import Table
from tidegate.project.project import Product, Project
from tidegate.storage.records.state import LedgerState


def is_excused(project: Project, state: LedgerState, name: str, partition: str) -> bool:
    """A product expects nothing where none of the partitioned tables that it reads does."""
    if not (project.has_days_off or state.allowances.skips):
        return False
    table = project.tables[name]
    if state.allowances.excuses(table, partition):
        return True
    product = project.products.get(name)
    read = (*product.feeds, *product.upstream) if product else ()
    sources = [source for source in read if project.tables[source].grain is table.grain]
    return bool(table.grain and sources) and all(is_excused(project, state, source, partition) for source in sources)


def present(project: Project, state: LedgerState, name: str) -> set[str]:
    if name in project.products:
        return set(state.published.get(name, ()))
    return {batch.partition for batch in state.accepted.get(name, ())}


def expected(project: Project, state: LedgerState, name: str) -> list[str]:
    """Return the partitions that have ended, and that the table's calendar asks for."""
    grain = project.tables[name].grain
    if grain is None:
        return []
    ended = grain.keys(project.first_key(grain), project.calendar.last_whole(grain, state.now))
    return [key for key in ended if not is_excused(project, state, name, key)]


def overdue(project: Project, state: LedgerState, name: str) -> dict[str, datetime]:
    """Return the partitions that are absent past their deadline, with that deadline."""
    return {key: deadline for key, deadline in awaited(project, state, name).items() if deadline < state.now}


def awaited(project: Project, state: LedgerState, name: str) -> dict[str, datetime]:
    """Return the partitions that have ended and are absent, each with its deadline."""
    table = project.tables[name]
    if not table.grain or not table.service.deadlines:
        return {}
    there = present(project, state, name)
    absent = (key for key in expected(project, state, name) if key not in there)
    deadlines = ((key, table.service.deadline(project.calendar, table.grain, key)) for key in absent)
    return {key: deadline for key, deadline in deadlines if deadline}


def newest_data(project: Project, state: LedgerState, name: str) -> datetime:
    """Return the time that a table's data reaches: never when it was loaded, where it says more itself."""
    table, calendar = project.tables[name], project.calendar

    def reach(partition: str, made: datetime) -> datetime:
        return min(calendar.ends(table.grain, partition), made) if table.grain and partition else made

    if name in project.products:
        times = [reach(key, entry.basis.built_at) for key, entry in state.published.get(name, {}).items()]
    else:
        by_rows = table.service.age_column or table.service.age_query
        held = [batch for batch in state.accepted.get(name, []) if batch.newest_at or batch.row_count or not by_rows]
        times = [batch.newest_at or reach(batch.partition, batch.landed_at) for batch in held]
    return max(times, default=calendar.begins_on(project.start))


def age(project: Project, state: LedgerState, name: str) -> timedelta:
    return age_since(project, state, name, newest_data(project, state, name))


def age_since(project: Project, state: LedgerState, name: str, newest: datetime) -> timedelta:
    """Partitions that are not expected do not age a table."""
    idle = sum(_idle_times(project, state, project.tables[name], newest), timedelta())
    return max(state.now - newest - idle, timedelta())


def _idle_times(project: Project, state: LedgerState, table: Table, since: datetime) -> Iterator[timedelta]:
    calendar, grain = project.calendar, table.grain
    for key in grain.keys(calendar.key_at(grain, since), calendar.key_at(grain, state.now)) if grain else ():
        if grain and is_excused(project, state, table.name, key):
            yield min(calendar.ends(grain, key), state.now) - max(calendar.begins(grain, key), since)


def too_old_for(project: Project, state: LedgerState, product: Product) -> dict[str, timedelta]:
    """Return the feeds that are older than they promise or than the product demands, with the tighter limit."""
    demand, found = product.table.service, {}
    for name in sorted(project.ancestors(product.name) & project.feeds.keys()):
        feed = project.tables[name]
        limits = [limit for limit in (feed.service.freshness, demand.demanded_of(name, bool(feed.grain))) if limit]
        if limits and age(project, state, name) > min(limits):
            found[name] = min(limits)
    return found
