"""A full disk, copies that cannot be written, a damaged store, a clock that steps back, and models that hang."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.faults.processes import Command, Fate, until
from tests.faults.reading import views
from tests.harness import at, day, needs, refused, released
from tests.pipeline.delivery.consumers import declare
from tidegate import clock
from tidegate.pipeline.delivery.waiting import wait_for
from tidegate.pipeline.verify.stored import recorded_files
from tidegate.storage.records import outbox

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
# Each ends at once on no rows, as when the project is validated.
ENDLESS_SQL = """
with endless as (select count(*) * 10_000_000_000_000 as steps from {{ ref('takings') }})
select day, sum(total) + (select sum(i % 2) from range((from endless)) t(i)) as total
from {{ ref('takings') }} group by day
"""
ENDLESS_PYTHON = """
import pathlib, time

def model(dbt, session):
    takings = dbt.ref("takings")
    if takings.limit(1).fetchall():
        pathlib.Path({began!r}).touch()
        {hang}
    return takings.aggregate("day, sum(total) as total")
"""
HOLDS_IT_OPEN = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


def as_json(value):
    return json.loads(json.dumps(value))


def test_a_full_disk_or_a_read_only_copy_is_named_and_the_next_run_finishes(stages, tmp_path, sized, tally):
    needs(subprocess.run([*OWN_MOUNTS, "true"], capture_output=True).returncode == 0, "A usable `unshare`")
    stage, free = stages("backfill"), sized([0, 1500], [0, 4, 40, *range(100, 5000, 200)])
    command = [sys.executable, "-m", "tests.faults.cramped", stage.trial().project.root, tmp_path, "read-only", *free]
    ran = subprocess.run(
        [*OWN_MOUNTS, *map(str, command)], capture_output=True, text=True, cwd=Path(__file__).parents[2]
    )
    assert ran.returncode == 0, ran.stderr[-3000:]
    before, after = as_json(stage.before), as_json(stage.after)
    for trial in map(json.loads, ran.stdout.splitlines()):
        said = trial["first"]["said"]
        assert trial["first"]["status"] == 0 or any(word in said for word in ("space", "disk", "Read-only")), trial
        assert "Traceback" not in said and "Tidegate stopped on" not in said, trial
        assert all(state in (before[view], after[view]) for view, state in trial["meanwhile"].items()), trial
        assert trial["second"]["status"] == 0, trial
        assert trial["after"] == {name: after[name] for name in trial["after"]}, trial
        tally("runs stopped by a full or read-only disk", trial["first"]["status"] != 0)
    assert '"status": 2' in ran.stdout


def test_a_locked_copy_stays_queued_and_holds_up_no_other(shop):
    declare(shop, cube={"copy": "exports/cube.duckdb#takings"})
    shop.run()
    shop.land(4, 40)
    with shop.start("exports/cube.duckdb", code=HOLDS_IT_OPEN, stdin=subprocess.PIPE) as holder:
        holder.stdout.readline()
        failed = [each for each in shop.run().deliveries if each.error]
    assert [(each.copy, "read-only" in each.error) for each in failed] == [("cube", True)]
    assert "40.00" in str(views(shop, "takings")["warehouse"])
    assert [(each.copy, each.error) for each in shop.run().deliveries] == [("cube", None)]
    assert shop.cli("verify").status == 0


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


DAMAGE = {"missing": Path.unlink, "flipped": flip_a_byte, "cut": lambda path: path.write_bytes(path.read_bytes()[:9])}


def store_health(shop):
    return next(each for each in shop.json("doctor")["findings"] if each["subject"] == "store")


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_found_and_made_again(shop, damage, sized, tally):
    shop.cli("deliver")
    context, before = shop.context(), views(shop, "takings")
    files = {key: what for key, what in recorded_files(context).items() if not key.startswith("projects")}
    one_of_each_folder = {key.partition("/")[0]: key for key in files}.values()
    assert store_health(shop)["health"] == "fine"
    for key in sized([list(one_of_each_folder)[list(DAMAGE).index(damage)]], files):
        DAMAGE[damage](context.store.path(key))
        assert files[key] in store_health(shop)["message"]
        verified = shop.cli("verify")
        assert (verified.status, "tidegate state repair" in verified.out) == (1, True), verified
        assert shop.json("state", "repair") == {"repaired": [files[key]], "lost": []}
        assert context.store.is_intact(key)
        tally("damaged files found and repaired")
    assert (views(shop, "takings"), shop.cli("verify").status, shop.releases()) == (before, 0, ["publication"])


def test_a_whole_store_is_made_again_from_the_landed_files_or_says_what_is_lost(shop):
    context, landed = shop.context(), shop.read(f"landing/receipts/{day(3)}.csv")
    context.store.remove(list(recorded_files(context)))
    shop.land(3, 31)
    ran = shop.cli("state", "repair", "--json")
    assert (ran.status, len(ran.json["lost"])) == (1, 4)
    assert all(day(3) in each["file"] for each in ran.json["lost"])
    shop.write(f"landing/receipts/{day(3)}.csv", landed)
    assert shop.cli("state", "repair").status == 0
    assert shop.totals("two_day_takings") == {1: 15, 2: 35, 3: 50}


def test_a_run_on_a_damaged_file_publishes_nothing_of_it_and_names_the_repair(shop):
    context = shop.context()
    [key] = [key for key, what in recorded_files(context).items() if f"(takings {day(3)})" in what]
    DAMAGE["cut"](context.store.path(key))
    shop.land(4, 40)
    ran = shop.cli("run")
    assert (ran.status, "tidegate state repair" in ran.out + ran.err) == (2, True), ran
    shop.cli("state", "repair")
    assert shop.cli("run").status == 0
    assert shop.totals("two_day_takings")[4] == 70


def test_a_clock_that_steps_back_changes_no_order_and_delays_no_alert(stages, web):
    trial = stages("run").trial()
    shop = trial.project
    with at("20 06:00"):
        shop.land(2, 99)
        web.errors[next(name for name, got in web.got.items() if got is trial.received)].append((503, {}))
        shop.run()
    assert trial.received == []
    with at("09 06:00"):
        shop.land(2, 21)
        Command(shop, "run", fate=Fate(later=-3600)).ends_with(1)
        assert trial.views() == {view: stages("run").after[view] for view in trial.views()}
        assert any("quarantined" in each["title"] for each in trial.received)
        assert shop.json("rollback", "takings", "--reason", "x")["to_release"] == 2
        assert shop.totals()[2] == 99
        assert [shop.cli(*command).status for command in (["verify"], ["audit", "verify"], ["status"])] == [0, 0, 0]


def test_a_wait_ends_although_the_clock_steps_back(shop, monkeypatch):
    context = shop.context()
    with context.ledger.write() as tx:
        outbox.queue(tx, outbox.OutboxTopic.DELIVER, "takings")
    moments = iter(range(1000, 0, -1))
    monkeypatch.setattr(clock, "machine_seconds", lambda: next(moments))
    assert [target.name for target in wait_for(context, {"takings"}, 0.1)] == ["the warehouse", "ledger_sheet"]


def make_it_hang(shop, how):
    (shop.root / "dbt_project/models/two_day_takings.sql").unlink()
    if how in ("table", "view"):
        shop.write("dbt_project/models/two_day_takings.sql", f"{{{{ config(materialized={how!r}) }}}}{ENDLESS_SQL}")
    else:
        code = ENDLESS_PYTHON.format(began=str(shop.root / "began"), hang=how)
        shop.write("dbt_project/models/two_day_takings.py", code)
    shop.land(4, 40)


@pytest.mark.parametrize("how", ["table", "view", "while True: time.sleep(0.01)"])
def test_a_model_that_hangs_is_stopped_and_blocks_only_its_own_product(shop, how):
    make_it_hang(shop, how)
    shop.append("tidegate.yaml", "dbt_timeout_seconds: 3\n")
    report = shop.run()
    assert (refused(report), released(report)) == ({("two_day_takings", 4): ["dbt.two_day_takings"]}, {("takings", 4)})
    assert "dbt_timeout_seconds" in shop.cli("status", "two_day_takings", day(4)).out


def test_a_model_that_cannot_be_interrupted_ends_the_run_and_keeps_nobody_from_holding(shop):
    make_it_hang(shop, "time.sleep(3600)")
    shop.append("tidegate.yaml", "dbt_timeout_seconds: 3\n")
    run = Command(shop, "run")
    until((shop.root / "began").exists)
    assert shop.cli("hold", "takings", "--reason", "it hangs").status == 0
    assert "two_day_takings cannot be interrupted" in run.ends_with(2).output
    assert shop.releases() == ["publication"]


def test_ctrl_c_ends_a_model_that_hangs(shop):
    make_it_hang(shop, "session.execute('select sum(i % 2) from range(10_000_000_000_000) t(i)')")
    run = Command(shop, "run")
    until((shop.root / "began").exists)
    time.sleep(0.2)
    run.send(signal.SIGINT)
    assert "Nothing is half published" in run.ends_with(130).output


def test_ctrl_c_in_a_query_is_no_failed_rule(shop):
    endless = "select sum(i % 2) from range((select count(*) * 10_000_000_000_000 from {object})) t(i)"
    shop.edit("contracts/takings.odcs.yaml", "select count(*) from {object} where total < 0", endless)
    shop.land(4, 40)
    run = Command(shop, "run")
    until(lambda: run.boundaries.count("commit") > 2)
    run.wait(5)
    run.send(signal.SIGINT)
    assert "Nothing is half published" in run.ends_with(130).output


def test_ctrl_c_at_a_boundary_says_so_and_the_next_run_finishes(stages, sized, tally):
    stage = stages("run")
    for boundary in sized([stage.boundaries.index("rename published.duckdb")], range(0, len(stage.boundaries), 2)):
        trial = stage.trial()
        stopped = Command(trial.project, "run", fate=Fate(boundary, signal.SIGINT)).ends_with(130, 1)
        # One that comes when the work is done changes nothing.
        assert "Nothing is half published" in stopped.output or trial.outcome() == stage.after
        stage.assert_whole({view: [state] for view, state in trial.views().items()})
        Command(trial.project, "run", fate=Fate(later=121)).ends_with(1)
        assert trial.outcome() == stage.after, boundary
        tally("runs stopped by Ctrl-C")
