"""SQL that finds the values inside a JSON column, and reads them as a contract's types."""

from collections.abc import Sequence

from tidegate import sql
from tidegate.engines.readers.values import conversions
from tidegate.engines.readers.values.expressions import replaced
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.rules import Nested, Step
from tidegate.project.contracts.tables import Column

_CHILDREN = {
    "items": "json_extract(_parent, '$[*]')",
    "keys": "list_transform(json_keys(_parent), lambda _key: to_json(_key))",
    "values": "json_extract(_parent, '$.*')",
}


def at(column: str, path: Sequence[Step]) -> str:
    """Give a list of the JSON values at the path. A property that its object lacks is NULL there."""
    found = f"[{column}]"
    for step in path:
        if isinstance(step, str):
            found = f"flatten(list_transform({found}, lambda _parent: {_CHILDREN[step]}))"
        else:
            objects = f"list_filter({found}, lambda _parent: json_type(_parent) = 'OBJECT')"
            pointers = (sql.text("/" + key.replace("~", "~0").replace("/", "~1")) for key in step)
            cells = (f"json_extract(_parent, {pointer})" for pointer in pointers)
            first = " ".join(f"when {is_given(cell)} then {cell}" for cell in cells)
            found = f"list_transform({objects}, lambda _parent: case {first} end)"
    return found


def is_given(json: str) -> str:
    return f"coalesce(json_type({json}) <> 'NULL', false)"


def column_of(nested: Nested) -> Column:
    type = {"OBJECT": "JSON", "ARRAY": "JSON", "JSON": "VARCHAR"}.get(nested.type, nested.type)
    return Column(nested.name, type, formats=nested.formats, timezone=nested.timezone)


def typed(json: str, nested: Nested, dialect: Dialect) -> str:
    """Give NULL for a value of another type. Readers get it as it is written, so "5" is no number here."""
    column, text = column_of(nested), conversions.as_text(json, "JSON")
    if nested.type in ("OBJECT", "ARRAY"):
        return f"case when json_type({json}) = '{nested.type}' then {json} end"
    if nested.type == "JSON":
        return text
    # A key is always written as text.
    if column.type == "VARCHAR" or column.is_temporal or nested.path[-1] == "keys":
        kinds, value = ["VARCHAR"], conversions.from_text(text, column, Dialect(date_order=dialect.date_order))
    else:
        kinds = ["BIGINT", "UBIGINT", "DOUBLE"] if column.is_numeric else ["BOOLEAN"]
        value = conversions.from_typed(json, "JSON", column)
    return f"case when json_type({json}) in ({sql.texts(kinds)}) then {value} end"


def size(json: str) -> str:
    """Count an array's items, or an object's properties. Parquet cannot tell a null property from an absent one."""
    given = f"len(list_filter(json_extract({json}, '$.*'), lambda _member: {is_given('_member')}))"
    return f"case json_type({json}) when 'ARRAY' then json_array_length({json}) when 'OBJECT' then {given} end"


def repeats_an_item(json: str) -> str:
    """The order of an object's keys makes no difference, and 1.0 is 1."""
    plain = replaced("json_normalize(_item)::VARCHAR", r"^(-?\d+)\.0$", r"\1")
    items = f"list_transform(json_extract({json}, '$[*]'), lambda _item: {plain})"
    return f"list_unique({items}) < json_array_length({json})"
