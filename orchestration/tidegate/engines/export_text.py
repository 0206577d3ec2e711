"""Respelling the text in rows that leave as a file."""

from collections.abc import Callable

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace


def with_text_replaced(space: LocalWorkspace, rows: str, spell: Callable[[str], str]) -> str:
    columns = (
        f"{spell(sql.name(name)) if type == 'VARCHAR' else sql.name(name)} as {sql.name(name)}"
        for name, type in space.columns(rows).items()
    )
    return f"(select {', '.join(columns)} from {rows})"


def without_formulas(text: str) -> str:
    """Text that is escaped already gets one more apostrophe, so that two values never become one."""
    formula, harmless = sql.text(r"^'*\s*[=+@-]"), sql.text(r"[+-][0-9 .,]*")
    risky = f"regexp_matches({text}, {formula}) and not regexp_full_match({text}, {harmless})"
    return f"case when {risky} then '''' || {text} else {text} end"
