import csv
import shutil

import duckdb

from tests.harness import day, refused
from tidegate.pipeline.intake import landing

HEADER = "receipt,branch,state,amount\n"
RECEIPTS = "contracts/receipts.odcs.yaml"


def cause(shop):
    return shop.json("quarantine", "list")[0]["cause"]


def test_a_key_that_an_earlier_batch_holds_quarantines_the_later_one(empty_shop, intake):
    empty_shop.write(f"landing/receipts/{day(2)}.csv", HEADER + "new,01,paid,1\nR1-1,01,paid,2\n")
    empty_shop.land(1, 10)
    assert intake(empty_shop) == ["01 accepted", "02 quarantined"]
    assert (
        cause(empty_shop)
        == f'receipt has 1 duplicate, "R1-1" (line 3 of {day(2)}.csv), already held by batch 2 ({day(1)}.csv)'
    )


def test_a_file_that_lands_again_supersedes_its_name_once_accepted(empty_shop, intake):
    empty_shop.land(1, 10)
    empty_shop.land(1, 1, suffix="b")
    assert intake(empty_shop) == ["01 accepted", "01b accepted"]
    empty_shop.land(1, 10, state="lost")
    assert intake(empty_shop) == ["01 accepted", "01b accepted", "01 quarantined"]
    # The same bytes as the first batch, but not as the latest of its name.
    empty_shop.land(1, 10)
    assert intake(empty_shop) == intake(empty_shop) == ["01 superseded", "01b accepted", "01 superseded", "01 accepted"]


def test_a_quarantined_batch_is_judged_again_when_its_reference_or_contract_changes(empty_shop, intake):
    empty_shop.land(1, 10, branch="03")
    empty_shop.land(2, 10, state="lost")
    assert intake(empty_shop) == ["01 quarantined", "02 quarantined"]
    empty_shop.append("landing/branches.csv", "03,Hull\n")
    assert intake(empty_shop) == ["01 accepted", "02 quarantined"]
    empty_shop.edit(RECEIPTS, "{value: open,", "{value: lost}, {value: open,")
    assert intake(empty_shop) == ["01 accepted", "02 accepted"]


def test_a_batch_is_no_part_of_its_own_baseline(empty_shop, intake):
    drift = "{type: custom, engine: tidegate, implementation: {drift: rows, tolerance: 0.2, baseline: 4}}"
    empty_shop.append(RECEIPTS, f"    quality: [{drift}]\n")
    for number, rows in enumerate((100, 101, 99, 100, 125), 1):
        empty_shop.land(number, *[1] * rows)
    assert intake(empty_shop)[3:] == ["04 accepted", "05 quarantined"]
    assert cause(empty_shop).startswith("the row count went from 100 to 125")


def test_a_row_of_another_day_breaks_a_rule(empty_shop, intake):
    empty_shop.write(f"landing/receipts/{day(1)}.csv", f"day,{HEADER}{day(1)},A,01,paid,1\n{day(2)},B,01,paid,1\n")
    intake(empty_shop)
    assert cause(empty_shop).startswith(f'day has 1 value outside the partition {day(1)}, "{day(2)}" (line 3')


def test_parquet_takes_the_contracts_types(empty_shop, intake):
    empty_shop.edit(
        RECEIPTS, 'csv, path: "landing/receipts/{partition}*.csv"', 'parquet, path: "landing/{partition}.pqt"'
    )
    for number, amount in ((1, 2.5), (2, 2.505)):
        rows = duckdb.sql(f"select {number} as receipt, '01' as branch, 'paid' as state, {amount}::double as amount")
        rows.write_parquet(str(empty_shop.root / f"landing/{day(number)}.pqt"))
    assert intake(empty_shop) == ["01 accepted", "02 quarantined"]
    assert '"2.505"' in cause(empty_shop)


def test_every_failing_row_is_kept_with_its_file_and_line(empty_shop, intake, tmp_path):
    empty_shop.land(1, *["1.005"] * 500)
    intake(empty_shop)
    assert "... and 480 more" in empty_shop.cli("quarantine", "show", 2, "--export", tmp_path / "rows.csv").out
    rows = list(csv.DictReader((tmp_path / "rows.csv").read_text().splitlines()))
    assert [(row["file"], row["line"], row["amount"]) for row in rows] == [
        (f"{day(1)}.csv", str(line), "1.005") for line in range(2, 502)
    ]
    assert "values would be lost" in empty_shop.cli("quarantine", "release", 2, "--reason", "x").err


def test_an_unreadable_file_is_kept_and_stops_no_other(empty_shop, intake):
    empty_shop.write(f"landing/receipts/{day(1)}.csv", b"%PDF-1.7 \x00\xff")
    empty_shop.land(2, 10)
    assert intake(empty_shop) == ["01 quarantined", "02 accepted"]
    shown = empty_shop.json("quarantine", "show", 2)
    assert ("PDF" in shown["cause"], (empty_shop.root / shown["original"]).read_bytes()) == (True, b"%PDF-1.7 \x00\xff")


def test_files_that_are_unfinished_or_misnamed_are_left(empty_shop, intake, monkeypatch):
    empty_shop.land(1, 10)
    assert (intake(empty_shop, settle_seconds=3600), len(intake.notes)) == ([], 2)

    def copy_while_it_grows(source, target, copy=shutil.copyfile):
        copy(source, target)
        if source.parent.name == "receipts":
            empty_shop.land(1, 10, 20)

    with monkeypatch.context() as patch:
        patch.setattr(landing, "copyfile", copy_while_it_grows)
        assert (intake(empty_shop), "changed while it was read" in intake.notes[0]) == ([], True)
    empty_shop.write("landing/receipts/2026-05-32.csv", HEADER)
    assert (intake(empty_shop), "names no real day" in intake.notes[0]) == (["01 accepted"], True)


def test_a_large_file_is_not_read_again_to_tell_whether_it_is_new(empty_shop, intake, monkeypatch):
    monkeypatch.setattr(landing, "_LARGE_BYTES", 0)
    monkeypatch.setattr(landing, "_TIMESTAMP_GRAIN_SECONDS", -1)
    empty_shop.land(1, 10)
    assert intake(empty_shop) == ["01 accepted"]
    with monkeypatch.context() as patch:
        patch.delattr(landing, "digests")
        assert intake(empty_shop) == ["01 accepted"]
        empty_shop.land(1, 10, 20)
        assert intake(empty_shop) == ["01 superseded", "01 accepted"]
    empty_shop.land(1, 10, 21)
    assert intake(empty_shop) == ["01 superseded", "01 superseded", "01 accepted"]


def test_a_batch_found_bad_makes_all_that_was_built_from_it_suspect(shop):
    assert shop.cli("quarantine", "add", "receipts", day(2), "--reason", "test data").status == 0
    assert shop.labels() == {1: "good", 2: "suspect", 3: "good"}
    assert shop.labels("two_day_takings") == {1: "good", 2: "suspect", 3: "suspect"}
    with duckdb.connect(shop.root / "published.duckdb", read_only=True) as db:
        assert db.execute("select count(*) from tidegate_labels where label = 'suspect'").fetchall() == [(3,)]
    assert refused(shop.run()) == {("takings", 2): ["quarantine"]}
    # A corrected file that happens to give the same figures clears every label without a release.
    shop.land(2, 12, 8)
    assert shop.run().decision.release is None
    assert set(shop.labels().values()) | set(shop.labels("two_day_takings").values()) == {"good"}


def test_releasing_a_batch_publishes_it_as_provisional_and_rejecting_one_does_without_it(shop):
    shop.land(4, 40, branch="09")
    shop.land(4, 4, suffix="b")
    shop.land(5, 50, state="lost", suffix="b")
    shop.land(5, 5)
    shop.run()
    four, five = (batch["id"] for batch in shop.json("quarantine", "list"))
    assert shop.json("quarantine", "release", four, "--reason", "a new branch")["state"] == "accepted"
    assert shop.json("quarantine", "reject", five, "--reason", "sent by mistake")["state"] == "rejected"
    assert shop.cli("quarantine", "release", five, "--reason", "after all").status == 1
    assert not shop.run().data_said_no
    assert (shop.labels()[4], shop.labels()[5], shop.totals()[5]) == ("provisional", "good", 5)
