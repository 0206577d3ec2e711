"""What `validate` says of roles, clearances and personal columns."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tidegate.errors import InvalidProject, Problem, TidegateError, suggest
from tidegate.project import documents
from tidegate.project.contracts.rules import Reference
from tidegate.project.contracts.tables import TableColumn
from tidegate.project.documents import YamlNode
from tidegate.project.project import Product
from tidegate.project.settings.access import AccessSettings
from tidegate.project.settings.settings_file import FILE_NAME
from tidegate.quality.classification.classes import Classes, read_classes
from tidegate.quality.classification.clearances import breach
from tidegate.quality.classification.copy_access import copy_access_by
from tidegate.quality.classification.role_views import view_for
from tidegate.quality.lineage import steps
from tidegate.storage.context import Context

_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/|\{#.*?#\}", re.DOTALL)


def review(context: Context) -> tuple[list[Problem], list[Problem]]:
    """Return the mistakes and warnings, and apart from them the personal columns that no product uses."""
    project, access = context.project, context.home.settings.access
    with context.ledger.read() as tx:
        latest = steps.latest_keys(tx)
        # The lineage of other code says nothing about this.
        built = {name: latest[name][1] for name, p in project.products.items() if latest.get(name, ("",))[0] == p.code}
        classes = read_classes(tx, project, (), built)
    place = documents.parse((context.home.root / FILE_NAME).read_bytes(), FILE_NAME)
    # The key may well be unknown where a project is only checked.
    access = access.model_copy(update={"hash_key": "-" * 32}) if "${" in (access.hash_key or "") else access
    problems = [*_of_roles(classes, access, place), *_of_clearances(classes, access, place)]
    return problems, list(_unused(context, classes))


def _of_roles(classes: Classes, access: AccessSettings, place: YamlNode) -> Iterator[Problem]:
    products = classes.project.products
    for role, settings in access.roles.items():
        for name in settings.tables or ():
            at = place.at(("access", "roles", role, "tables", name))
            if name not in products:
                yield at.problem(f"The role {role} names {name}, which is no product.", suggest(name, products))
                continue
            try:
                if view := view_for(access, role, products[name].table, classes.marked[name]):
                    view.over(name)
            except InvalidProject as invalid:
                yield from (replace(problem, line=at.line) for problem in invalid.problems)
            except TidegateError as error:
                yield _problem(at.file, at.line, str(error))


def _of_clearances(classes: Classes, access: AccessSettings, place: YamlNode) -> Iterator[Problem]:
    for table in (product.table for product in classes.project.products.values()):
        own = classes.marked[table.name]
        if table.clearance and (words := breach(table, own, table.column_names, table.clearance)):
            yield _problem(table.file, table.line, f"The gate will refuse {table.name}: {words}.", warning=True)
    for copy in classes.project.copies.values():
        if (terms := copy_access_by(classes, access, copy)).refusal:
            line = place.at(("access", "roles")).line
            yield _problem(FILE_NAME, line, terms.refusal, warning=terms.is_breach)


def _problem(file: str, line: int, words: str, *, warning: bool = False) -> Problem:
    message, _, remedy = words.partition(". ")
    return Problem(file, line, f"{message}.", remedy, warning)


def _unused(context: Context, classes: Classes) -> Iterator[Problem]:
    project = context.project
    for name, feed in project.feeds.items():
        readers = [product for product in project.products.values() if name in product.feeds]
        referred = {
            column
            for table in project.tables.values()
            for rule in table.rules
            if isinstance(rule.test, Reference) and rule.test.table == name
            for column in rule.test.to_columns
        }
        for column in feed.table.columns:
            needed = column.dropped or column.name in (*feed.table.key, feed.table.partition_column, *referred)
            if needed or not classes.marked[name][column.name].level.is_personal:
                continue
            if not any(_uses(context, classes, product, (name, column.name)) for product in readers):
                message = f"{name}.{column.name} is personal data that no product uses."
                remedy = "Ask the source to stop sending it, or give it the custom property `drop: true`."
                yield Problem(feed.table.file, column.line, message, remedy, warning=True)


def _uses(context: Context, classes: Classes, product: Product, place: TableColumn) -> bool:
    if known := classes.flows.get(product.name):
        return any(place in flow.used for flow in known)
    # It is not built yet, so look for the name. A `*` can carry a column only as far as the contract has it.
    assert context.dbt
    nodes = (context.project.nodes[node] for node in product.nodes)
    paths = [context.dbt.code / node.file for node in nodes if not node.is_test and not node.file.endswith(".csv")]
    code = [_COMMENT.sub(" ", path.read_text(errors="replace")) for path in paths if path.is_file()]
    named = re.compile(rf"(?<!\w){re.escape(place[1])}(?!\w)", re.IGNORECASE)
    return len(code) < len(paths) or any(map(named.search, (*code, *product.table.column_names)))
