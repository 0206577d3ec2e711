"""`check` sets a large file's doubtful rows aside as it reads them, and gives the same results."""

import csv

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.harness import custom, tidegate
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.formats import parquet
from tidegate.quality.rules import file_check

CONTRACT = """
apiVersion: v3.2.0
kind: DataContract
id: a
version: 1.0.0
schema:
  - name: a
    properties:
      - {name: id, logicalType: string, primaryKey: true, logicalTypeOptions: {maxLength: 20}}
      - {name: c0, logicalType: integer, required: true, logicalTypeOptions: {minimum: 1}}
      - {name: blank, logicalType: string, enum: [{value: x}, {value: "y'"}]}
      - {name: at, logicalType: timestamp, logicalTypeOptions: {maximum: "2027-01-01 00:00:00"}}
      - {name: share, logicalType: number, logicalTypeOptions: {maximum: 0.3}}
"""
GOOD = "id,c0,blank,at,share\n1,5,x,2026-01-01 10:00:00,0.1\n2,6,y',,0.3\n"


def both_ways(folder, file="a.csv", contract=CONTRACT):
    """Check a file with the shortcuts and without, and return what both say."""
    (folder / "a.yaml").write_text(contract)
    command = "check", folder / "a.yaml", folder / file, "--json"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LocalWorkspace, "maybe_repeated", lambda self, relation, key: relation)
        whole = tidegate(*command)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(file_check, "_SIEVE_FROM_BYTES", 0)
        assert tidegate(*command) == whole
    return whole.json


@pytest.mark.parametrize(
    ("more", "passes"),
    [
        ("", True),
        (",,,,\n3,1,,,\n", True),
        ("3,0,z,2028-01-01 00:00:00.5,0.30000000000000004\n4,,x,,\n", False),
        ("2,one,x,soon,\n", False),
        ('3,1,x,,"0,2"\n', False),
        ('3,1,"x\ny",,\n4,0,x,,\n', False),
        ("a key that is too long,1,,,\n", False),
        ("Total,11,,,\n", False),
        # DuckDB gives these keys the same hash.
        ("aaaaaaaabbbbbbbacc,1,,,\naaaaaaajbbbbbbblcc,1,,,\n0,1,,,\n", True),
    ],
)
def test_the_results_are_the_same(more, passes, tmp_path):
    (tmp_path / "a.csv").write_text(GOOD + more)
    assert both_ways(tmp_path)["passed"] == passes


def write_parquet(folder, c0="1", more=""):
    columns = f"i::varchar as id, ({c0})::bigint as c0, 'x' as blank, null::timestamp as \"at\", 0.1::double as share"
    duckdb.execute(f"copy (select {columns} from range(5000) t(i) {more}) to ?", [str(folder / "a.parquet")])


@pytest.mark.parametrize(
    ("c0", "more", "failed"),
    [
        ("1", "", {}),
        ("if(i = 7, 0, if(i = 4000, null, 1))", "", {"c0.minimum": 1, "c0.required": 1}),
        # More than are set aside.
        ("i % 2", "", {"c0.minimum": 2500}),
        (
            "1",
            "union all select repeat('9', 21), 1, 'x', null, 'nan'",
            {"id.maxLength": 1, "share.type": 1},
        ),
    ],
)
def test_parquet_gets_the_same_results(c0, more, failed, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_MOST_DOUBTED", 100)
    write_parquet(tmp_path, c0, more)
    found = {r["rule"]: r["failed_rows"] for r in both_ways(tmp_path, "a.parquet")["results"] if r["failed_rows"]}
    assert found == failed


def test_a_damaged_page_shows_in_a_column_without_rules(tmp_path):
    write_parquet(tmp_path, "hash(i) % 100000 + 1")
    file = tmp_path / "a.parquet"
    asked = "select data_page_offset from parquet_metadata(?) where path_in_schema = 'c0'"
    [(start,)] = duckdb.execute(asked, [str(file)]).fetchall()
    file.write_bytes(file.read_bytes()[:start] + b"\xff" * 200 + file.read_bytes()[start + 200 :])
    lenient = CONTRACT.replace(", required: true, logicalTypeOptions: {minimum: 1}", "")
    assert "not a whole, sound Parquet file" in both_ways(tmp_path, file.name, lenient)["results"][0]["message"]


@pytest.mark.parametrize("file", ["a.csv", "a.parquet"])
def test_rejected_rows_are_not_counted_again(file, tmp_path):
    (tmp_path / "a.csv").write_text(GOOD + "".join(f"k{n},{n},x,,\n" for n in range(3000)))
    write_parquet(tmp_path, "i")
    rejecting = CONTRACT.replace("{minimum: 1}", "{minimum: 1}, " + custom(onFailure="rejectRows"))
    checked = both_ways(tmp_path, file, rejecting)
    assert checked["passed"] and "those rows were rejected" in str(checked)


def test_a_query_sees_the_values_of_rows_that_are_not_in_doubt(tmp_path):
    (tmp_path / "a.csv").write_text(GOOD + "3,0,,,\n")
    rule = "    quality: [{id: sum, type: sql, query: 'select sum(c0) from {object}', mustBe: 11}]\n"
    results = both_ways(tmp_path, contract=CONTRACT + rule)["results"]
    assert [each["rule"] for each in results if each["outcome"] != "passed"] == ["c0.minimum"]


def cells(*likely):
    return st.sampled_from(["", "null", *likely]) | st.text("\\\"{}[]:,=' \x01é\U0001f600a1", max_size=5)


ROW = st.tuples(
    cells("1", "3", "4"),
    cells("1", "0", "1.5", "007", "+2", "1e2"),
    cells("x", "y'", "NULL"),
    cells("2026-01-01T10:00", "2028-01-01 00:00:00.5", "2026-01-01 24:00:00", "epoch"),
    cells("0.3", "0.30000000000000004", "1e-400", "nan"),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=6, suppress_health_check=list(HealthCheck))
@given(st.lists(ROW, min_size=12, max_size=20))
def test_generated_values_get_the_same_results(tmp_path, rows):
    with (tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as file:
        file.write(GOOD)
        csv.writer(file, lineterminator="\n").writerows([*rows, ["last", 1, "x", "", ""]])
    assert both_ways(tmp_path)["rows"] >= 3
