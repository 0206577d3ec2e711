"""Batches that are recorded in one transaction, against those that are recorded one at a time."""

from tests.conftest import copy_of
from tests.harness import at, day
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.profiles.profiling import take_profile
from tidegate.engines.profiles.stored_rows import as_stored
from tidegate.pipeline.intake import batch_verdict
from tidegate.pipeline.intake.new_files import take_in
from tidegate.project.partitions import KeyRange
from tidegate.quality.monitors.judging import Monitors
from tidegate.quality.monitors.stored_profiles import profiles_of
from tidegate.storage.records import audits, batches, releases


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
