"""Puts a query on the audit log, with the tables that it names."""

import json
import re
from collections.abc import Iterator

from tidegate import sql
from tidegate.engines.workspace import open_workspace
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.records import audit_log

_A_FUNCTION = "()"


def note_query(context: Context, project: Project, statement: str, rows: int | None, reason: str) -> None:
    """Without `rows`, the query failed or was refused. Its error may still have quoted a value."""
    action = "tried a query" if rows is None else audit_log.ReadKind.QUERY
    audit_log.note_read(context, action, tables_in(project, statement), rows, reason=reason, statement=statement)


def tables_in(project: Project, statement: str) -> list[str]:
    with open_workspace() as space:
        tree = json.loads(space.value(f"select json_serialize_sql({sql.text(statement)})"))
    named = set(_named(tree))
    # DuckDB gives no tree for a PIVOT, and a table function takes names as text. Then any mention counts.
    by_mention = tree["error"] or _A_FUNCTION in named
    return [
        name
        for name, product in project.products.items()
        for spellings in [{name.lower(), product.relation.identifier.lower()}]
        if spellings & named
        or (by_mention and any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", statement.lower()) for each in spellings))
    ]


def _named(tree: object) -> Iterator[str]:
    if isinstance(tree, dict):
        if tree.get("type") == "BASE_TABLE":
            yield tree["table_name"].lower()
        elif tree.get("type") == "TABLE_FUNCTION":
            yield _A_FUNCTION
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _named(child)
