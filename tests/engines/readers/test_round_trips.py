"""Random tables, written in random dialects, read back the same."""

import csv
import gzip
import io
import json
from datetime import date, datetime
from decimal import Decimal

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.engines.readers.harness import table
from tidegate import sql

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)

VALUES = {
    "VARCHAR": st.text(" ,;|\t\"\n\r\\'0aé€", min_size=1, max_size=6),
    "BIGINT": st.integers(-(2**63), 2**63 - 1),
    "DECIMAL(18,2)": st.decimals(-(10**15), 10**15, places=2),
    "DOUBLE": st.floats(allow_nan=False, allow_infinity=False),
    "BOOLEAN": st.booleans(),
    "DATE": st.dates(date(1000, 1, 1)),
    "TIMESTAMP": st.datetimes(datetime(1000, 1, 1)),
}
# A value of each type that settles its column's spelling.
TELLING = {
    "VARCHAR": "café",
    "BIGINT": 1234567,
    "DECIMAL(18,2)": Decimal("1234.50"),
    "DOUBLE": 0.5,
    "BOOLEAN": True,
    "DATE": date(2026, 3, 25),
    "TIMESTAMP": datetime(2026, 3, 25, 1),
}


@st.composite
def tables(draw):
    types = ["BIGINT", *draw(st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=4))]
    row = st.tuples(VALUES["BIGINT"], *(st.none() | VALUES[type] for type in types[1:]))
    rows = [*draw(st.lists(row, max_size=6)), tuple(TELLING[type] for type in types)]
    return {f"column_{index}": type for index, type in enumerate(types)}, rows


def spell(value, thousands, point, day):
    if value is None or isinstance(value, bool | str):
        return "" if value is None else str(value)
    if isinstance(value, date):
        return value.strftime(day + (" %H:%M:%S.%f" if isinstance(value, datetime) else ""))
    return f"{value:,}".translate({ord(","): thousands, ord("."): point})


@seeded
@given(tables(), st.data())
def test_delimited_text(reader, drawn, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    columns, rows = drawn
    thousands, point = pick(("", "."), (",", "."), ("", ","), (".", ","), ("\u00a0", ","), ("'", "."))
    day = pick("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y/%m/%d")
    order = data.draw(st.permutations(range(len(columns))))
    respell, end = pick(str, str.upper, lambda name: name.replace("_", " ").title()), pick("\n", "\r\n", "\r")
    delimiter, quoting, gaps = pick(*",;\t|"), pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick(False, False, True)

    def line(cells):
        csv.writer(out := io.StringIO(), delimiter=delimiter, quoting=quoting).writerow([cells[i] for i in order])
        return out.getvalue().removesuffix("\r\n") + end

    text, lines = pick("", f"Monthly report{end}{end}") + line([respell(name) for name in columns]), []
    for row in rows:
        text += end if gaps else ""
        lines.append(len(text.splitlines()) + 1)
        text += line([spell(value, thousands, point, day) for value in row])
    encoding = pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    content = pick(bytes, gzip.compress)(text.encode(encoding))

    result = reader.read(content, table(**columns))
    assert (result.rows, result.lines, result.mistyped) == (rows, lines, {})


@seeded
@given(tables(), st.sampled_from(["[%s]", '{"rows": [%s]}', "%s"]), st.booleans())
def test_json(reader, drawn, frame, escaped):
    def literal(value):
        return str(value) if isinstance(value, Decimal) else json.dumps(value, default=str, ensure_ascii=escaped)

    columns, rows = drawn
    records = (",".join(f'"{key}":{literal(value)}' for key, value in zip(columns, row, strict=True)) for row in rows)
    content = frame % ("\n" if frame == "%s" else ",").join(f"{{{record}}}" for record in records)
    result = reader.read(content, table(**columns), "t.json")
    assert (result.rows, result.mistyped) == (rows, {})


@settings(seeded, max_examples=10)
@given(st.lists(st.text("\\\"{}[]:,=' \0\né\U0001f600un").map("?".__add__), min_size=10))
def test_a_mistyped_value_is_kept_as_it_was_written(reader, texts):
    name, content = 'a "b" = {c}', reader.workspace.new_file(".parquet")
    reader.workspace.run(f"copy (select unnest($1) as {sql.name(name)}) to {sql.text(str(content))}", [texts])
    result = reader.read(content.read_bytes(), table(**{name: "BIGINT"}), "t.parquet")
    assert result.mistyped == {line: {name: text} for line, text in enumerate(texts, 1)}


@settings(seeded, max_examples=15)
@given(st.lists(st.tuples(st.integers(-(10**12), 10**12), st.integers(-12, 8), st.sampled_from("fe")), min_size=30))
def test_a_decimal_is_kept_exactly_when_it_fits(reader, numbers):
    values = [Decimal(digits).scaleb(exponent) for digits, exponent, _ in numbers]
    content = "v\n" + "".join(f"{value:{style}}\n" for value, (*_, style) in zip(values, numbers, strict=True))
    result = reader.read(content, table({"decimalSeparator": "."}, v="DECIMAL(12,3)"))
    assert result.rows == [(value if abs(value) < 10**9 and value == round(value, 3) else None,) for value in values]
