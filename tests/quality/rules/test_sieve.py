"""`check` leaves a large file's passing values unwritten, and gives the same results."""

import csv

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.harness import tidegate
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.quality.rules import file_check

CONTRACT = """
apiVersion: v3.2.0
kind: DataContract
id: a
version: 1.0.0
schema:
  - name: a
    properties:
      - {name: id, logicalType: string, primaryKey: true}
      - {name: c0, logicalType: integer, required: true, logicalTypeOptions: {minimum: 1}}
      - {name: blank, logicalType: string, enum: [{value: x}, {value: "y'"}]}
      - {name: at, logicalType: timestamp, logicalTypeOptions: {maximum: "2027-01-01 00:00:00"}}
      - {name: share, logicalType: number, logicalTypeOptions: {maximum: 0.3}}
"""
GOOD = "id,c0,blank,at,share\n1,5,x,2026-01-01 10:00:00,0.1\n2,6,y',,0.3\n"


def both_ways(folder):
    """Check a.csv with the shortcuts and without, and return what both say."""
    (folder / "a.yaml").write_text(CONTRACT)
    command = "check", folder / "a.yaml", folder / "a.csv", "--json"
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
        ("Total,11,,,\n", False),
        # DuckDB gives these keys the same hash.
        ("aaaaaaaabbbbbbbacc,1,,,\naaaaaaajbbbbbbblcc,1,,,\n0,1,,,\n", True),
    ],
)
def test_the_results_are_the_same(more, passes, tmp_path):
    (tmp_path / "a.csv").write_text(GOOD + more)
    assert both_ways(tmp_path)["passed"] == passes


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
