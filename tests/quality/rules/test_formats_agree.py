"""A value gets the same verdict, and becomes the same value, in every file format."""

from datetime import date

import openpyxl
import pytest

from tests.quality.rules.support import contract, judged
from tidegate import sql
from tidegate.project.odcs.contracts import ReadingMode

FORMATS = ("csv", "json", "parquet", "xlsx")
COLUMNS = {
    "integer": "logicalType: integer",
    "small": "logicalType: integer, physicalType: smallint",
    "float": "logicalType: number",
    "decimal": "logicalType: number, physicalType: 'decimal(9,2)'",
    "boolean": "logicalType: boolean",
    "date": "logicalType: date",
    "time": "logicalType: time",
    "timestamp": "logicalType: timestamp",
    "instant": "logicalType: timestamp, logicalTypeOptions: {timezone: true}",
    "object": "logicalType: object",
    "array": "logicalType: array",
}
# By the type that a producer has: its edge values, each with the columns that take it.
EDGES = {
    "DECIMAL(38,0)": {
        "1": "integer small float boolean",
        "-32768": "integer small float",
        "32768": "integer float",
        "9007199254740993": "integer",
        "9223372036854775807": "integer",
        "9223372036854775808": "float",
    },
    "DOUBLE": {
        "0.0": "integer float decimal boolean",
        "1.0": "integer float decimal boolean",
        "9999999.99": "float decimal",
        "10000000.0": "integer float",
        "1.005": "float",
        "1e-7": "float",
        "1.7976931348623157e308": "float",
        "nan": "",
        "inf": "",
        "-inf": "",
    },
    "DECIMAL(38,20)": {"0.12345678901234567891": "float", "1.5": "float decimal"},
    "BOOLEAN": {"true": "boolean", "false": "boolean"},
    "DATE": {"0001-01-01": "date", "9999-12-31": "date", "10000-01-01": "", "0001-01-01 (BC)": "", "infinity": ""},
    "TIMESTAMP": {
        "2024-02-29 00:00:00": "date timestamp",
        "9999-12-31 23:59:59.999999": "timestamp",
        "-infinity": "",
    },
    "TIMESTAMP_NS": {"2026-03-04 10:00:00.123456": "timestamp", "2026-03-04 10:00:00.123456789": ""},
    "TIMESTAMPTZ": {"2026-03-04 00:00:00+00": "date instant", "2026-03-04 00:00:00+02": "instant", "infinity": ""},
    "TIME": {"00:00:00": "time", "23:59:59.999999": "time", "24:00:00": ""},
    "VARCHAR": {" 1 ": "integer boolean", "007": "", "yes": "boolean", "x": "", " ": "", "null": ""},
    "JSON": {"{}": "object", "[]": "array", "5": "", '"x"': "", "null": ""},
}
NEVER_FIT = {"VARCHAR": ("object",), "BOOLEAN": ("integer",)}

ORDER = """
    {name: addr, logicalType: object, logicalTypeOptions: {minProperties: 2}, properties: [
        {name: zip, logicalType: string, required: true, logicalTypeOptions: {pattern: '^[0-9]{5}$'}},
        {name: since, logicalType: date, logicalTypeOptions: {minimum: '2000-01-01'}}]},
    {name: lines, logicalType: array, items: {logicalType: object, required: true, properties: [
        {name: price, logicalType: number, physicalType: 'decimal(9,2)', logicalTypeOptions: {minimum: 0}},
        {name: tags, logicalType: array, logicalTypeOptions: {uniqueItems: true}, items: {enum: [{value: a}]}}]}}"""
ORDERS = """select * from (values
    ({zip: '10115', since: date '2020-01-01'}, [{price: 1.5::double, tags: ['a']}]),
    ({zip: null, since: date '2020-01-01'}, []),
    ({zip: 'x', since: date '1999-12-31'}, [{price: 1.5, tags: null}, {price: -1, tags: ['a', 'a']}]),
    (null, [null, {price: 1.005, tags: ['b']}])) as t(addr, lines)"""


def saved(space, query, format):
    """Write rows as DuckDB does. A sheet has text for what Excel has no value for."""
    path = space.new_file(f".{format}")
    if format in ("csv", "xlsx"):
        nested = [name for name, type in space.columns(f"({query})").items() if type.endswith(("]", "DATE)"))]
        query = (
            f"select * replace ({', '.join(f'to_json({n}) as {n}' for n in nested)}) from ({query})"
            if nested
            else query
        )
    if format != "xlsx":
        space.run(f"copy ({query}) to {sql.text(str(path))} (format {format})")
        return path
    book, types = openpyxl.Workbook(), space.columns(f"({query})")
    book.active.append(list(types))
    texts = space.rows(f"select columns(*)::varchar from ({query})")
    for row, as_text in zip(space.rows(query), texts, strict=True):
        book.active.append([value if fits_a_cell(value) else text for value, text in zip(row, as_text, strict=True)])
    book.save(path)
    return path


def fits_a_cell(value):
    return abs(value) < 1e15 if isinstance(value, int | float) else type(value) is date and 1900 < value.year < 9999


def verdicts(space, table, query, format):
    """Return the typed rows, and by rule the positions of the failing ones."""
    typed, results, lines = judged(space, table, saved(space, query, format))
    assert {result.outcome for result in results.values()} <= {"failed"}
    header = format in ("csv", "xlsx")
    return typed, {rule: [line - header for line in found] for rule, found in lines.items()}


@pytest.mark.parametrize("source", EDGES)
def test_edge_values(space, source):
    edges = EDGES[source]
    names = sorted({*" ".join(edges.values()).split(), *NEVER_FIT.get(source, ())})
    columns = ", ".join(f"{{name: {name}, required: true, {COLUMNS[name]}}}" for name in names)
    table, _ = contract(columns, "customProperties: [{property: decimalSeparator, value: '.'}],")
    cells = ", ".join(f"edge::{source} as {sql.name(name)}" for name in names)
    query = f"select {cells}, 'x' as other from unnest([{sql.texts(edges)}]) as t(edge)"
    taken = {}
    for format in FORMATS:
        typed, failing = verdicts(space, table, query, format)
        refused = {(rule.partition(".")[0], position) for rule, found in failing.items() for position in found}
        rows = space.rows(f"select columns(*)::varchar from (select {sql.names(names)} from {typed.relation})")
        taken[format] = {
            (edge, name): value
            for position, (edge, row) in enumerate(zip(edges, rows, strict=True), 1)
            for name, value in zip(names, row, strict=True)
            if (name, position) not in refused
        }
    assert set(taken["parquet"]) == {(edge, name) for edge, fit in edges.items() for name in fit.split()}
    assert taken == dict.fromkeys(FORMATS, taken["parquet"])


@pytest.mark.parametrize("format", FORMATS)
def test_nested_values(space, format):
    assert verdicts(space, contract(ORDER)[0], ORDERS, format)[1] == {
        "addr.minProperties": [2],
        "addr.zip.required": [2],
        "addr.zip.pattern": [3],
        "addr.since.minimum": [3],
        "lines.items.required": [4],
        "lines.items.price.type": [4],
        "lines.items.price.minimum": [3],
        "lines.items.tags.uniqueItems": [3],
        "lines.items.tags.items.enum": [4],
    }


def test_without_strict_contracts_nothing_more_blocks(space):
    table, _ = contract(ORDER + ", {name: x, logicalType: number}", mode=ReadingMode(strict=False))
    _, results, _ = judged(space, table, saved(space, f"select *, 'nan'::double as x from ({ORDERS})", "parquet"))
    assert (len(results), {result.severity for result in results.values()}) == (9, {"info"})
