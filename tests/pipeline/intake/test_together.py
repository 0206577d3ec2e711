"""Batches and partitions that are dealt with together, against the same one at a time."""

from tests.conftest import copy_of
from tests.harness import at, day
from tidegate.engines.duckdb_engine import DuckDBWorkspace
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.profiles.profiling import take_profile
from tidegate.engines.profiles.stored_rows import as_stored
from tidegate.pipeline.build import attempt, auditing
from tidegate.pipeline.intake import batch_verdict
from tidegate.pipeline.intake.new_files import take_in
from tidegate.project.partitions import KeyRange
from tidegate.quality.monitors.judging import Monitors
from tidegate.quality.monitors.stored_profiles import profiles_of
from tidegate.storage.records import audits, batches, releases, versions


def taken(shop):
    context = shop.context()
    take_in(context, {"receipts": KeyRange()})
    with context.ledger.read() as tx:
        return [(batch, audits.get(tx, batch.audit_id).worded(context.store)) for batch in batches.find(tx)]


def test_the_ledger_is_the_same(shop, tmp_path, monkeypatch):
    shop.edit("tidegate.yaml", "monitors: {sensitivity: off}\n", "")
    # A correction that frees a key, a file that takes it, a bad file, two files of a day, and a key of one of those.
    shop.write(f"landing/receipts/{day(1)}.csv", "receipt,branch,state,amount\nR1-1,01,paid,10\n")
    shop.write(f"landing/receipts/{day(4)}.csv", "receipt,branch,state,amount\nR1-2,01,paid,5\n")
    shop.land(2, "twenty")
    shop.land(5, 50)
    shop.land(5, 51, suffix="b")
    shop.write(f"landing/receipts/{day(6)}.csv", "receipt,branch,state,amount\nR5b-1,01,paid,6\n")
    shop.land(7, 70)
    other = copy_of(shop.root, tmp_path / "singly")
    with at("08 06:00"):
        together = taken(shop)
        monkeypatch.setattr(batch_verdict, "_MOST_BATCHES", 1)
        assert together == taken(other)
    stopped = {
        batch.name: [r.message for r in found if r.blocks] for batch, found in together if batch.state == "quarantined"
    }
    assert sorted(stopped) == [f"{day(2)}.csv", f"{day(6)}.csv"]
    assert stopped[f"{day(6)}.csv"][0].endswith(f"already held by batch 9 ({day(5)}b.csv)")


def test_files_that_are_prepared_side_by_side_fare_as_those_judged_in_turn(shop, tmp_path, monkeypatch):
    shop.edit("tidegate.yaml", "monitors: {sensitivity: off}\n", "")
    shop.append(
        "contracts/receipts.odcs.yaml",
        """    quality:
      - {id: level, type: custom, engine: tidegate, implementation: {drift: rows, tolerance: 2, baseline: 7}}
      - {id: small, type: sql, severity: warning, mustBe: 0, query: "select count(*) from {object} where amount > 99"}
      - id: not-in-rye
        type: sql
        query: select count(*) from {object} join branches using (branch) where town = 'Rye'
        mustBe: 0
""",
    )
    for number, amounts in {4: [40], 5: [500], 6: ["sixty"], 7: range(9), 8: [], 13: [13], 14: [14], 31: [31]}.items():
        shop.land(number, *amounts)
    shop.land(9, 90, branch="03")
    shop.land(10, 10, branch="02")
    shop.write(f"landing/receipts/{day(11)}.csv", "receipt,branch,state,amount\nR4-1,01,paid,6\n")
    shop.write(f"landing/receipts/{day(12)}.csv", b"%PDF-")
    other, long_way, audit_batch = copy_of(shop.root, tmp_path / "singly"), set(), batch_verdict.audit_batch

    def noted(context, runner, batch, batch_context):
        long_way.add(int(batch.partition[-2:]))
        return audit_batch(context, runner, batch, batch_context)

    with at("15 06:00"), monkeypatch.context() as patch:
        patch.setattr(batch_verdict, "audit_batch", noted)
        together = taken(shop)
        assert long_way >= {6, 9, 11, 12, 31} and long_way.isdisjoint({5, 13, 14})
        patch.setattr(batch_verdict, "_MOST_BATCHES", 1)
        assert together == taken(other)
    stopped = [int(batch.partition[-2:]) for batch, _ in together if batch.state == "quarantined"]
    assert stopped == [6, 7, 9, 10, 11, 12, 31]


def test_a_rebuild_that_takes_its_published_file_again_is_the_same_as_one_that_writes_it(shop, tmp_path, monkeypatch):
    def rebuilt(shop):
        # One day stays the same, one has a damaged file, and one changes.
        shop.land(3, 31)
        context = shop.context()
        with context.ledger.read() as tx:
            damaged = releases.published(tx)["takings"][day(2)].version.rows
        context.store.path(damaged).write_bytes(b"damaged")
        with at("04 06:00"):
            assert not shop.backfill("takings", day(1), day(3)).data_said_no
        assert context.store.is_intact(damaged)
        with context.ledger.read() as tx:
            found = versions.find(tx)
            return found, audits.latest_results(tx, context.store, [version.id for version in found])

    other, written, freeze = copy_of(shop.root, tmp_path / "singly"), [], DuckDBWorkspace.freeze
    monkeypatch.setattr(
        DuckDBWorkspace, "freeze", lambda *given, **how: written.append(given[3]) or freeze(*given, **how)
    )
    together, files = rebuilt(shop), written.count("versions")
    monkeypatch.setattr(attempt, "_FEWEST_TOGETHER", 99)
    monkeypatch.setattr(auditing, "_MOST_GROUPED_ROWS", -1)
    assert together == rebuilt(other)
    assert (files, written.count("versions") - files) == (3, 6)


def test_what_another_process_took_meanwhile_is_judged_against(shop, monkeypatch):
    record = batch_verdict.FeedIntake._record_some

    def overtaken(intake, judged):
        monkeypatch.setattr(batch_verdict.FeedIntake, "_record_some", record)
        shop.write(f"landing/receipts/{day(6)}.csv", "receipt,branch,state,amount\nR5-1,01,paid,6\n")
        take_in(shop.context(), {"receipts": KeyRange(day(6))})
        return record(intake, judged)

    shop.land(4, 40)
    shop.land(5, 50)
    monkeypatch.setattr(batch_verdict.FeedIntake, "_record_some", overtaken)
    states = {batch.partition: batch.state for batch, _ in taken(shop) if batch.partition > day(3)}
    assert states == {day(4): "accepted", day(5): "quarantined", day(6): "accepted"}


def test_profiles_that_are_taken_side_by_side_are_those_taken_in_turn(shop):
    context = shop.context()
    with context.ledger.read() as tx:
        files = [entry.version.rows for entry in releases.published(tx)["takings"].values()]
    with open_workspace() as space:
        monitors = Monitors(in_process(space), context.store, context.project.tables["takings"], lambda column: False)
        monitors.profile_ahead(files)
        profiled = monitors.profiled(whole=False)
        for rows in files:
            # Without a workspace it can only give what is kept.
            [kept], file = profiles_of(None, context.store, profiled, [(rows, None)]), context.store.path(rows)
            assert kept == take_profile(space, as_stored(space, profiled, file), space.files([file]))
