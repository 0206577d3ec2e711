"""A query under a role. It runs in a database of its own, which is given masked rows and has never seen the store."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot, query
from tidegate.project.contracts.tables import Load, VersionPolicy
from tidegate.project.contracts.types import as_native
from tidegate.project.project import Product
from tidegate.quality.classification.classes import read_classes, versions_on
from tidegate.quality.classification.role_views import RoleView, above, view_for
from tidegate.quality.classification.table_masks import masker_for
from tidegate.spool import Spool
from tidegate.storage.context import Context
from tidegate.storage.store.files import Store

ROLE_VARIABLE = "TIDEGATE_ROLE"


@dataclass(frozen=True)
class _Masked(ReleaseSnapshot):
    written: Mapping[str, str] = field(default_factory=dict)
    # A reason can name any table, and quote any row.
    has_reasons: bool = True

    def labels(self) -> list[tuple[str, str, str, str, int]]:
        return [row if self.has_reasons else (*row[:3], "", row[4]) for row in super().labels()]

    def files(self, product: str) -> tuple[str, ...]:
        return (self.written[product],) if product in self.written else ()


def chosen_role(context: Context, named: str | None, default: str | None = None) -> str | None:
    """An empty role is most often a script's unset variable, and must not open everything."""
    access, variable = context.home.settings.access, os.environ.get(ROLE_VARIABLE)
    if named is not None and not named.strip():
        raise TidegateError("The role is empty. Name one under `access.roles` in tidegate.yaml, or leave it out.")
    role = named or variable or default or access.default_role
    if role is None and access.roles and "" in (variable, default):
        where = ROLE_VARIABLE if variable == "" else "site.role"
        raise TidegateError(f"{where} is empty. Name a role under `access.roles` in tidegate.yaml, or unset it.")
    return role


def rows_as(context: Context, space: LocalWorkspace, snapshot: ReleaseSnapshot, role: str, product: str) -> str:
    """Return one product's masked rows, for a caller that runs no SQL of the user's."""
    if not (view := _views(context, snapshot, role).get(product)):
        raise TidegateError(f"The role {role} may not read {product}. See: {NextAction('access show', role=role)}")
    rows = sql.read_parquet([_write(context, space, snapshot, view)])
    return as_native(replace(view.table, columns=view.columns), rows)


def query_as(
    context: Context, snapshot: ReleaseSnapshot, role: str, statement: str
) -> tuple[list[str], Spool[tuple[object, ...]]]:
    views, limit = _views(context, snapshot, role), context.home.settings.memory_limit
    products = {name: _as_seen(snapshot.project.products[name], view) for name, view in views.items()}
    with open_workspace(limit) as masking, open_workspace(limit) as asking:
        named = _mentioned(products, statement)
        written = {name: _write(context, masking, snapshot, views[name]).name for name in named}
        sees_all = context.home.settings.access.role(role).tables is None
        revised = (each for each in snapshot.revisions if each.product in products)
        seen = _Masked(
            snapshot.release,
            replace(snapshot.project, products=products),
            snapshot.by_product,
            snapshot.withdrawn,
            [each if sees_all else replace(each, reason="") for each in revised],
            written,
            sees_all,
            unpublished=snapshot.unpublished,
        )
        return query(asking, Store(masking.folder), seen, statement)


def _write(context: Context, space: LocalWorkspace, snapshot: ReleaseSnapshot, view: RoleView) -> Path:
    name = view.table.name
    space.run(f"set TimeZone = {sql.text(snapshot.project.calendar.timezone)}")
    try:
        file = space.write_parquet(f"from {view.over(snapshot.rows(context.store, name))}")
    except EngineError as error:
        reason = masker_for(context, name).error(str(error)).rstrip(".")
        raise TidegateError(
            f"The role {view.role} cannot be applied to {name}: {reason}. Correct its `rows`."
        ) from None
    space.run("set TimeZone = 'UTC'")
    return file


def _views(context: Context, snapshot: ReleaseSnapshot, role: str) -> dict[str, RoleView]:
    """An earlier release is read under today's classes as well as its own."""
    access, found = context.home.settings.access, {}
    access.role(role)
    with context.ledger.read() as tx:
        built = versions_on(snapshot.by_product)
        then, now = read_classes(tx, snapshot.project, built), read_classes(tx, context.project, built)
    for name, product in snapshot.project.products.items():
        classes = now if name in context.project.products else then
        if view := view_for(access, role, classes.project.tables[name], classes.tables[name]):
            earlier = above(then.tables[name], access.role(role).clearance)
            found[name] = replace(view, table=product.table.as_read, masks=earlier | dict(view.masks))
    return found


def _as_seen(product: Product, view: RoleView) -> Product:
    """Its rows come with their adjustment numbers already."""
    policy = VersionPolicy.REPLACE if product.table.policy is VersionPolicy.COMPENSATE else product.table.policy
    return replace(product, table=replace(view.table, columns=view.columns, policy=policy, load=Load.APPEND))


def _mentioned(products: Mapping[str, Product], statement: str) -> list[str]:
    """Masking a table takes time. A statement that can work a name out, or spell it otherwise, gets them all."""
    text = statement.casefold()
    return [
        name
        for name, product in products.items()
        if any(word.casefold() in text for word in (name, product.relation.identifier, "query", "_sql", "u&", '""'))
    ]
