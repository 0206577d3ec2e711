"""The commerce generator."""

import csv
from collections import Counter
from datetime import date, datetime

import duckdb
import pytest

from examples.commerce.generate import STRAYS, generate, main
from examples.commerce.shop import Replay

SMALL = {"days": 2, "orders_per_day": 300}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def events(folder):
    lines = (path.read_text().splitlines() for path in sorted(folder.glob("payments/*.csv")))
    return [row for each in lines for row in csv.DictReader(each)]


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ordinary")
    generate(folder, **SMALL)
    return folder


def test_a_seed_always_gives_the_same_bytes(ordinary, tmp_path):
    written = generate(tmp_path, **SMALL)
    assert contents(tmp_path) == contents(ordinary)
    assert {path.relative_to(tmp_path).as_posix() for path in written} == contents(ordinary).keys()


def test_another_seed_changes_every_file(ordinary, tmp_path):
    generate(tmp_path, seed=2, **SMALL)
    assert contents(tmp_path).keys() == contents(ordinary).keys()
    assert not contents(tmp_path).items() & contents(ordinary).items()


def test_a_day_does_not_depend_on_the_days_before_it(ordinary, tmp_path):
    generate(tmp_path, start=date(2026, 10, 2), days=1, orders_per_day=300)
    assert contents(tmp_path) == {name: data for name, data in contents(ordinary).items() if "10-01" not in name}


def test_an_ordinary_day_repeats_a_few_payments_under_new_keys(ordinary):
    delivered = events(ordinary)
    assert len({event["event_id"] for event in delivered}) == len(delivered)
    assert len(delivered) - len({event["payment_id"] for event in delivered}) == STRAYS * SMALL["days"] > 0


def test_a_replay_adds_exactly_its_stretch_even_across_midnight(ordinary, tmp_path):
    generate(tmp_path, replays=[Replay(datetime(2026, 10, 1, 23, 0), 120)], **SMALL)
    usual, delivered = events(ordinary), events(tmp_path)
    added = [event for event in delivered if event not in usual]
    stretch = {event["payment_id"] for event in usual if "2026-10-01 23:00" <= event["paid_at"] < "2026-10-02 01:00"}
    assert Counter(event["payment_id"] for event in added) == Counter(stretch)
    assert {event["paid_at"][:10] for event in added} == {"2026-10-01", "2026-10-02"}
    assert len({event["event_id"] for event in delivered}) == len(usual) + len(added)


def test_signed_refunds_touch_only_their_day(tmp_path):
    generate(tmp_path, signed_refunds=[date(2026, 10, 2)], **SMALL)
    negative = [event for event in events(tmp_path) if event["amount"].startswith("-")]
    assert {(event["kind"], event["paid_at"][:10]) for event in negative} == {("refund", "2026-10-02")}


def test_the_command_passes_its_options_on(tmp_path, capsys):
    options = "--start 2026-11-05 --days 1 --orders-per-day 40 --strays 0 --replay 2026-11-05T00:00/1440"
    main(["--folder", str(tmp_path), *options.split()])
    assert capsys.readouterr().out == f"Wrote 5 files to {tmp_path}.\n"
    assert len(duckdb.read_parquet(str(tmp_path / "orders/2026-11-05.parquet"))) == 40
    assert set(Counter(event["payment_id"] for event in events(tmp_path)).values()) == {2}


@pytest.mark.parametrize(
    ("option", "remedy"),
    [("--days=-1", "from 0 up"), ("--start=Monday", "like 2026-10-13"), ("--replay=2026-10-13", "T14:00/45")],
)
def test_a_bad_option_is_refused_with_a_remedy(tmp_path, capsys, option, remedy):
    with pytest.raises(SystemExit, match="2"):
        main(["--folder", str(tmp_path), option])
    assert remedy in capsys.readouterr().err
    assert contents(tmp_path) == {}
