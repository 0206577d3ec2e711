from datetime import UTC, datetime, timedelta

import pytest

from tidegate.pipeline.service_levels.usual_arrival import lateness
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import Calendar, Grain
from tidegate.quality.monitors.history import batches_before, history_of
from tidegate.storage.ledger.types import Batch, BatchState
from tidegate.storage.records.allowances import Allowances
from tidegate.storage.records.answers import Answer

DAILY = Table("sales", (), grain=Grain.DAY)
# A Monday.
START = datetime(2026, 6, 1, tzinfo=UTC)


def batch(day, name="", hours=30):
    key = f"{START + timedelta(day):%F}" if day is not None else ""
    landed = START + timedelta(day or 0, hours=hours)
    return Batch(0, "sales", key, f"{key}{name}.csv", f"sha {key}", "", BatchState.ACCEPTED, landed, rows=f"rows {key}")


def test_each_regions_file_is_held_to_that_regions():
    held = [batch(day, region) for day in range(3) for region in ("_north", "_south")][:-1]
    earlier, _, is_part = batches_before(DAILY, "2026-06-03", "2026-06-03_south.csv", held)
    assert ([each.name for each in earlier], is_part) == (["2026-06-01_south.csv", "2026-06-02_south.csv"], False)


def test_a_late_second_file_is_a_part_and_a_corrected_one_is_not():
    held = [batch(day) for day in range(3)]
    assert batches_before(DAILY, "2026-06-02", "2026-06-02_late.csv", held) == (held[:2], False, True)
    assert batches_before(DAILY, "2026-06-02", "2026-06-02.csv", held) == (held[:1], False, False)


def test_a_daily_snapshot_is_a_whole_table():
    snapshot = Table("sales", (), grain=Grain.DAY, load=Load.SNAPSHOT)
    assert batches_before(snapshot, "2026-06-02", "2026-06-02.csv", [batch(0)])[1]


def test_faults_single_oddities_and_skipped_days_are_not_learned_from():
    held = [batch(day) for day in range(5)]
    given = {(each.partition, each.sha256): answer for each, answer in zip(held, Answer, strict=False)}
    skipped = Allowances(frozenset({("sales", "2026-06-04")}))
    history = history_of(DAILY, "2026-06-06", held, {}, given, skipped, whole=False)
    assert [(each.partition, each.is_new_normal) for each in history.earlier] == [
        ("2026-06-02", True),
        ("2026-06-05", False),
    ]


def late_at(landed, day, hour, table=DAILY):
    miss = lateness(Calendar(), table, landed, Allowances(), START + timedelta(day, hours=hour))
    return miss and miss.message


def test_a_file_that_comes_at_six_is_late_at_nine():
    landed = [batch(day) for day in range(10)]
    assert late_at(landed, 11, 7) is None
    assert late_at(landed, 11, 9) == "sales 2026-06-11 has not arrived, and would usually be in by 2026-06-12 06:00"


def test_a_feed_that_rests_at_weekends_is_not_late_then():
    landed = [batch(day, hours=30 + 48 * (day % 7 == 4)) for day in range(26) if day % 7 < 5]
    assert late_at(landed[:-1], 27, 12) is None
    assert late_at(landed, 28, 23) is None
    assert "2026-06-29 has not arrived" in late_at(landed, 29, 12)


def test_a_first_load_of_old_days_teaches_no_time_of_arrival():
    assert late_at([batch(day, hours=24 * (30 - day)) for day in range(20)], 60, 0) is None


@pytest.mark.parametrize(("day", "is_late"), [(10, False), (11, True)])
def test_a_whole_table_is_late_after_a_pause_longer_than_ever(day, is_late):
    landed = [batch(None, hours=24 * number) for number in range(10)]
    assert bool(late_at(landed, day, 0, Table("sales", ()))) is is_late
