from datetime import timedelta

import pytest

from tidegate.errors import TidegateError
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.partitions import Calendar, Grain, KeyRange


@pytest.mark.parametrize(
    ("grain", "key", "steps", "shifted"),
    [
        (Grain.HOUR, "2026-12-31T23", 1, "2027-01-01T00"),
        (Grain.DAY, "2028-03-01", -1, "2028-02-29"),
        (Grain.MONTH, "2026-01", -1, "2025-12"),
        (Grain.QUARTER, "2026-Q4", 2, "2027-Q2"),
    ],
)
def test_shifting(grain, key, steps, shifted):
    assert grain.shift(key, steps) == shifted


def test_a_day_with_a_clock_change_covers_its_true_hours():
    calendar = Calendar("Europe/Berlin")
    period = calendar.period(Grain.DAY, "2026-10-25")
    assert period.end - period.start == timedelta(hours=25)
    assert calendar.overlapping(Grain.HOUR, period) == KeyRange("2026-10-24T22", "2026-10-25T22")


@pytest.mark.parametrize(("first", "last"), [("2026-02-30", None), ("01/03/2026", None), ("2026-03-02", "2026-03-01")])
def test_a_bad_range_is_refused(first, last):
    with pytest.raises(TidegateError, match=r"no partition|backwards"):
        Calendar().between(first, last)


@pytest.mark.parametrize(
    ("path", "grain", "name", "partition"),
    [
        ("in/{partition}*.csv", Grain.DAY, "2026-03-01 (copy).CSV", "2026-03-01"),
        ("in/{partition:%m-%d-%Y}.csv", Grain.DAY, "03-01-2026.csv", "2026-03-01"),
        ("in/{partition:%Y}/{partition:%Y%m%d}_?.csv", Grain.DAY, "2026/20260301_a.csv", "2026-03-01"),
        ("in/day={partition}/**/*.parquet", Grain.DAY, "day=2026-03-01/a/b.parquet", "2026-03-01"),
        ("in/{partition}.csv", Grain.HOUR, "2026-03-01T05.csv", "2026-03-01T05"),
        ("in/{partition:%b %Y}.csv", Grain.MONTH, "Mar 2026.csv", "2026-03"),
        ("in/[x]{partition}.csv", Grain.QUARTER, "[x]2026-Q2.csv", "2026-Q2"),
    ],
)
def test_a_name_gives_its_partition(path, grain, name, partition):
    pattern = PathPattern(path, grain)
    assert (list(pattern.mistakes()), pattern.folder, pattern.partition(name)) == ([], "in/", partition)
