"""The masker that a project's table gets, from the classes that the ledger has ever known."""

from collections.abc import Iterable
from dataclasses import replace
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, select

from tidegate.project.project import Project
from tidegate.quality.classification.classes import Classes, classes_ever
from tidegate.quality.classification.masking import DBT_COUNT, Masker, declared, folded
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.records import audit_log


def _around(project: Project, name: str) -> list[str]:
    consulted = [other for rule in project.tables[name].rules for other in rule.other_tables]
    product = project.products.get(name)
    tested = (
        [*product.tested_against, *(t for test in product.whole_table_tests for t in test.tables)] if product else []
    )
    named = [each for each in (name, *consulted, *tested) if each in project.tables]
    return list(dict.fromkeys(other for each in named for other in (each, *project.ancestors(each))))


def meets_classified(project: Project, name: str) -> bool:
    """Tell whether a classified value can pass through a table's loads, builds or tests."""
    if name not in project.tables:
        return True
    near = {other for each in _around(project, name) for other in (each, *project.descendants(each))}
    return any(declared(project.tables[other]) for other in near)


def masker_by(classes: Classes, name: str) -> Masker:
    project = classes.project
    if name not in project.tables:
        # Its contract is gone, and with it what was known of its columns.
        return Masker(classified=frozenset({""}), scrubs=True)

    def classified(table: str) -> frozenset[str]:
        marked = (column for column, each in classes.marked[table].items() if each.level.is_classified)
        return folded((*marked, *classes.behind(table))) | declared(project.tables[table])

    around = _around(project, name)
    by_table = {table: classified(table) for table in around}
    between = [pair for flow in classes.flows.get(name, ()) for pair in flow.between.items()]
    carriers = {
        column for column, places in between if any(other.casefold() in by_table.get(t, ()) for t, other in places)
    }
    known = folded(column for table in around for column in project.tables[table].column_names)
    return Masker(
        project.tables[name],
        by_table[name],
        frozenset(carriers.union(*by_table.values())),
        known | {DBT_COUNT, *(column for column, _ in between)},
        scrubs=True,
    )


def masker_in(tx: Connection, project: Project, name: str) -> Masker:
    if not meets_classified(project, name):
        return Masker(project.tables[name], scrubs=True)
    return masker_by(classes_ever(tx, project), name)


# One command can show thousands of results, so a masker is kept until anything is written to the ledger.
_kept: WeakKeyDictionary[Ledger, dict[str, tuple[object, Masker]]] = WeakKeyDictionary()


def masker_for(context: Context, name: str) -> Masker:
    if context.unmasked:
        return Masker()
    if not meets_classified(context.project, name):
        return Masker(context.project.tables[name], scrubs=True)
    kept = _kept.setdefault(context.ledger, {})
    with context.ledger.read() as tx:
        in_force = context.project.digest, tx.scalar(select(schema.turns.c.turn))
        if name not in kept or kept[name][0] != in_force:
            kept[name] = in_force, masker_in(tx, context.project, name)
    return kept[name][1]


def unmasked(context: Context, tables: Iterable[str]) -> Context:
    """Put it on the audit log that someone asked for the real values, and let them through."""
    audit_log.note_read(context, "saw values unmasked", tables, None)
    return replace(context, unmasked=True)
