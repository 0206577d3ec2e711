"""Typed relations and Parquet files."""

import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.engines.readers.harness import table
from tidegate.engines.errors import FileError, OutOfMemory
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.formats import parquet

UUID = "00000000-0000-4000-8000-000000000001"


@pytest.mark.parametrize(
    ("expression", "type", "value"),
    [
        ("9007199254740993::HUGEINT", "BIGINT", 9007199254740993),
        ("12.5::DECIMAL(38,2)", "DECIMAL(18,2)", Decimal("12.5")),
        ("3.00", "INTEGER", 3),
        ("TIMESTAMPTZ '2026-03-04 10:00:00+02'", "TIMESTAMP", datetime(2026, 3, 4, 8)),
        ("0.1::DOUBLE + 0.2::DOUBLE", "DECIMAL(9,2)", Decimal("0.3")),
        ("0.1::DOUBLE + 0.2::DOUBLE - 0.3::DOUBLE", "DECIMAL(9,2)", 0),
        ("19.99::FLOAT", "DECIMAL(9,2)", Decimal("19.99")),
        ("1e16::DOUBLE", "BIGINT", 10**16),
        ("0.1::FLOAT", "DOUBLE", 0.1),
        ("0.1", "DOUBLE", 0.1),
        ("1", "BOOLEAN", True),
        ("TIMESTAMP '2026-03-04'", "DATE", date(2026, 3, 4)),
        ("20260304", "DATE", date(2026, 3, 4)),
        ("TIMESTAMP_NS '2026-03-04 10:00:00'", "TIMESTAMP", datetime(2026, 3, 4, 10)),
        ("TIMESTAMP '2026-03-04 10:00:00'", "TIMESTAMPTZ", datetime(2026, 3, 4, 10, tzinfo=UTC)),
        ("'a'::ENUM('a', 'b')", "VARCHAR", "a"),
        (f"'{UUID}'::UUID", "VARCHAR", UUID),
        ("'abc'::BLOB", "VARCHAR", "abc"),
        ("''", "VARCHAR", ""),
        ("{'a': [1, 2]}", "JSON", '{"a":[1,2]}'),
        ("'12'", "BIGINT", 12),
        ("null", "DATE", None),
        ("null::INTEGER[]", "JSON", None),
    ],
)
def test_an_exact_conversion(reader, expression, type, value):
    result = reader.result(conform(reader.workspace, f"(select {expression} as V)", table(v=type)), table(v=type))
    assert (result.rows, result.mistyped) == ([(value,)], {})


@pytest.mark.parametrize(
    ("expression", "type", "original"),
    [
        ("9223372036854775808::HUGEINT", "BIGINT", "9223372036854775808"),
        ("1.5", "BIGINT", "1.5"),
        ("1.005", "DECIMAL(9,2)", "1.005"),
        ("1.005::DOUBLE", "DECIMAL(9,2)", "1.005"),
        ("1e15::DOUBLE + 0.5", "BIGINT", "1000000000000000.5"),
        ("'nan'::DOUBLE", "DECIMAL(9,2)", "nan"),
        ("9007199254740993", "DOUBLE", "9007199254740993"),
        ("2", "BOOLEAN", "2"),
        ("true", "BIGINT", "true"),
        ("TIMESTAMP '2026-03-04 10:00:00'", "DATE", "2026-03-04 10:00:00"),
        ("TIMESTAMP_NS '2026-03-04 10:00:00.000000001'", "TIMESTAMP", "2026-03-04 10:00:00.000000001"),
        ("[1]", "BIGINT", "[1]"),
        ("'\\xFF'::BLOB", "VARCHAR", "\\xFF"),
    ],
)
def test_a_lossy_conversion_is_mistyped(reader, expression, type, original):
    result = reader.result(conform(reader.workspace, f"(select {expression} as v)", table(v=type)), table(v=type))
    assert (result.rows, result.mistyped) == ([(None,)], {1: {"v": original}})


@pytest.mark.parametrize("stored", ["BIGINT", "INTEGER", "VARCHAR"])
def test_parquet_rows_are_numbered_from_one(reader, stored):
    content = reader.parquet(f"select (i * 10)::{stored} as ID, 'x' as note from range(2) t(i)")
    result = reader.read(content, table(id="BIGINT", day="DATE"), "t")
    assert (result.rows, result.lines) == ([(0, None), (10, None)], [1, 2])
    assert (result.absent, result.unexpected) == (("day",), ("note",))


def test_gzipped_parquet_with_a_column_named_like_duckdbs_row_number(reader):
    content = gzip.compress(reader.parquet("select 7::BIGINT as file_row_number"))
    result = reader.read(content, table(file_row_number="BIGINT"), "t.parquet.gz")
    assert (result.rows, result.lines) == ([(7,)], [1])


def test_two_parquet_columns_of_one_name_are_refused(reader):
    content = reader.parquet("select 1 as qq1, 2 as qq2").replace(b"qq2", b"qq1")
    assert "two columns for qq1" in reader.refusal(content, table(qq1="BIGINT"), "t.parquet")


@pytest.mark.parametrize("error", [OutOfMemory("no room"), FileError("IO Error: No space left on device")])
def test_a_machine_at_its_limits_does_not_make_a_parquet_file_damaged(reader, monkeypatch, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(parquet, "convert", fail)
    with pytest.raises(type(error)):
        reader.read(reader.parquet("select '1' as id"), table(id="BIGINT"), "t.parquet")


def test_damaged_parquet_is_refused_before_any_rule_scans_it(reader):
    content = reader.parquet("select i as id from range(1000) t(i)")
    for damaged in (content[:-10], content[:5] + b"\xff" * 100 + content[105:], b"id\n1\n"):
        assert "t.parquet is not a whole, sound Parquet file" in reader.refusal(
            damaged, table(id="BIGINT"), "t.parquet"
        )
