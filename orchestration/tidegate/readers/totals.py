"""The row of totals that ends many exported reports. Taken for data, it would double every sum."""

import re
from dataclasses import replace

from tidegate import sql
from tidegate.engine.database import Scratch
from tidegate.project.tables import Table
from tidegate.prose import quoted
from tidegate.readers.reading import Reading, UnreadableFile

_LABEL = re.compile(r"\s*((grand )?totals?|sum|summe|gesamt|totaal|totale)\s*:?\s*", re.IGNORECASE)


def without_total_row(scratch: Scratch, reading: Reading, table: Table, name: str) -> Reading:
    numeric = [sql.name(column.name) for column in table.columns if column.is_numeric]
    if table.dialect.total_row == "keep" or not numeric:
        return reading
    last = scratch.value(f"select max({sql.LINE}) from {reading.relation}")
    if last is None:
        return reading
    texts = [sql.name(column.name) for column in table.columns if column.type == "VARCHAR"]
    mistyped, *values = scratch.row(
        f"select {', '.join([sql.MISTYPED, *texts])} from {reading.relation} where {sql.LINE} = {last}"
    )
    label = next((text for text in (*values, *(mistyped or {}).values()) if text and _LABEL.fullmatch(text)), None)
    if label is None:
        return reading
    if table.dialect.total_row == "skip":
        return replace(reading, relation=f"(select * from {reading.relation} where {sql.LINE} < {last})")
    adds_up = " or ".join(
        f"abs(sum({column}::DOUBLE) filter ({sql.LINE} < {last}) / "
        f"nullif(sum({column}::DOUBLE) filter ({sql.LINE} = {last}), 0) - 1) < 1e-6"
        for column in numeric
    )
    if scratch.value(f"select {adds_up} from {reading.relation}"):
        raise UnreadableFile(
            f"Line {last} of {name} says {quoted(label)} and adds up the rows above it. Remove it, or set the custom "
            "property totalRow to skip or keep on the contract's schema object."
        )
    return reading
