"""Promises 2 to 5: all or nothing, rebuildable, never overwritten, and idempotent."""

import dagster as dg
from sqlalchemy import select

from tests.conftest import copy_of
from tests.harness import day, refused, released
from tidegate import digests
from tidegate.storage.ledger import schema

OLD = ({1: 15, 2: 20, 3: 30}, {1: 15, 2: 35, 3: 50})
NEW = ({1: 15, 2: 21, 3: 30, 4: 40}, {1: 15, 2: 36, 3: 51, 4: 70})


def seen_by_query(shop):
    return shop.totals(), shop.totals("two_day_takings")


def ledger_rows(shop):
    with shop.context().ledger.read() as tx:
        tables = [table for table in schema.every_table().sorted_tables if table is not schema.turns]
        return {table.name: tx.execute(select(table)).all() for table in tables}


def stored(shop):
    """The ledger's mark and its backups are no evidence, and each replaces an earlier one."""
    files = (path for path in (shop.root / ".tidegate/store").rglob("*") if path.is_file())
    return {path.name: digests.of_file(path) for path in files if path.parent.name not in (".ledger", ".backups")}


def test_a_backfill_releases_all_or_nothing(shop):
    shop.land(1, 11)
    shop.land(3, -1)
    assert refused(shop.backfill("takings", day(1), day(3))) == {("takings", 3): ["not-negative"]}
    assert seen_by_query(shop) == OLD
    shop.land(3, 33)
    report = shop.backfill("takings", day(1), day(3))
    assert released(report) == {("takings", 1), ("takings", 3)} | {("two_day_takings", n) for n in (1, 2, 3)}
    assert shop.releases() == ["publication", "restatement"]


def test_day_by_day_gives_the_same_versions_as_one_range(shop, parsed_shop, tmp_path_factory):
    by_day = copy_of(parsed_shop, tmp_path_factory.mktemp("by_day"))
    for number, amounts in {1: (10, 5), 2: (20,), 3: (30,)}.items():
        by_day.land(number, *amounts)
        assert released(by_day.run()) == {("takings", number), ("two_day_takings", number)}

    def versions(project):
        return {(v.product, v.partition, v.digest, v.rows) for v in ledger_rows(project)["versions"]}

    assert versions(by_day) == versions(shop)


def test_a_rebuild_needs_only_what_was_recorded(shop):
    for path in (shop.root / "landing").rglob("*.csv"):
        path.unlink()
    report = shop.backfill("takings", day(1), day(3))
    assert (len(report.decision.passing), report.decision.release) == (6, None)


def test_evidence_outlives_corrections_and_rollbacks(shop):
    bad = shop.land(4, 40, state="lost").read_bytes()
    shop.run()
    files, rows = stored(shop), ledger_rows(shop)
    shop.land(4, 40)
    shop.land(2, 21)
    shop.run()
    assert shop.cli("rollback", "takings", "--reason", "to be sure").status == 0

    assert files.items() <= stored(shop).items()
    for table in ("audits", "results", "releases", "changes", "events", "input_members"):
        assert set(rows[table]) <= set(ledger_rows(shop)[table])
    shown = shop.json("quarantine", "show", 5)
    assert (shown["state"], (shop.root / shown["original"]).read_bytes()) == ("superseded", bad)
    assert [shop.totals("takings", "--release", n) for n in (1, 2, 3)] == [OLD[0], NEW[0], OLD[0]]


def test_running_again_changes_nothing_even_with_failures_standing(shop):
    shop.land(4, 40, state="lost")
    shop.land(5, -5)
    shop.land(7, 70)
    shop.run()
    delivered = [shop.root / "published.duckdb", shop.root / "exports/takings.csv"]
    before = ledger_rows(shop), stored(shop), [path.stat().st_mtime_ns for path in delivered]
    shop.land(7, 70)
    assert shop.cli("run").status == 1
    assert (ledger_rows(shop), stored(shop), [path.stat().st_mtime_ns for path in delivered]) == before
    with dg.DagsterInstance.from_config(str(shop.root / ".tidegate/dagster")) as instance:
        assert not instance.get_runs(dg.RunsFilter(job_name="guarded_run"))
