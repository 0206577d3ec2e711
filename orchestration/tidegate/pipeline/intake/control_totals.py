"""Reading the one row of counts and sums that a source gives."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.files import outline, read_file
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.values import numbers
from tidegate.errors import TidegateError
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column, Table

ROWS = "rows"
# By `ROWS` and by column. A sum may be None, as SQL's is when there are no values.
Totals = dict[str, Decimal | None]

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '\u2019])(\d{2,3}\1)*\d{3}(?=$|(?!\1)[.,]0*$)")
_PLAIN = re.compile(r"[-+]?\d{1,38}(\.\d{0,38})?([eE][-+]?\d\d?)?")


def read_control_file(space: LocalWorkspace, path: Path, feed: Table, sums: Sequence[str], name: str) -> Totals:
    def read(totals: Table) -> TypedRelation:
        # Under a lone header, the comma of 1,200 can be no delimiter.
        if len(outline(space, path, totals, name=name).headers) == 1:
            totals = replace(totals, dialect=totals.dialect.model_copy(update={"delimiter": "\t"}))
        return read_file(space, path, totals, name=name)

    return read_totals(space, read, feed, sums, name)


def read_totals(
    space: LocalWorkspace, read: Callable[[Table], TypedRelation], feed: Table, sums: Sequence[str], where: str
) -> Totals:
    columns = [Column(ROWS, aliases=("row_count", "count", "records")), *(_sum_of(feed.column(name)) for name in sums)]
    separator = feed.dialect.decimal_separator
    dialect = Dialect(decimal_separator=separator, null_values=("", *feed.dialect.null_values), footnotes="skip")
    table = Table("the totals", tuple(columns), dialect=dialect)
    typed, wanted = read(table), f"one row, with a number under each of: {', '.join(table.column_names)}"
    found = space.rows(f"select {sql.MISTYPED}, {sql.names(table.column_names)} from {typed.relation} limit 2")
    if typed.absent or len(found) != 1:
        fault = f"no column {typed.absent[0]}" if typed.absent else "more than one row" if found else "no row"
        raise TidegateError(f"{where} has {fault}, and must give {wanted}")
    (mistyped, *values), totals = found[0], Totals()
    for column, value in zip(columns, values, strict=True):
        written = (mistyped or {}).get(column.name, value)
        if not isinstance(written, str):
            totals[column.name] = None if written is None else Decimal(str(written))
        elif column.type == "VARCHAR":
            # A source with types of its own sets off no thousands.
            totals[column.name] = _whole(written, "." if column.name in dict(typed.retyped) else separator)
        else:
            # The reader takes zeros in front for the sign of a code, which a sum is not.
            is_padded = separator != "," and re.fullmatch(r"[-+]?0\d+(\.\d+)?", written.strip())
            totals[column.name] = Decimal(written) if is_padded else None
        if totals[column.name] is None and (column.name == ROWS or (written or "").strip()):
            raise TidegateError(f"{column.name} is {prose.quoted(written)} in {where}, which must give {wanted}")
    return totals


def _sum_of(column: Column) -> Column:
    """A sum has its column's places, so that it is read as the feed is. A whole one is text, for `_whole`."""
    places = numbers.scale(column.type)
    type = "DOUBLE" if places is None else f"DECIMAL(38,{places})" if places else "VARCHAR"
    return Column(column.name, type, aliases=(f"sum_{column.name}", f"total_{column.name}"))


def _whole(written: str, separator: str | None) -> Decimal | None:
    """A whole number has no fraction, so the mark in 1,200 or 1.200 sets off thousands."""
    text = unicodedata.normalize("NFKC", written).strip().replace("\u2212", "-")
    text = re.sub(r"^(?:\((\d.*)\)|(\d.*)-)$", r"-\1\2", text)
    if (grouped := _GROUPED.match(text)) and not (separator and text.endswith(f"{separator}000")):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    number = Decimal(text) if _PLAIN.fullmatch(text) else None
    return number if number is not None and number == number.to_integral_value() else None
