"""The row of totals that ends many exported reports. Taken for data, it would double every sum."""

import re
from dataclasses import replace
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.project.contracts.tables import Table
from tidegate.prose import quoted

_WORDS = "(grand )?totals?|sum|summe|gesamt|totaal|totale"
_LABEL = re.compile(rf"\s*({_WORDS})\s*:?\s*", re.IGNORECASE)
_TAIL_BYTES = 2**21


def last_line(path: Path) -> str | None:
    """Return the last line that has more than delimiters, unless that is the first or too long to tell."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").split("\n")
    return next((line for line in reversed(lines[1:]) if re.search(r"[^\s,;|\"]", line)), None)


def is_total_label(text: str | None) -> bool:
    return bool(text and _LABEL.fullmatch(text))


def may_end_in_totals(path: Path) -> bool:
    """Look at a text file whose rows take one line each."""
    last = last_line(path)
    return last is None or not re.search(r"\w", last) or bool(re.search(_WORDS, last, re.IGNORECASE))


def without_total_row(workspace: LocalWorkspace, typed: TypedRelation, table: Table, name: str) -> TypedRelation:
    numeric = [sql.name(column.name) for column in table.columns if column.is_numeric]
    if table.dialect.total_row == "keep" or not numeric:
        return typed
    last = workspace.value(f"select max({sql.LINE}) from {typed.relation}")
    if last is None:
        return typed
    texts = [sql.name(column.name) for column in table.columns if column.type == "VARCHAR"]
    mistyped, *values = workspace.row(
        f"select {', '.join([sql.MISTYPED, *texts])} from {typed.relation} where {sql.LINE} = {last}"
    )
    label = next((text for text in (*values, *(mistyped or {}).values()) if is_total_label(text)), None)
    if label is None:
        return typed
    if table.dialect.total_row == "skip":
        return replace(typed, relation=f"(select * from {typed.relation} where {sql.LINE} < {last})")
    adds_up = " or ".join(
        f"abs(sum({column}::DOUBLE) filter ({sql.LINE} < {last}) / "
        f"nullif(sum({column}::DOUBLE) filter ({sql.LINE} = {last}), 0) - 1) < 1e-6"
        for column in numeric
    )
    if workspace.value(f"select {adds_up} from {typed.relation}"):
        raise UnreadableFile(
            f"Line {last} of {name} says {quoted(label)} and adds up the rows above it. Remove it, or set the custom "
            "property totalRow to skip or keep on the contract's schema object."
        )
    return typed
