"""A cause, and how loudly it is told. Pure."""

from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from tidegate.next_action import NextAction
from tidegate.project.settings.routes import AlertKind, AlertLevel, AlertSettings, LevelChoice


@dataclass(frozen=True)
class Detail:
    """One thing that is wrong, in words that may leave the building."""

    message: str
    rule: str = ""
    column: str | None = None
    expected: str = ""
    actual: str = ""


@dataclass(frozen=True)
class Cause:
    # The same for as long as the cause stands, whichever partitions it reaches.
    key: str
    kind: AlertKind
    # A feed or product. For what only Dagster saw it can be an asset or a job, and for a dead channel it is the route.
    table: str
    # Quotes no data.
    title: str
    since: datetime
    partitions: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    # It keeps data from being published.
    blocking: bool = False
    # Data is known to be missing, late or unequal to its source, which is as bad as being blocked.
    grave: bool = False
    owner: str | None = None
    # The best of the table's own tier and those of the products in `downstream`.
    tier: int | None = None
    downstream: tuple[str, ...] = ()
    batch_ids: tuple[int, ...] = ()
    version_ids: tuple[int, ...] = ()
    # One mark for each failure. A new mark means that it failed again.
    evidence: tuple[str, ...] = ()
    details: tuple[Detail, ...] = ()
    last_good: str = ""
    # Text only for a signal, whose advice was stored in words.
    next_action: NextAction | str = ""
    # The causes that only follow from this one, and get no alert of their own.
    effects: tuple["Cause", ...] = ()
    # The key of a milder cause that grows into this one.
    grown_from: str = ""


def level_of(cause: Cause, settings: AlertSettings) -> AlertLevel:
    chosen = next((choice.level for choice in settings.levels if _meets(cause, choice)), None)
    if chosen:
        return chosen
    if cause.kind is AlertKind.MINOR_RULE:
        return AlertLevel.SHOW
    return AlertLevel.PAGE if cause.tier == 1 and (cause.blocking or cause.grave) else AlertLevel.TELL


def _meets(cause: Cause, choice: LevelChoice) -> bool:
    # Quieting one rule must not quiet another that fails beside it.
    named = any if choice.level is AlertLevel.PAGE else all
    return (
        choice.kind in (None, cause.kind)
        and choice.tier in (None, cause.tier)
        and fnmatchcase(cause.table, choice.table or "*")
        and named(fnmatchcase(rule, choice.rule or "*") for rule in cause.rules or ("",))
    )
