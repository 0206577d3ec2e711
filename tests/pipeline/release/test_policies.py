import duckdb
import pytest

from tests.harness import day, refused
from tests.pipeline.release.restated import BEFORE, MODEL, exported, publish, restate, set_policy
from tidegate.pipeline.build.adjustments import with_adjustments
from tidegate.project.contracts.tables import Column, Table, VersionPolicy
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.store.files import Store

NOTICE = "corrections/takings-revision-1.md"


@pytest.mark.long
def test_revise_waits_for_a_backfill_which_writes_the_notice(shop):
    set_policy(shop, "revise")
    shop.land(1, 10, 6)
    shop.land(4, 40)
    assert refused(shop.run())["takings", 1] == ["revision"]
    assert shop.totals() == BEFORE | {4: 40}
    assert shop.cli("waive", "takings", "revision", "--reason", "x").status == 2

    restate(shop, 1, 1, reason="a <late> | receipt")
    assert not (shop.root / NOTICE).exists()
    publish(shop)
    notice = shop.read(NOTICE)
    assert f"| {day(1)} | total | 15 | 16 | +1 (+6.67%) |" in notice
    assert r"Reason: a \<late\> \| receipt" in notice
    assert shop.rows("select partition, revision, release, notice from tidegate_revisions") == [(day(1), 1, 3, NOTICE)]
    assert NOTICE in shop.read("exports/takings.csv.labels.json") and NOTICE in shop.cli("history").out
    (shop.root / NOTICE).unlink()
    assert shop.run().decision.release is None
    assert shop.read(NOTICE) == notice

    assert "revision 2 of takings" in shop.cli("rollback", "takings", "--reason", "it was a test receipt").out
    assert "| 16 | 15 |" in shop.read("corrections/takings-revision-2.md")


@pytest.mark.long
def test_a_locked_period_changes_only_as_a_revision_even_after_a_withdrawal(shop):
    assert shop.json("lock", "takings", "--through", day(2))["through"] == day(2)
    assert shop.json("lock", "takings", "--through", day(1))["through"] == day(2)
    shop.cli("withdraw", "takings", "--from", day(1), "--to", day(1), "--reason", "x")
    shop.cli("resume", "takings", "--reason", "x")
    shop.land(1, 16)
    shop.land(3, 33)
    assert refused(shop.run())["takings", 1] == ["revision"]
    assert shop.totals() == {2: 20, 3: 33}
    (revision,) = shop.backfill("takings", day(1), day(1)).decision.revisions
    assert (revision.number, revision.reason, shop.totals()[1]) == (1, "the data behind it changed", 16)


@pytest.mark.parametrize(
    ("through", "said"), [("2999-01", "has not ended"), ("2026-05-02T03", "Name a whole day"), ("May", "no partition")]
)
def test_a_lock_needs_a_whole_period_that_has_ended(shop, through, said):
    ran = shop.cli("lock", "takings", "--through", through)
    assert (ran.status, said in ran.err) == (2, True), ran.err


@pytest.mark.long
def test_compensate_keeps_published_rows_and_nets_to_the_right_value(shop):
    set_policy(shop, "compensate")
    shop.edit("dbt_project/models/schema.yml", "takings.csv}", "takings.csv, side_effects: true}")
    for amount in (25, 20):
        shop.land(2, amount)
        report = shop.run()
        assert (shop.totals()[2], shop.totals("two_day_takings")[3], report.pending) == (amount, amount + 30, [])
    assert exported(shop)[1:4] == [f"{day(2)},Ely,{rest}" for rest in ("20.00,0", "5.00,1", "-5.00,2")]
    assert shop.run().decision.verdicts == {}
    assert "compensate" in shop.cli("rollback", "takings", "--reason", "x").err

    had = exported(shop)
    shop.cli("withdraw", "takings", "--reason", "x")
    shop.cli("resume", "takings", "--reason", "x")
    shop.edit(MODEL, "sum(amount)", "sum(amount + (day(day) = 3)::int)")
    shop.run()
    assert exported(shop) == [*had, f"{day(3)},Ely,1.00,1"]
    assert shop.cli("verify", "--rebuild").status == 0


@pytest.mark.parametrize(
    ("key", "old", "new", "added"),
    [
        (("id",), "(1, 'a', 5), (2, 'a', 7)", "(1, 'a', 5), (3, 'a', 0)", [(2, "a", -7, 1), (3, "a", 0, 1)]),
        (("id",), "(1, 'a', 5)", "(1, 'b', 5)", [(1, "a", -5, 1), (1, "b", 5, 2)]),
        (("id",), "(null, null, null)", "(null, null, 4)", [(None, None, 4, 1)]),
        (("id",), "(1, 'a', -30000)", "(1, 'a', 30000)", [(1, "a", 60000, 1)]),
        ((), "(1, 'a', 5), (1, 'a', 5)", "(1, 'a', 5)", [(1, "a", -5, 1)]),
    ],
)
def test_adjustment_rows(parsed_shop, tmp_path, key, old, new, added):
    context = Context(find_project(parsed_shop), None, Store(tmp_path / "store"), None)
    columns = (Column("id", "INTEGER"), Column("kind"), Column("sum", "SMALLINT"))
    table = Table("t", columns, key=key, policy=VersionPolicy.COMPENSATE, amounts=("sum",))

    def version(rows):
        typed = f"select a::int as id, b::text as kind, c::smallint as sum from (values {rows}) t(a, b, c)"
        duckdb.sql(typed).write_parquet(str(tmp_path / "rows.parquet"))
        stored = context.store.put("versions", tmp_path / "rows.parquet", ".parquet")
        return Version(1, "t", "", stored, 0, rows, *[""] * 5, None)

    made = with_adjustments(context, table, version(old), version(new))
    rows = duckdb.read_parquet(str(context.store.path(made.adjusted))).fetchall()
    assert [row for row in rows if row[-1]] == added
    assert [row[:-1] for row in rows if not row[-1]] == duckdb.sql(f"values {old}").fetchall()


def test_compensate_names_a_column_that_cannot_add_up(shop):
    set_policy(shop, "compensate}\n      - {property: amounts, value: [town]")
    ran = shop.cli("validate")
    assert (ran.status, "town is no number column outside the key" in ran.out + ran.err) == (2, True)
