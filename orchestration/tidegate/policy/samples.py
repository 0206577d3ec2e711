"""A few rows that are safe to show."""

from dataclasses import dataclass

from tidegate import sql
from tidegate.engine.database import scratch
from tidegate.ledger.context import Context
from tidegate.policy.classifying import Classes
from tidegate.policy.patterns import REDACTED, scrubbed
from tidegate.policy.views import View, above, view_for
from tidegate.project.access_settings import Mask
from tidegate.project.classes import Level


@dataclass(frozen=True)
class Sample:
    columns: tuple[str, ...]
    # Each value as text.
    rows: list[tuple[str | None, ...]]
    masks: dict[str, Mask]


def sample(
    context: Context, classes: Classes, table: str, rows: str, role: str | None = None, limit: int = 10
) -> Sample | None:
    """Return the first of `rows`, or None if the role may not read the table.

    `rows` is a relation of the table's, such as `Edition.rows` gives.

    A sample is for a glance, so classified columns are masked whatever the role's clearance.
    """
    own, shape = classes.tables[table], context.project.tables[table].as_read
    view = view_for(context.home.settings.access, role, shape, own) if role else View("", shape, None, {})
    if view is None:
        return None
    masks = above(own, Level.INTERNAL) | dict(view.masks)
    texts = ", ".join(
        sql.text(REDACTED) if masks.get(name) is Mask.REDACT else f"{sql.name(name)}::varchar"
        for name in shape.column_names
    )
    with scratch(context.home.settings.memory_limit) as space:
        space.run(f"set TimeZone = {sql.text(context.project.calendar.timezone)}")
        found = space.rows(f"select {texts} from {view.over(rows)} limit {int(limit)}")
    return Sample(shape.column_names, [tuple(value and scrubbed(value) for value in row) for row in found], masks)
