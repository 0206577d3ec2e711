"""Two workers that share only the ledger and the store, and that die or freeze in the middle of a backfill."""

import json
import shutil
import signal
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
import requests
from sqlalchemy import select

from tests.cluster.machines import Process, answers, eventually, wait_for_workers, worker, worker_settings
from tests.harness import Shop, day
from tests.servers import free_port, new_database
from tidegate.pipeline.build.builder import Builder
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.schema.work import assignments, chunks
from tidegate.storage.records import work

pytestmark = pytest.mark.cluster
OLD, NEW = {1: 15, 2: 20, 3: 30}, {1: 30, 2: 40, 3: 60}
LAUNCH = """mutation($run: ExecutionParams!) { launchRun(executionParams: $run) {
    ... on LaunchRunSuccess { run { id } } ... on Error { message } } }"""
RUNS = "{ runsOrError { ... on Runs { results { id jobName status } } } }"


@dataclass
class Team:
    shop: Shop
    ledger: Ledger
    folder: Path
    endings: ExitStack

    def machine(self, name):
        """Give it a state folder of its own, with the parsed project only to save time."""
        shutil.copytree(self.folder / "own/cache/projects", self.folder / name / "cache/projects")
        return {"STATE": str(self.folder / name)}

    def workers(self):
        started = {name: worker(self.shop.root, self.folder, name, **self.machine(name)) for name in ("east", "west")}
        for each in started.values():
            self.endings.callback(each.kill)
        return started

    def freeze(self, find):
        """Stop the process that `find` returns, at a moment when it is in no ledger transaction that writes."""

        def attempt():
            with self.ledger.read() as tx:
                if not find(tx):
                    return None
            with self.ledger.write() as tx:
                if found := find(tx):
                    found.signal(signal.SIGSTOP)
                    time.sleep(0.2)
                    if not tx.exec_driver_sql("select 1 from pg_locks where not granted").all():
                        return found
                    found.signal(signal.SIGCONT)
            return None

        return eventually(attempt, lambda: "\n".join(map(Path.read_text, self.folder.glob("*.log"))), every=0.2)


@pytest.fixture
def team(shop, bucket, moved, postgres_server, redis_server, tmp_path, monkeypatch):
    import redis

    redis.from_url(redis_server).flushall()
    moved(shop, bucket, postgres_server)
    shutil.move(shop.root / ".tidegate", tmp_path / "own")
    monkeypatch.setenv("STATE", str(tmp_path / "own"))
    shop.append("tidegate.yaml", f"state: ${{STATE}}\nwarehouse: {bucket.url('published.duckdb')}\n")
    shop.append("tidegate.yaml", f"copies: {{ledger_sheet: {bucket.url('takings.csv')}}}\n")
    shop.append("tidegate.yaml", worker_settings(redis_server, new_database(postgres_server), lease_seconds=10))
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "2 * sum(amount)")
    with ExitStack() as endings:
        yield Team(shop, shop.context().ledger, tmp_path, endings)


def test_a_killed_worker_s_chunk_is_taken_up_and_the_backfill_is_one_release(team, monkeypatch):
    shop, workers, build, killed = team.shop, team.workers(), Builder.build_all, []
    wait_for_workers(workers.values())

    def at_work(tx):
        names = tx.scalars(select(chunks.c.worker).where(~chunks.c.done, chunks.c.holder != ""))
        return next((workers[name] for name in names if name in workers), None)

    def meanwhile(self):
        if not killed:
            killed.append(team.freeze(at_work))
            killed[0].kill()
        assert (shop.totals(), shop.releases()) == (OLD, ["publication"])
        build(self)

    monkeypatch.setattr(Builder, "build_all", meanwhile)
    report = shop.backfill("takings", day(1), day(3))
    assert (shop.totals(), shop.totals("two_day_takings")) == (NEW, {1: 30, 2: 70, 3: 100})
    assert shop.releases() == ["publication", "restatement"]
    assert [name for name, each in workers.items() if each is not killed[0]] == [
        name for name in workers if name in report.notes[0]
    ]
    assert "Built in 6 chunks" in report.notes[0]
    with team.ledger.read() as tx:
        assert tx.execute(select(assignments)).all() == []


def test_a_frozen_run_is_taken_over_and_cannot_publish_when_it_wakes(team, bucket):
    shop, workers, port = team.shop, team.workers(), free_port()
    ui = Process(shop.root, team.folder / "ui.log", "ui", "--port", port, **team.machine("ui"))
    team.endings.callback(ui.stop)

    def ask(query, **variables):
        answer = requests.post(f"http://127.0.0.1:{port}/graphql", json={"query": query, "variables": variables})
        return answer.json()["data"]

    def statuses():
        return {run["jobName"]: run["status"] for run in ask(RUNS)["runsOrError"]["results"]}

    def leading_with_a_chunk_done(tx):
        if not tx.execute(select(chunks).where(chunks.c.done)).first():
            return None
        return next(each for each in workers.values() if launched["run"]["id"] in each.said)

    eventually(lambda: answers(port), lambda: ui.said, every=1)
    wait_for_workers(workers.values())
    form = {"product": "takings", "first": day(1), "last": day(3), "reason": "fees", "actor": "finance"}
    run = {
        "selector": {"repositoryLocationName": "tidegate", "repositoryName": "__repository__", "jobName": "backfill"},
        "runConfigData": json.dumps({"ops": {"backfill_form": {"config": form}}}),
    }
    launched = ask(LAUNCH, run=run)["launchRun"]
    assert "run" in launched, launched
    frozen = team.freeze(leading_with_a_chunk_done)
    assert shop.totals() == OLD

    eventually(lambda: statuses().get("take_over") in ("SUCCESS", "FAILURE"), lambda: ui.said, every=3)
    assert (statuses()["take_over"], statuses()["backfill"]) == ("SUCCESS", "FAILURE")
    ui.stop()
    last = shop.json("history")["releases"][-1]
    assert (shop.totals(), last["actor"], last["reason"], len(shop.releases())) == (NEW, "finance", "fees", 2)

    # Now its candidates differ from what is published again, and no hold is in their way.
    shop.cli("rollback", "takings", "--reason", "too soon")
    shop.cli("resume", "takings", "--reason", "looked at")
    frozen.signal(signal.SIGCONT)
    frozen.wait_until_it_says("another has its work")
    assert (shop.totals(), shop.releases()[-1], len(shop.releases())) == (OLD, "rollback", 3)
    assert b"15.00" in bucket.get("takings.csv")


def test_a_run_that_lost_its_work_just_before_the_gate_releases_nothing(team, monkeypatch):
    shop, build = team.shop, Builder.build_all
    shop.edit("tidegate.yaml", "chunk: 1", "chunk: 9")

    def and_lose_it(self):
        build(self)
        with shop.context().ledger.write() as tx:
            tx.execute(assignments.update().values(holder="another run"))

    monkeypatch.setattr(Builder, "build_all", and_lose_it)
    with pytest.raises(work.TakenOver):
        shop.backfill("takings", day(1), day(3))
    assert shop.totals() == OLD


def test_without_a_broker_a_run_builds_alone_and_one_bad_chunk_stops_them_all(team, redis_server):
    shop = team.shop
    shop.edit("tidegate.yaml", redis_server, f"redis://127.0.0.1:{free_port()}")
    shop.edit("tidegate.yaml", "chunk: 1", "chunk: 2")
    shop.land(3, -30)
    report = shop.backfill("takings", day(1), day(3))
    assert (report.data_said_no, shop.totals(), shop.releases()) == (True, OLD, ["publication"])
    assert "The broker could not be reached" in report.notes[0]
