"""Who a site is for, and so what it may show."""

import os
from dataclasses import dataclass

from tidegate.pipeline.queries.role_queries import ROLE_VARIABLE, chosen_role
from tidegate.quality.classification.classes import Classes
from tidegate.quality.classification.role_views import RoleView, view_for
from tidegate.storage.context import Context


@dataclass(frozen=True)
class Audience:
    role: str | None
    classes: Classes
    # By each table that is listed: what is seen of its rows, or None if nothing is.
    views: dict[str, RoleView | None]

    def hidden(self, table: str) -> set[str]:
        """Return the columns whose values no page shows. Anyone can pass a site on, so clearance does not count."""
        view = self.views[table]
        classified = {name for name, each in self.classes.tables[table].items() if each.level.is_classified}
        return classified | self.classes.behind(table) | set(view.masks if view else ())

    def sees_whole(self, *tables: str) -> bool:
        """Whether figures over all rows and unclassified columns of these tables may be shown."""
        return all(self._sees_whole(table) for table in tables if table in self.classes.tables)

    def _sees_whole(self, table: str) -> bool:
        view, own = self.views.get(table), self.classes.tables[table]
        return view is not None and not view.where and all(own[name].level.is_classified for name in view.masks)


def audience_of(context: Context, classes: Classes, role: str | None) -> Audience:
    project, access = context.project, context.home.settings.access
    if role is None:
        return Audience(None, classes, {name: RoleView("", t.as_read, None, {}) for name, t in project.tables.items()})
    views = {
        name: view_for(access, role, project.tables[name], classes.tables[name]) if name in project.products else None
        for name in tables_for(context, role)
    }
    return Audience(role, classes, views)


def tables_for(context: Context, role: str | None) -> list[str]:
    """A role is granted products. One that has them all is told of the feeds too, and shown none of their rows."""
    project, granted = context.project, None if role is None else context.home.settings.access.role(role).tables
    return list(project.tables) if granted is None else [name for name in project.products if name in granted]


def tables_to_report(context: Context) -> list[str]:
    """Scores and metrics follow TIDEGATE_ROLE. They serve operators, so the readers' default role does not count."""
    return tables_for(context, chosen_role(context, None) if ROLE_VARIABLE in os.environ else None)
