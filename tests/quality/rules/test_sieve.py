"""`check` leaves a large file's passing values unwritten, and gives the same results."""

import pytest

from tests.harness import tidegate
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
    ],
)
def test_the_results_are_the_same(more, passes, tmp_path, monkeypatch):
    (tmp_path / "a.yaml").write_text(CONTRACT)
    (tmp_path / "a.csv").write_text(GOOD + more)
    whole = tidegate("check", tmp_path / "a.yaml", tmp_path / "a.csv", "--json")
    monkeypatch.setattr(file_check, "_SIEVE_FROM_BYTES", 0)
    assert tidegate("check", tmp_path / "a.yaml", tmp_path / "a.csv", "--json") == whole
    assert whole.json["passed"] == passes
