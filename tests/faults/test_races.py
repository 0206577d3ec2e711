"""Two real processes. One is frozen at a boundary while the other does its work, or both simply start at once."""

import random
import shutil
import signal

import pytest

from tests.faults.processes import Command, Fate
from tests.faults.reading import a_reader
from tests.harness import at, day
from tidegate.pipeline.verify.stored import damaged_files

RETENTION = "slaProperties: [{property: retention, value: 30, unit: d}]\n"


def frozen_at(project, boundary, *command):
    return Command(project, *command, fate=Fate(boundary, signal.SIGSTOP))


def others_can_meet(stage, first=0):
    """A stored file has no name yet, so the moment before it is to others as the moment after."""
    return [n for n, effect in enumerate(stage.boundaries) if n >= first and not effect.endswith("a stored file")]


def last_commit_before_delivery(stage):
    first_swap = next(n for n, effect in enumerate(stage.boundaries) if "published.duckdb" in effect)
    return max(n for n in others_can_meet(stage) if n < first_swap)


def test_two_runs_of_one_partition_publish_and_tell_once(stages, sized, tally, seed):
    stage = stages("run")
    for boundary in [None, *sized(random.Random(seed).sample(others_can_meet(stage), 1), others_can_meet(stage))]:
        trial = stage.trial()
        with a_reader(trial.project, trial.product) as seen:
            first = frozen_at(trial.project, boundary, "run")
            if boundary is None:
                Command(trial.project, "run").ends_with(1)
            else:
                with first.frozen():
                    Command(trial.project, "run").ends_with(1)
            first.ends_with(1)
        stage.assert_whole(seen)
        assert trial.outcome() == stage.after, boundary
        assert len(trial.received) == len(stage.after["told"])
        shutil.rmtree(trial.project.root)
        tally("races of two runs")


def test_once_hold_returns_no_run_releases(stages, sized, tally):
    stage, won = stages("backfill"), set()
    delivery = last_commit_before_delivery(stage)
    before_delivery = [n for n in others_can_meet(stage) if n <= delivery]
    for boundary in sized([before_delivery[-6], delivery], before_delivery):
        trial = stage.trial()
        publisher = frozen_at(trial.project, boundary, *trial.command)
        with publisher.frozen():
            said = Command(trial.project, "hold", "takings", "--reason", "looks odd").ends_with(0).output
            releases, on_its_way = trial.project.releases(), trial.project.releases() == stage.after["releases"]
        publisher.ends_with(0 if on_its_way else 1)
        assert trial.project.releases() == releases, boundary
        assert ("still on its way" in said) == on_its_way
        assert trial.views()["warehouse"] == (stage.after if on_its_way else stage.before)["warehouse"]
        won.add(not on_its_way)
        tally("races of a hold and a publication")
    assert won == {True, False}


def test_an_old_delivery_never_lands_on_a_newer_one(stages, sized, tally):
    stage = stages("backfill")
    swaps = [n for n, effect in enumerate(stage.boundaries) if effect.endswith(("published.duckdb", "takings.csv"))]
    for boundary in sized(swaps[:1], others_can_meet(stage, last_commit_before_delivery(stage) - 3)):
        trial = stage.trial()
        shop, older = trial.project, frozen_at(trial.project, boundary, *trial.command)
        with older.frozen():
            shop.land(3, 34)
            Command(shop, "run").ends_with(0)
            newer = trial.views()
        with a_reader(shop, trial.product) as seen:
            older.ends_with(0, 1)
        assert shop.totals()[3] == 34
        assert all({*seen[view], state} == {newer[view]} for view, state in trial.views().items()), boundary
        assert shop.cli("verify").status == 0
        tally("races of two deliveries")


@pytest.mark.parametrize("first", ["backfill", "retention"])
def test_retention_takes_nothing_from_under_a_backfill(stages, first, sized, tally):
    commands = {"backfill": ["backfill", "takings", "--from", day(1), "--to", day(3)], "retention": ["retention"]}
    second, ends = commands["retention" if first == "backfill" else "backfill"], set()
    for boundary in sized([1], range(0, 24, 3) if first == "backfill" else range(8)):
        shop = stages("rollback").trial().project
        shop.append("contracts/receipts.odcs.yaml", RETENTION)
        shop.edit("dbt_project/models/takings.sql", "sum(amount)", "2 * sum(amount)")
        with at("04 06:00"):
            shop.context()
        leader = frozen_at(shop, boundary, *commands[first])
        with leader.frozen():
            # It has to wait for the first, unless that has not begun to use the store.
            (follower := Command(shop, *second)).wait(2)
        backfill, retention = (leader, follower) if first == "backfill" else (follower, leader)
        retention.ends_with(0)
        rebuilt = backfill.ends_with(0, 1).wait() == 0
        assert shop.totals() == ({1: 22, 2: 40, 3: 66} if rebuilt else {1: 11, 2: 20, 3: 33}), boundary
        assert rebuilt or "sealed" in backfill.output
        assert "Removed" in retention.output
        assert not damaged_files(shop.context())
        assert shop.cli("verify").status == 0
        ends.add(rebuilt)
        tally("races of retention and a backfill")
    assert (first == "backfill") in ends
