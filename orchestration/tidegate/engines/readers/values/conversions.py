"""The one place that builds the SQL from a source's value to a contract's type.

Every expression gives NULL for a value that it cannot convert exactly, and never raises an error.
"""

import re

from tidegate import sql
from tidegate.engines.readers.values import dates, numbers
from tidegate.engines.readers.values.expressions import SPACES, matches, trimmed
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column

_EXACT_NUMBER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|BIGNUM|DECIMAL\(.*\)")
_WALL_TIMES = ("DATE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")
# A column of flags with gaps becomes floats in a data frame.
_FLAG = "(1|-?0)([.]0+)?"
_LONG_NAMES = {"TIMESTAMP WITH TIME ZONE": "TIMESTAMPTZ"}


def short_name(type: str) -> str:
    """Spell one of DuckDB's types as contracts do."""
    return _LONG_NAMES.get(type, type)


def is_nested(type: str) -> bool:
    return type.endswith("]") or type.startswith(("STRUCT", "MAP", "UNION", "TUPLE", "VARIANT"))


def present(text: str, column: Column, dialect: Dialect) -> str:
    """Give NULL for text that stands for no value. Outside text columns, a blank always does."""
    if column.type == "VARCHAR":
        value = trimmed(text) if dialect.trim else text
        if not dialect.null_values:
            return value
        return f"case when {value} not in ({sql.texts(dialect.null_values)}) then {value} end"
    nothing = sql.texts({"": None, **dict.fromkeys(value.strip(SPACES) for value in dialect.null_values)})
    return f"case when {trimmed(text)} not in ({nothing}) then {text} end"


def from_text(expression: str, column: Column, dialect: Dialect) -> str:
    """Convert text. A value that needs a decimal separator or a date order which the dialect lacks gives NULL."""
    if column.is_numeric:
        return numbers.from_text(expression, column.type, dialect.decimal_separator)
    if column.is_temporal:
        return dates.from_text(expression, column, dialect.date_order)
    if column.type == "BOOLEAN":
        word = f"lower({trimmed(expression)})"
        return (
            f"case when {word} in ('true', 't', 'yes', 'y', '1') then true "
            f"when {word} in ('false', 'f', 'no', 'n', '0') then false "
            f"when {matches(word, _FLAG)} then starts_with({word}, '1') end"
        )
    if column.type == "JSON":
        return f"try_cast({expression} as JSON)"
    return expression


def round_trips(text: str, cast: str, column: Column, dialect: Dialect) -> str | None:
    """Return a cheap test that DuckDB's own `cast` of `text` is what `from_text` would give, if there is one."""
    same = f"{cast}::VARCHAR = {text}"
    if column.formats:
        return None
    if column.type == "VARCHAR":
        return None if dialect.trim else f"{text} <> ''"
    if column.type in ("SMALLINT", "INTEGER", "BIGINT", "BOOLEAN"):
        return same
    if column.is_numeric and dialect.decimal_separator != ",":
        return f"{same} and abs({cast}) < 1e300" if column.type == "DOUBLE" else same
    if column.type in ("DATE", "TIMESTAMP"):
        return f"{same} and {cast} between {column.type} '0001-01-01' and {column.type} '9999-12-31'"
    return None


def as_text(expression: str, type: str) -> str:
    """Give a value's text: what a text column receives, and what a message shows."""
    if type == "JSON":
        # Extracting a number would round it to a double.
        return (
            f"case json_type({expression}) when 'VARCHAR' then json_extract_string({expression}, '$') "
            f"when 'NULL' then null else {expression}::VARCHAR end"
        )
    return f"to_json({expression})::VARCHAR" if is_nested(type) else f"{expression}::VARCHAR"


def from_typed(expression: str, type: str, column: Column) -> str:
    """Convert a value that is not text."""
    text = as_text(expression, type)
    if type == column.type:
        return f"case when json_type({expression}) <> 'NULL' then {expression} end" if type == "JSON" else expression
    if type == "BLOB" and column.native != "BLOB":
        return from_text(f"try(decode({expression}))", column, Dialect())
    if column.type == "JSON":
        return f"to_json({expression})"
    if column.type == "VARCHAR":
        return text
    if column.is_numeric:
        if type in ("FLOAT", "DOUBLE"):
            return numbers.from_float(expression, column.type)
        if _EXACT_NUMBER.fullmatch(type):
            return _from_exact_number(expression, type, column.type)
        if type == "JSON":
            return numbers.from_plain(text, column.type)
    if column.type == "BOOLEAN":
        return f"case when {matches(text, f'true|false|{_FLAG}')} then {matches(text, '[t1].*')} end"
    if column.type in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        if type in _WALL_TIMES:
            wall = f"try_cast({expression} as TIMESTAMP)"
            if type == "TIMESTAMP_NS":
                wall = f"case when nanosecond({expression}) % 1000 = 0 then {wall} end"
            return dates.from_wall_time(wall, column)
        if type == "TIMESTAMPTZ":
            return dates.from_instant(expression, column)
    # This takes in the likes of 20260301 for a date.
    return dates.from_text(text, column, None) if column.is_temporal else f"null::{column.type}"


def _from_exact_number(expression: str, type: str, target: str) -> str:
    places = numbers.scale(target)
    if places is None:
        double = f"{expression}::VARCHAR::DOUBLE"
        kept = f"try_cast({double}::VARCHAR as {type}) = {expression} or try_cast({double} as {type}) = {expression}"
        return f"case when {kept} then {double} end"
    cast = f"try_cast({expression} as {target})"
    if (numbers.scale(type) or 0) <= places:
        return cast
    return f"case when try_cast({cast} as {type}) = {expression} then {cast} end"
