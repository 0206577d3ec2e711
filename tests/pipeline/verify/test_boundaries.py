"""From the landed bytes to what is published, and back again by rebuilding."""

import json
from dataclasses import replace

import duckdb
import pytest

from tests.conftest import copy_of
from tests.harness import day
from tidegate import sql
from tidegate.pipeline.verify.verification import verify
from tidegate.project.reconciliation import problems
from tidegate.storage.records import batches, releases

PAID = {"filter": "state = 'paid'", "reason": "not settled yet"}
BY_DAY = {"aggregate": ["day"], "reason": "one row for each day and town"}
TAKINGS = {"from": "receipts", "differences": [PAID, BY_DAY], "columns": {"total": "amount"}}


def declaring(context, declared):
    takings = context.project.products["takings"]
    takings = replace(takings, table=replace(takings.table, declared=declared))
    return replace(context, project=replace(context.project, products=context.project.products | {"takings": takings}))


def at(verification, boundary, subject):
    return [each for each in verification.findings if (each.boundary, each.subject) == (boundary, subject)]


def explained(finding):
    return [(each.kind, each.rows) for each in finding.explained]


@pytest.fixture(scope="module")
def declared_template(published_shop, tmp_path_factory):
    """On 4 May, a receipt is open and another amount comes twice. 5 May is quarantined, and 6 May is blocked."""
    shop = copy_of(published_shop, tmp_path_factory.mktemp("declared"))
    declared = json.dumps({"property": "reconcile", "value": TAKINGS})
    shop.edit("contracts/takings.odcs.yaml", "    properties:", f"      - {declared}\n    properties:")
    shop.land(4, 7, 7, 9)
    shop.land(4, 100, suffix="b", state="open")
    shop.land(5, 1, 2, state="lost")
    shop.land(6, -6)
    shop.run()
    return shop.root


@pytest.fixture
def declared(declared_template, tmp_path):
    return copy_of(declared_template, tmp_path)


def test_declared_differences_are_counted_and_silence_is_said(declared):
    made = verify(declared.context())
    (source,), (transformed,) = (
        at(made, "source to accepted", "receipts"),
        at(made, "accepted to transformed", "takings"),
    )
    assert (made.passed, explained(source)) == (True, [("quarantined", 2)])
    assert transformed.message == "8 rows of receipts became 4, as declared."
    assert explained(transformed) == [("filter", 1), ("aggregation", 3), ("not published yet", 1)]
    assert [each.outcome for each in at(made, "accepted to transformed", "two_day_takings")] == ["undeclared"]


@pytest.mark.parametrize(
    ("differences", "counted", "expected"),
    [
        ([BY_DAY], [("aggregation", 4)], "123.00"),
        (
            [{"deduplicate": ["amount"], "reason": "twice"}, PAID, BY_DAY],
            [("deduplication", 1), ("filter", 1)],
            "16.00",
        ),
    ],
)
def test_any_other_difference_is_a_gap(declared, differences, counted, expected):
    made = verify(declaring(declared.context(), TAKINGS | {"differences": differences}), ["takings"])
    (finding,) = at(made, "accepted to transformed", "takings")
    (sample,) = finding.comparison.samples
    assert (made.passed, explained(finding)[: len(counted)]) == (False, counted)
    assert (sample.key, sample.changes[0].left, sample.changes[0].right) == ({"day": day(4)}, expected, "23.00")


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"from": "reciepts"}, "Did you mean receipts?"),
        ({"columns": {"totl": "amount"}}, "Did you mean total?"),
        ({"columns": {"total": "amont"}}, "amont"),
        ({"columns": {"town": "branch"}}, "cannot be summed"),
        ({"columns": {}}, "nothing to hold to receipts"),
        ({"differences": [BY_DAY, PAID]}, "Put the aggregate last"),
        ({"differences": [PAID | BY_DAY]}, "Give one of"),
        ({"differences": [{"filter": "true"}]}, "reason is missing"),
    ],
)
def test_a_wrong_declaration_is_named(shop, change, says):
    (problem,) = problems(declaring(shop.context(), TAKINGS | change).project)
    assert (problem.file, says in str(problem)) == ("contracts/takings.odcs.yaml", True)


def test_damage_in_the_store_shows_at_its_boundary(shop):
    context = shop.context()
    with context.ledger.read() as tx:
        first, second, third = batches.in_force(tx, "receipts")
        version = releases.published(tx)["two_day_takings"][day(1)].version
    for key, column in ((first.rows, "amount"), (version.rows, "total")):
        path = context.store.path(key)
        doubled = f"select * replace ({column} * 2 as {column}) from {sql.read_parquet([path])}"
        duckdb.execute(f"create or replace temp table damaged as {doubled}; copy damaged to {sql.text(str(path))}")
    context.store.path(second.original).write_text("other bytes")
    context.store.path(third.original).unlink()
    made = verify(context)
    assert [each.outcome for each in at(made, "source to accepted", "receipts")] == ["gap", "gap", "unverified"]
    assert [at(made, "transformed to published", name)[0].outcome for name in context.project.products] == [
        "matches",
        "gap",
    ]


def test_a_rebuild_uses_the_recorded_code_and_inputs_and_publishes_nothing(shop):
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount * 2)")
    shop.write("landing/branches.csv", "branch,town\n01,Ware\n")
    shop.run()
    versions = set((shop.root / ".tidegate/store/versions").rglob("*"))
    ran = shop.cli("verify", "--rebuild", "--from", day(2), "--to", day(2))
    assert (ran.status, ran.out.count("1 version came out the same"), ran.out.count("inputWindow holds")) == (0, 2, 2)
    assert (shop.releases(), set((shop.root / ".tidegate/store/versions").rglob("*"))) == (["publication"], versions)


def test_a_rebuild_catches_chance_and_a_false_window(empty_shop):
    shop = empty_shop
    shop.edit("contracts/two_day_takings.odcs.yaml", "{before: 1}", "{before: 0}")
    shop.edit("dbt_project/models/takings.sql", "day, town,", "day, town || uuid() as town,")
    for number in (1, 2):
        shop.land(number, 10)
        shop.run()
    context = shop.context()
    made = verify(context, period=context.project.calendar.between(day(2), day(2)), rebuild=True)
    (chance,), (alone, window) = at(made, "rebuild", "takings"), at(made, "rebuild", "two_day_takings")
    assert (chance.outcome, alone.outcome, window.outcome) == ("gap", "matches", "gap")
    assert (window.comparison.column("total").right_sum, "inputWindow is too narrow" in window.message) == (20, True)
