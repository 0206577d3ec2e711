"""Drills for people."""

from pathlib import Path

import dagster as dg
import pytest

from tests.harness import Shop, at
from tidegate.frontends.dagster.factory import build_definitions

CHANGE = ("drill", "answer", "--feed", "receipts", "--fault", "code", "--column", "state")
FIGURES = ("--moved", "takings.total", "--moved", "two_day_takings.total")


@pytest.mark.long
def test_the_clock_runs_until_the_change_and_its_figures_are_named(busy_shop):
    with at("07 10:00"):
        started = busy_shop.json("drill", "--feed", "receipts", "--fault", "code")
    copy = Shop(Path(started["folder"]))
    assert (copy.totals()[5], busy_shop.totals()[5]) == (210, 157.5)

    secret = b"also stands for"
    assert not [path for path in copy.root.rglob("*") if path.is_file() and secret in path.read_bytes()]
    assert copy.json("drill", "history")["drills"] == []
    again = [batch for batch in copy.json("quarantine", "list", "--all") if "drill" in batch["name"]]
    assert sorted(batch["feed"] for batch in again) == ["branches", "receipts"]
    assert "real project" in copy.cli(*CHANGE, *FIGURES).err

    with at("07 10:12"):
        assert busy_shop.json("drill")["minutes"] == 12
        assert "is not over" in busy_shop.cli("drill", "--seed", 2).err
        assert "Did you mean takings.total?" in busy_shop.cli(*CHANGE, "--moved", "takings.totl").err
        wrong = busy_shop.cli(*CHANGE)
        assert (wrong.status, wrong.out) == (
            1,
            "The change is right, and the figures are wrong. The clock is at 12 min, and runs on.\n",
        )
        assert busy_shop.json("drill", "history")["drills"][0]["hidden"] is None
    with at("07 10:41"):
        right = busy_shop.cli(*CHANGE, *FIGURES)
    assert right.status == 0
    assert '"paid" in state also stands for "open"' in right.out
    assert "The median of 1 drill is 41 min. That misses the target of 30 min." in right.out
    assert not copy.root.exists()
    busy_shop.append("tidegate.yaml", "drills: {target_minutes: 45}\n")
    record = busy_shop.json("drill", "history")
    assert (record["on_target"], record["drills"][0]["wrong_answers"]) == (True, 1)


@pytest.mark.long
def test_the_schedule_prepares_a_secret_drill_whose_clock_waits_for_the_team(busy_shop, capsys):
    definitions = build_definitions(busy_shop.root)
    schedule = definitions.resolve_schedule_def("quarterly_drill")
    assert (schedule.cron_schedule, schedule.default_status) == ("0 10 15 2,5,8,11 *", dg.DefaultScheduleStatus.RUNNING)
    for _ in range(2):
        with at("15 10:00"):
            assert definitions.resolve_job_def(schedule.job_name).execute_in_process().success
    assert capsys.readouterr().err.count("[to finance] Drill 1 is ready") == 1
    assert [drill["state"] for drill in busy_shop.json("drill", "history")["drills"]] == ["prepared"]
    with at("18 09:00"):
        assert busy_shop.json("drill")["minutes"] == 0
    with at("18 09:20"):
        ended = busy_shop.json("drill", "give-up")
    assert (ended["state"], ended["minutes"], ended["on_target"]) == ("given up", 20, False)
    assert ended["trial"]["moves"]
