"""What a rule's query may read is told alike by sqlglot and, where that cannot be trusted, by DuckDB's parser."""

import pytest

from tidegate.errors import InvalidProject
from tidegate.project.documents import YamlNode
from tidegate.project.odcs.statements import read_statement

# DuckDB takes the second, and sqlglot cannot parse it.
pytestmark = pytest.mark.parametrize("column", ["1", "[lambda x: x for x in [1]]"], ids=["sqlglot", "by trial"])


def tables(column, source):
    return read_statement(YamlNode("contract", 1, text=f"select {column} from {source}"), "own", None)[1]


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ("{object} join Towns t using (town) order by 1 desc nulls last;", ("Towns",)),
        ('"a ""b""", \'x.csv\', c.s.t as u', ('a "b"', "c.s.t", "x.csv")),
        ("a where extract(year from day) = 1 and x is distinct from y and z in (from b)", ("a", "b")),
        ("(with recursive w(n) as (from w), v as materialized (from a) from V, w)", ("a",)),
        ('(with "x.csv" as (select 1) from "x.csv")', ("x.csv",)),
        ("t: a, lateral (from b), values (1) v(x), (c cross join d)", ("a", "b", "c", "d")),
        ("range((select 1 from a)), unnest([1]) u(x), json_each('1'), generate_series(1, 2)", ("a",)),
        ("(table a), (describe b), (summarize 'x.csv'), (pivot c on x in (1) using sum(y))", ("a", "b", "c", "x.csv")),
        ("a /* , b /* nested */ */ -- , c\n, d where x <> e'\\', f' and y <> $$ from g $$", ("a", "d")),
    ],
)
def test_every_table_is_found(column, source, named):
    assert tables(column, source) == named


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("READ_TEXT('x')", r"calls read_text\(\)"),
        ("a, lateral read_csv('x')", r"calls read_csv\(\)"),
        ("t: main.\"read_csv\"('x') with ordinality", r"calls read_csv\(\)"),
        ("unnest((select list(file) from glob('*')))", r"calls glob\(\)"),
        ("(describe from query('from a'))", r"calls query\(\)"),
        ("a; select 1", "not one SELECT"),
        ("(with gone as (delete from a returning *) from gone)", "not one SELECT"),
        ("a where", "not valid SQL: syntax error"),
    ],
)
def test_what_could_reach_further_is_refused(column, source, message):
    with pytest.raises(InvalidProject, match=message):
        tables(column, source)
