"""The payments incident, at a small size, on a laptop and on PostgreSQL, S3 and two workers."""

import csv
import os
import re
from contextlib import ExitStack

import pytest

from examples.commerce import before, stage, story
from tests.cluster.machines import wait_for_workers, worker, worker_settings
from tests.harness import Shop
from tests.servers import new_database

pytestmark = pytest.mark.cluster
ORDERS_PER_DAY = int(os.environ.get("TIDEGATE_TEST_ORDERS", "1500"))


def play(folder):
    """From the first run to the close."""
    story._as_it_happened(folder)
    number = story._declaration()
    story._correction(number)
    story._closure(number)
    project = Shop(folder)
    kinds = project.releases()
    return {
        "releases": kinds,
        "revenue": [project.rows("from daily_revenue order by all", "--release", n) for n in (3, len(kinds))],
        "marketing": project.read("exports/marketing/revenue.csv"),
    }


def amounts(said):
    return re.findall(r"\w+: [\d,.]+ -> [\d,.]+, change \S+|off by [\d.]+%", said)


def test_the_figures_are_the_same(bucket, postgres_server, redis_server, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(story, "ORDERS_PER_DAY", ORDERS_PER_DAY)
    # The story changes both, and these put them back.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TIDEGATE_NOW", "")
    for name in ("laptop", "team"):
        stage.copy_project(tmp_path / name)
        before.take_back(tmp_path / name)
    team = Shop(tmp_path / "team")
    team.append("tidegate.yaml", f"\nledger: {new_database(postgres_server)}\nstore: {bucket.url('store')}\n")
    team.append("tidegate.yaml", f"landing: {bucket.url('')}\n{bucket.settings}")
    team.append("tidegate.yaml", f"copies: {{finance_flash_report: {bucket.url('finance.csv')}}}\n")
    team.append("tidegate.yaml", worker_settings(redis_server, new_database(postgres_server), lease_seconds=60))

    with ExitStack() as endings:
        workers = []
        for name in ("east", "west"):
            # All that it has of the project is the settings.
            Shop(tmp_path / name).write("tidegate.yaml", team.read("tidegate.yaml"))
            workers.append(worker(tmp_path / name, tmp_path, name))
            endings.callback(workers[-1].kill)
        on_a_laptop, laptop_said = play(tmp_path / "laptop"), capsys.readouterr().out
        wait_for_workers(workers)
        land = story._land
        monkeypatch.setattr(story, "_land", lambda *days: (land(*days), bucket.take(team.root, "landing")))
        in_a_team, team_said = play(team.root), capsys.readouterr().out
    print(team_said)

    assert in_a_team == on_a_laptop
    assert on_a_laptop["revenue"][0] != on_a_laptop["revenue"][1]
    assert amounts(team_said) == amounts(laptop_said) != []
    finance = bucket.get("finance.csv").decode(), Shop(tmp_path / "laptop").read(stage.FINANCE_COPY)
    assert sorted(csv.reader(finance[0].splitlines())) == sorted(csv.reader(finance[1].splitlines()))
    assert {"east", "west"} <= set(re.findall(r"(\w+) \(\d+\)", " ".join(re.findall(r"Built in .*", team_said))))
    assert not list(team.root.glob(".tidegate/store")) + list(team.root.glob(".tidegate/*.sqlite"))
