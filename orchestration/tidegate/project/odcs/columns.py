"""A schema property as a typed column."""

import re
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal, InvalidOperation

from tidegate import sql
from tidegate.errors import InvalidProject
from tidegate.project.contracts.tables import Code, Column
from tidegate.project.contracts.types import MAY_NEED_TEXT, column_of
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.date_formats import read_format
from tidegate.project.odcs.options import ColumnGuard, ColumnOptions, custom_properties, read_options, report_misspelt

_PHYSICAL = {
    "SMALLINT": "smallint int2 tinyint",
    "INTEGER": "int integer int4 serial",
    "BIGINT": "bigint int8 int64 long bigserial",
    "DOUBLE": "double float float4 float8 real numeric decimal number",
    "BOOLEAN": "bool boolean",
    "DATE": "date",
    "TIME": "time",
    "TIMESTAMP": "timestamp datetime timestamp_ntz",
    "TIMESTAMPTZ": "timestamptz timestamp_tz",
    "VARCHAR": "varchar char text string uuid",
    "JSON": "json jsonb",
}
# The types that a physical type may narrow each logical one to. The first is the default.
_LOGICAL = {
    "string": ("VARCHAR",),
    "integer": ("BIGINT", "INTEGER", "SMALLINT"),
    "number": ("DOUBLE", "DECIMAL", "BIGINT", "INTEGER", "SMALLINT"),
    "boolean": ("BOOLEAN",),
    # Version 3.0 has no logical type for times but this one.
    "date": ("DATE", "TIMESTAMP", "TIMESTAMPTZ", "TIME"),
    "timestamp": ("TIMESTAMP", "TIMESTAMPTZ"),
    "time": ("TIME",),
}
_NAMED_FORMATS = {"date-time": "TIMESTAMP", "datetime": "TIMESTAMP", "timestamp": "TIMESTAMP", "time": "TIME"}


def read_column(node: YamlNode, problems: Problems, name: str = "") -> Column:
    name = name or node["name"].text
    if not name.strip() or name.lower().startswith(sql.RESERVED_PREFIX):
        raise node.error(f"A column cannot be named {name!r}.", "Rename it, and list the header under `aliases`.")
    type_options = node["logicalTypeOptions"]
    properties = custom_properties(node)
    if type_options["defaultTimezone"]:
        properties["defaultTimezone"] = type_options["defaultTimezone"]
    report_misspelt(properties, problems, ColumnOptions, ColumnGuard)
    guard = read_options(ColumnGuard, properties, node)
    options = read_options(ColumnOptions, properties, node)
    column_type = _type(node)
    formats = [
        each for spelling in options.formats for each in read_format(spelling, properties["formats"], column_type)
    ]
    if column_type.startswith(("DATE", "TIME")) and type_options["format"]:
        # One that cannot be read shows among the rules, as skipped.
        with suppress(InvalidProject):
            formats += read_format(type_options["format"].text, type_options["format"], column_type)
    elif formats and not column_type.startswith(("DATE", "TIME")):
        raise properties["formats"].error(f"{name} is no date or time.", "Remove `formats`, or change its logicalType.")
    physical_name = node["physicalName"].text
    codes = [code for code in node["enum"] if code["value"]]
    return Column(
        name=name,
        type=column_type,
        # An empty key part breaks the key unless its column says `required: false`.
        required=node["required"].value if node["required"] else bool(node["primaryKey"].value),
        description=node["description"].text.strip(),
        classification=node["classification"].value,
        deprecated=bool(node["deprecated"].value),
        codes=tuple(Code(code["value"].text, (code["description"] or code["label"]).text.strip()) for code in codes),
        aliases=(*options.aliases, *([physical_name] if physical_name and physical_name != name else [])),
        formats=tuple(formats),
        timezone=options.default_timezone,
        native=_native(properties["duckdbType"], column_type) if "duckdbType" in properties else None,
        dropped=guard.drop,
        may_hold=guard.may_hold,
        line=node.line,
    )


def _native(node: YamlNode, column_type: str) -> str | None:
    from tidegate.engines.local import syntax

    native = syntax.type_name(node.text)
    if native is None:
        raise node.error(f"{node.text} is no DuckDB type.", "Write it as DESCRIBE shows it, such as VARCHAR[].")
    kept = column_of("", native)
    if kept.type != column_type and not (native in MAY_NEED_TEXT and column_type == "VARCHAR"):
        message = f"A {native} column is kept as {kept.type.lower()}, and this one is {column_type.lower()}."
        raise node.error(message, "Change its logicalType and physicalType, or remove duckdbType.")
    return kept.native


def _type(node: YamlNode) -> str:
    physical = physical_type(node["physicalType"])
    if not node["logicalType"]:
        return physical or "VARCHAR"
    allowed = _LOGICAL.get(node["logicalType"].value, ("JSON",))
    if node["logicalType"].value == "date" and physical not in allowed:
        physical = _NAMED_FORMATS.get(node["logicalTypeOptions"]["format"].text.lower())
    chosen = physical if physical and physical.partition("(")[0] in allowed else allowed[0]
    return "TIMESTAMPTZ" if chosen == "TIMESTAMP" and node["logicalTypeOptions"]["timezone"].value else chosen


def physical_type(node: YamlNode) -> str | None:
    written = node.text.lower().strip()
    if decimal := re.fullmatch(r"(?:decimal|numeric|number)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)", written):
        digits, places = int(decimal[1]), int(decimal[2] or 0)
        if not (1 <= digits <= 38 and places <= digits):
            remedy = "Use up to 38 digits, and no more places than digits."
            raise node.error(f"{node.text} is not a decimal type.", remedy)
        return f"DECIMAL({digits},{places})"
    if written.startswith("timestamp") and "with time zone" in written:
        return "TIMESTAMPTZ"
    word = re.split(r"\W", written)[0]
    return next((name for name, words in _PHYSICAL.items() if word in words.split()), None)


def literal(node: YamlNode, column: Column) -> str:
    """Return a value of the contract as text, once it is sure to be of the column's type."""
    text = node.text
    try:
        if node.children:
            raise ValueError
        if column.is_numeric and not Decimal(text).is_finite():
            raise ValueError
        if column.type == "BOOLEAN" and text.lower() not in ("true", "false"):
            raise ValueError
        if column.is_temporal:
            {"DATE": date.fromisoformat, "TIME": time.fromisoformat}.get(column.type, datetime.fromisoformat)(text)
    except (ValueError, InvalidOperation):
        if column.is_temporal and not node.children and (moment := _as_iso(text, column)):
            return moment
        raise node.error(
            f"{text or 'This'} is no {column.type.lower()} value, so it cannot be compared with {column.name}.",
            "Write dates and times in ISO form. List spellings of an empty value under the nullValues custom property.",
        ) from None
    return text


def _as_iso(text: str, column: Column) -> str | None:
    """A limit may be written in the column's own format, and a date's as its midnight."""
    for format in (None, *column.formats):
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, format) if format else datetime.fromisoformat(text)
            if column.type == "DATE":
                return str(moment.date()) if moment.time() == time() else None
            return str(moment.time() if column.type == "TIME" else moment)
    return None
