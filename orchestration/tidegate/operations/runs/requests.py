"""What a run or a backfill is asked to do, and which landed files that concerns."""

from dataclasses import dataclass

from tidegate.errors import TidegateError
from tidegate.pipeline.gate.inputs import keys_read
from tidegate.pipeline.gate.plan import Scope
from tidegate.project.partitions import KeyRange, Period
from tidegate.project.project import Product, Project
from tidegate.project.settings.settings_file import ProjectPaths


@dataclass(frozen=True)
class RunRequest:
    scope: Scope
    # Feeds to take in besides those that the products need.
    feeds: tuple[str, ...] = ()
    settle_seconds: float = 0
    reason: str = ""
    publish: bool = True


def everything(
    project: Project, first: str | None = None, last: str | None = None, settle_seconds: float = 0
) -> RunRequest:
    scope = Scope(tuple(project.products), _period(project, first, last))
    return RunRequest(scope, tuple(project.feeds), settle_seconds)


def settle_seconds(home: ProjectPaths, given: float | None, *, unattended: bool) -> float:
    """A person who starts a run means the files that are there. A timer leaves those that have just changed."""
    return given if given is not None else home.settings.settle_seconds if unattended else 0.0


def wanted_keys(project: Project, request: RunRequest) -> dict[str, KeyRange]:
    """Return each feed's partitions to take in. Leaving out a landed file in a window would publish wrong rows."""
    scope = request.scope
    named = [*request.feeds, *scope.products]
    if scope.backfill:
        named += [below for name in scope.products for below in project.descendants(name)]
    named += [other for name in named if name in project.products for other in project.released_with(name)]
    wanted = {name: project.calendar.overlapping(project.tables[name].grain, scope.period) for name in named}

    def widen(name: str, keys: KeyRange) -> None:
        known = wanted.get(name, keys)
        wanted[name] = KeyRange(min(known.first, keys.first), max(known.last, keys.last))

    for name in [*reversed(project.products), *reversed(project.feeds)]:
        if name not in wanted:
            continue
        table, keys = project.tables[name], wanted[name]
        consulted = [other for rule in table.rules for other in rule.other_tables]
        if product := project.products.get(name):
            consulted += product.tested_against
            for source in (*product.feeds, *product.upstream):
                widen(source, _read_by(project, product, keys, source))
        for other in consulted:
            widen(other, project.calendar.overlapping(project.tables[other].grain, scope.period))
    return {name: wanted[name] for name in project.feeds if name in wanted}


def _read_by(project: Project, product: Product, keys: KeyRange, source: str) -> KeyRange:
    first = keys.first and keys_read(project, product, keys.first, source).first
    return KeyRange(
        first, keys.last if keys.last == KeyRange.last else keys_read(project, product, keys.last, source).last
    )


def covering(project: Project, partition_ids: list[tuple[str, str]]) -> Period | None:
    """Return the time from the first to the last of some tables' partitions, if any of them has a time."""
    periods = [
        project.calendar.period(grain, partition)
        for name, partition in partition_ids
        if partition and (grain := project.tables[name].grain)
    ]
    starts, ends = [p.start for p in periods if p.start], [p.end for p in periods if p.end]
    return Period(min(starts), max(ends)) if periods else None


def backfill_scope(
    project: Project,
    product: str,
    first: str | None,
    last: str | None,
    outdated: bool,
    incident: int | None = None,
    inputs_of: int | None = None,
    code_of: int | None = None,
) -> Scope:
    grain = project.product(product).table.grain
    if grain and not outdated and not (first and last):
        raise TidegateError("Say what to rebuild: give the first and the last partition, or ask for the outdated ones.")
    return Scope(
        (product,),
        _period(project, first, last),
        backfill=True,
        only_outdated=outdated,
        incident=incident,
        inputs_of=inputs_of,
        code_of=code_of,
    )


def _period(project: Project, first: str | None, last: str | None) -> Period:
    period = project.calendar.between(first, last)
    if period.end and period.end <= project.calendar.begins_on(project.start):
        raise TidegateError(f"{last} is before the project's start, {project.start}. Change the range, or `start`.")
    return period
