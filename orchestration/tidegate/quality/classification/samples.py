"""A few rows that are safe to show."""

from dataclasses import dataclass

from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.project.data_classes import DataClass
from tidegate.project.settings.access import Mask
from tidegate.quality.classification.classes import Classes
from tidegate.quality.classification.patterns import REDACTED, scrubbed
from tidegate.quality.classification.role_views import RoleView, above, view_for
from tidegate.storage.context import Context


@dataclass(frozen=True)
class MaskedSample:
    columns: tuple[str, ...]
    # Each value as text.
    rows: list[tuple[str | None, ...]]
    masks: dict[str, Mask]


def sample(
    context: Context, classes: Classes, table: str, rows: str, role: str | None = None, limit: int = 10
) -> MaskedSample | None:
    """Return the first of `rows`, or None if the role may not read the table.

    `rows` is a relation of the table's, such as `ReleaseSnapshot.rows` gives.

    A sample is for a glance, so classified columns are masked whatever the role's clearance.
    """
    own, shape = classes.tables[table], context.project.tables[table].as_read
    view = view_for(context.home.settings.access, role, shape, own) if role else RoleView("", shape, None, {})
    if view is None:
        return None
    masks = above(own, DataClass.INTERNAL) | dict(view.masks)
    texts = ", ".join(
        sql.text(REDACTED) if masks.get(name) is Mask.REDACT else f"{sql.name(name)}::varchar"
        for name in shape.column_names
    )
    with open_workspace(context.home.settings.memory_limit) as space:
        space.run(f"set TimeZone = {sql.text(context.project.calendar.timezone)}")
        found = space.rows(f"select {texts} from {view.over(rows)} limit {int(limit)}")
    return MaskedSample(shape.column_names, [tuple(value and scrubbed(value) for value in row) for row in found], masks)
