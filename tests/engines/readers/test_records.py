"""JSON and JSON Lines."""

from decimal import Decimal

import pytest

from tests.engines.readers.harness import table
from tidegate.engines.readers import limits, staging
from tidegate.engines.readers.formats import json_stream

ITEMS = table(id="BIGINT", label="VARCHAR")
ROWS = [(1, "a"), (2, None)]
FIRST, SECOND = '{"id": 1, "label": "a"}', '{"id": 2}'

SHAPES = {
    "array": (f"[\n{FIRST},\n{SECOND}\n]", [1, 2]),
    "lines": (f"{FIRST}\n{SECOND}\n", [1, 2]),
    "lines with gaps": (f"\ufeff\n{FIRST}\r\n\r\n{SECOND}", [2, 4]),
    "indented records": (f'{{\n "id": 1,\n "label": "a"\n}}\n{SECOND}', [1, 5]),
    "wrapped": (f'{{"page": 1, "links": [{{"rel": "x"}}], "data": [{FIRST}, {SECOND}], "tags": ["x"]}}', [1, 2]),
}


@pytest.mark.parametrize("name", ["t.json", "t.jsonl", "t"])
@pytest.mark.parametrize(("content", "lines"), SHAPES.values(), ids=SHAPES)
def test_every_shape_gives_the_same_rows(reader, content, lines, name):
    result = reader.read(content, ITEMS, name)
    assert (result.rows, result.lines, result.absent, result.unexpected) == (ROWS, lines, (), ())


@pytest.mark.parametrize("shape", ["array", "lines"])
def test_a_clean_file_stays_on_duckdb(reader, monkeypatch, shape):
    monkeypatch.delattr(staging, "stage")
    assert reader.read(SHAPES[shape][0], ITEMS, "t.json").rows == ROWS


def test_values_may_straddle_the_parsers_buffer(reader, monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK", 3)
    assert reader.read(SHAPES["wrapped"][0], ITEMS, "t.json").rows == ROWS


@pytest.mark.parametrize("content", ["[]", '{"data": []}'])
def test_no_records_are_no_rows_and_no_absent_columns(reader, content):
    result = reader.read(content, ITEMS, "t.json")
    assert (result.rows, result.absent) == ([], ())


def test_a_record_with_a_nested_array_is_no_wrapper(reader):
    result = reader.read('{"parts": [{"id": 9}], "id": 1, "label": "a"}', ITEMS, "t.jsonl")
    assert (result.rows, result.unexpected) == ([(1, "a")], ("parts",))


@pytest.mark.parametrize(
    ("written", "type", "value"),
    [
        ("12345678901234567.891", "DECIMAL(20,3)", Decimal("12345678901234567.891")),
        ("1.10", "VARCHAR", "1.10"),
        ("1e2", "VARCHAR", "1e2"),
        ("1.234", "DECIMAL(9,3)", Decimal("1.234")),
        ('"1.234"', "DECIMAL(9,3)", 1234),
        ('{"a": [1, null]}', "JSON", '{"a":[1,null]}'),
        ("null", "JSON", None),
        ('""', "VARCHAR", ""),
        ("true", "BOOLEAN", True),
    ],
)
def test_the_dialect_reads_strings_and_leaves_numbers_as_written(reader, written, type, value):
    result = reader.read(f'[{{"v": {written}}}]', table({"decimalSeparator": ","}, v=type), "t.json")
    assert (result.rows, result.mistyped) == ([(value,)], {})


@pytest.mark.parametrize("written", ["1.5", "1.0000000000000000001", "NaN", "[1]", "true"])
def test_one_bad_value_is_mistyped(reader, written):
    result = reader.read(f'{FIRST}\n{{"id": {written}}}\n', ITEMS, "t.jsonl")
    assert (result.rows, result.mistyped) == ([(1, "a"), (None, None)], {2: {"id": written}})


BROKEN = {
    "cut after a comma": (f"[{FIRST},", "not valid JSON at line 1"),
    "cut after an inner array": (f'[{FIRST}, {{"id": [1]', "not valid JSON at line 1"),
    "cut in a line": (f'{FIRST}\n{{"id": ', "not valid JSON at line 2"),
    "two arrays": (f"[{FIRST}]\n[{SECOND}]", "more text follows"),
    "key twice": (f'{FIRST}\n{{"id": 1, "id": 2}}', 'line 2 of t.json has the key "id" twice'),
    "key in two spellings": (f'{FIRST}\n{{"ID": 2}}', "two columns for id"),
    "not a record": (f"[{FIRST}, 5]", "where a record belongs"),
    "two tables": (f'{{"new": [{FIRST}], "old": [{FIRST}]}}', "records under both"),
    "half a character": ('[{"id": 1, "label": "\\ud800"}]', "surrogate"),
    "blank": (" \n", "is empty"),
    "deep": ('[{"id": ' + "[" * 101 + "]" * 101 + "}]", "nested more than 100 deep"),
    "very deep": ('{"id": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested more than 100 deep"),
    "long": ('{"id": 1}\n{"label": "' + "x" * (limits.ROW_BYTES + 2**22) + '"}', "longer than the limit"),
}


@pytest.mark.parametrize(("content", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_refused_with_its_cause(reader, content, cause):
    assert cause in reader.refusal(content, ITEMS, "t.json")
