import pytest

from tests.pipeline.delivery.consumers import declare
from tidegate.errors import InvalidProject
from tidegate.project.contracts.copies import CopyFormat, read_address

MISTAKES = [
    ({}, "neither a `copy` nor a `query`"),
    ({"copy": "postgresql://me:hunter2@localhost/db#t"}, "spells out a password"),
    ({"copy": "${URL}"}, "names no table"),
    ({"copy": "gs://bucket/a.csv"}, "at no plain path"),
    ({"copy": "s3://bucket/a.duckdb#t"}, "cannot write one table"),
    ({"copy": "iceberg://lake#takings"}, "NAMESPACE.TABLE"),
    ({"copy": "a.json"}, "cannot write a.json"),
    ({"copy": "exports/../exports/takings.csv"}, "ledger_sheet is kept at"),
    ({"copy": "b.csv", "columns": ["totl"]}, "Did you mean total?"),
    ({"copy": "c.csv", "where": "twon = 'Ely'"}, "twon"),
    ({"copy": "d.csv", "where": "true; drop table takings"}, "not one SQL expression"),
    ({"copy": "e.csv", "where": "town in (from 'landing/branches.csv')"}, "can read only takings"),
    ({"copy": "f.csv", "managed": False, "after_delivery": {"command": "true"}}, "does nothing"),
    ({"copy": "g.csv", "after_delivery": {"url": "ftp://localhost"}}, "Give an http:// or https:// URL"),
    ({"query": "delete from takings"}, "not one SELECT"),
    ({"query": "select total from takings", "expect": "sum > 0"}, "The query of"),
]


def test_each_mistake_is_named_on_its_line(empty_shop):
    declare(empty_shop, **{f"wrong_{n:02}": options for n, (options, _) in enumerate(MISTAKES)})
    with pytest.raises(InvalidProject) as invalid:
        empty_shop.context()
    assert len(invalid.value.problems) == len(MISTAKES), invalid.value
    for problem, (_, says) in zip(invalid.value.problems, MISTAKES, strict=True):
        assert says in str(problem)
    assert "hunter2" not in str(invalid.value)


@pytest.mark.parametrize(
    ("target", "kind", "table"),
    [
        ("week #1.CSV", CopyFormat.CSV, ()),
        ("a#b/marts.duckdb#main.t", CopyFormat.DUCKDB, ("main", "t")),
        ('${URL}#"a.b"', CopyFormat.POSTGRESQL, ("a.b",)),
        ("rows.jsonl.gz", CopyFormat.FILE, ()),
    ],
)
def test_addresses(target, kind, table):
    assert (read_address(target).kind, read_address(target).table) == (kind, table)
