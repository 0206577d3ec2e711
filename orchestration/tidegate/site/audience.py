"""Who a site is for, and so what it may show."""

from dataclasses import dataclass

from tidegate.ledger.context import Context
from tidegate.policy.classifying import Classes
from tidegate.policy.views import View, view_for


@dataclass(frozen=True)
class Audience:
    role: str | None
    classes: Classes
    # By each table that is listed: what is seen of its rows, or None if nothing is.
    views: dict[str, View | None]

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
        return Audience(None, classes, {name: View("", t.as_read, None, {}) for name, t in project.tables.items()})
    # A role is granted products. One that has them all is told of the feeds too, and shown none of their rows.
    views: dict[str, View | None] = dict.fromkeys(project.feeds if access.role(role).tables is None else ())
    for name in project.products:
        if view := view_for(access, role, project.tables[name], classes.tables[name]):
            views[name] = view
    return Audience(role, classes, views)
