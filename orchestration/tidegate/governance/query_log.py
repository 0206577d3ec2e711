"""Puts a query on the audit log, with the tables that it names."""

import re

from tidegate.engines.errors import EngineError
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.records import audit_log


def note_query(context: Context, project: Project, statement: str, rows: int | None, reason: str) -> None:
    """Without `rows`, the query failed or was refused. Its error may still have quoted a value."""
    action = "tried a query" if rows is None else audit_log.ReadKind.QUERY
    audit_log.note_read(context, action, tables_in(project, statement), rows, reason=reason, statement=statement)


def tables_in(project: Project, statement: str) -> list[str]:
    from tidegate.project.sql_reading import is_one_select, reads

    try:
        found = reads(statement) if is_one_select(statement) else None
    except EngineError:
        found = None
    named = [f".{name.lower()}" for name in found.tables] if found else []
    # A PIVOT can be several statements, and a table function takes names as text. Then any mention counts.
    by_mention = not found or found.functions
    return [
        name
        for name, product in project.products.items()
        for spellings in [{name.lower(), product.relation.identifier.lower()}]
        if any(table.endswith(f".{each}") for table in named for each in spellings)
        or (by_mention and any(re.search(rf"(?<!\w){re.escape(each)}(?!\w)", statement.lower()) for each in spellings))
    ]
