"""Who a site is for, and so what it may show."""

from dataclasses import dataclass
from functools import cached_property

from tidegate.ledger.context import Context
from tidegate.policy.classifying import Classes
from tidegate.policy.flows import Place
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
        behind = {column for source, column in self._behind_classified if source == table}
        return classified | behind | set(view.masks if view else ())

    @cached_property
    def _behind_classified(self) -> set[Place]:
        """Classes flow downstream, so the unmarked sources of a column that only its product marks would show it."""
        tables, found = self.classes.tables, set[Place]()
        for product in reversed(self.classes.project.products):
            for flow in self.classes.flows.get(product, ()):
                for column, each in tables[product].items():
                    sources = [(t, c) for t, c in flow.columns.get(column, ()) if c in tables.get(t, ())]
                    explained = any(tables[t][c].level.is_classified for t, c in sources)
                    if (product, column) in found or (each.level.is_classified and not explained):
                        found.update(sources)
        return found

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
