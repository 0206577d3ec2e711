"""Each kind of rule, and the values that rules read, on each engine."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

from tidegate import sql
from tidegate.engines.errors import BadData, BadQuery
from tidegate.engines.factory import in_process
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.results import TypedRelation
from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.quality.rules.file_check import read_tables
from tidegate.quality.rules.parts import Part, Parts
from tidegate.quality.rules.rule_context import Baseline, RuleContext
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.store.files import Store

HEADER = "id,sent,it's `odd`,code,weight,price,parent"
GOOD = f"{HEADER},note\n1,2026-05-04 12:00,a\\b,R1,0.3,1.05,,\n2,2026-05-04 13:00,é😀,R2,1e10,2.00,1,\n"
BAD = f"""{HEADER},extra
1,2026-05-04 00:10,N/A,"R1
",0.35,1.01,9,
7,2026-05-03 23:59,,R\\1,-1e10,900,1,
7,2026-05-04 12:00,it's,,1.5e-5,1.005,7,
8.5,2026-05-04 12:00,${{x}},r1,0.7,,,
"""


def judged(space, store, table):
    """Return the results of a good file and then of a bad one, with the failing rows in place of their key."""

    def subject(content):
        (path := space.local.new_file(".csv")).write_text(content)
        typed = space.read(path, table, name="t.csv", partition=None, timezone="Europe/Berlin")
        return RowsUnderTest(table, typed, "t.csv", "2026-05-04", "Europe/Berlin")

    good, bad = subject(GOOD), subject(BAD)
    bad = replace(bad, typed=replace(bad.typed, retyped=(("id", "VARCHAR"),)))
    earlier = space.freeze(space.to_store(table, good.relation), store, "batches").key
    baseline = Baseline({f"2026-05-0{day}": (earlier,) for day in (1, 2, 3)})
    alone = RuleContext(baselines={rule.id: baseline for rule in table.rules}, tables={"parcels": (table, (earlier,))})
    beside = replace(alone, peers={"primary_key": Parts.of([Part("2026-05-03", earlier, "the day before")])})
    runner = RuleRunner(space, store)
    return [
        replace(
            result,
            failing=result.failing and space.local.rows(f"from {sql.read_parquet([store.path(result.failing)])}"),
            # Each engine words a crash in its own way.
            message=result.message.partition(":")[0] if result.outcome == "errored" else result.message,
        )
        for result in (*runner.results(good, None, alone), *runner.results(bad, None, beside))
    ]


def test_every_kind_of_rule_passes_and_fails_as_on_duckdb(space, tmp_path):
    (table,) = read_tables(Path(__file__).with_name("every_rule.odcs.yaml")).values()
    table = replace(table, rules=(*table.rules, rules.Rule("same_types", rules.SameTypes())))
    results = judged(space, Store(tmp_path), table)
    assert results == judged(in_process(space.local), Store(tmp_path), table)

    kinds = {rule.id: type(rule.test) for rule in table.rules}
    outcomes = {(kinds[result.rule], result.outcome) for result in results}
    # Reconcile needs a project, and has its test among those of whole projects. Spark refuses nested columns.
    elsewhere = {rules.Reconcile, rules.Nested, rules.Unsupported, rules.Unrunnable}
    every = set(get_args(get_args(rules.Test)[0])) - elsewhere
    assert outcomes >= {(kind, outcome) for kind in every for outcome in ("passed", "failed")}
    assert outcomes >= {(rules.Query, "errored"), (rules.Unsupported, "skipped")}
    assert 'id has 2 duplicates, such as "1" (line 2 of t.csv), already held by the day before' in (
        result.message for result in results
    )


def stored(space, values, columns):
    return space.local.write_parquet(f"from (values {values}) t({columns})")


def test_patterns_match_the_same_text(space):
    patterns = [
        *("^a$", "(?m)^a$", "^a.$", r"^a\s", r"a\b", r"^[[:alpha:]]+$", r"^[^[:^digit:]]", "[[a]", "[a&&b]", "[]a]"),
        *("(?i)É", r"^\p{Greek}", r"^\pL$", r"\P{^Lu}", "(?P<a_b>a)", "a{", "a{,1}", r"\141", r"\Qa.\E", "(?U)a+"),
    ]
    texts = ("a", "a\n", "a\r", "a\v", "aé", "é", "λ", "A1", "1", "[", "&", "]", "a{", "a{,1}", "a.")
    # Each text is there twice as often as the one before it, so a count says which of them failed.
    listed = ", ".join(f"({sql.text(text)}, {2**place})" for place, text in enumerate(texts))
    file = space.local.write_parquet(f"select a from (values {listed}) t(a, times), range(times)")
    checks = [rules.Rule(pattern, rules.Allowed(None, pattern), column="a") for pattern in patterns]
    subject = RowsUnderTest(Table("t", (Column("a"),)), TypedRelation(space.as_stored(file)))
    unmatched = ", ".join(f"count(*) filter (not regexp_matches(a, {sql.text(each)}))" for each in patterns)
    expected = space.local.row(f"select {unmatched} from {sql.read_parquet([file])}")
    assert space.evaluate(subject).count_failing(checks)[1] == dict(zip(patterns, expected, strict=True))


def test_values_are_shown_as_the_same_text(space):
    doubles = "0.0 10000000.0 -12345678.9 1000000000000000.0 1e+16 1.25e+100 0.0001 -0.00015 1.5e-05 nan -inf"
    texts = {
        "DOUBLE": doubles.split(),
        "TIMESTAMPTZ": ["2026-05-01 08:00:00.12+00"],
        "TIMESTAMP": ["1500-01-01 10:00:00"],
        "DECIMAL(20,10)": ["0.0000000000"],
        "BOOLEAN": ["true"],
    }
    for type, written in texts.items():
        rows = space.as_stored(stored(space, ", ".join(f"('{each}'::{type})" for each in written), "a"))
        assert sorted(space.statistic(rows, "shares", "a")) == sorted(written)


def test_stored_files_read_as_one_table(space):
    columns = (Column("id", "BIGINT"), Column("code"), Column("added", "DATE"), Column("gone", dropped=True))
    old = stored(space, "(1, 7, 'x', 1), (2, 8, 'x', 2)", f"id, code, gone, {sql.LINE}")
    new = stored(space, "(1::bigint, 'A', null::date, 1)", f"id, code, added, {sql.LINE}")
    old = old.rename(old.with_name("[1] {a,b}.parquet"))
    for load, files, expected in (
        (Load.APPEND, [old, new, old], [(1, "7"), (1, "7"), (1, "A"), (2, "8"), (2, "8")]),
        (Load.UPSERT, [new, old, new], [(1, "A"), (2, "8")]),
    ):
        rows = space.relation(Table("t", columns, key=("id",), load=load), files)
        assert sorted(space.sample(rows, 9)) == [(*row, None, None) for row in expected]


@pytest.mark.parametrize(
    ("query", "kind"),
    [("select nonsense from t", BadQuery), ("select from where", BadQuery), ("select cast(a as int) from t", BadData)],
)
def test_a_bad_rule_and_bad_data_are_told_apart(space, query, kind):
    rows = space.as_stored(stored(space, "('Connection reset')", "a"))
    with pytest.raises(kind):
        space.sample(space.users_query(query, {"t": rows}), 1)
