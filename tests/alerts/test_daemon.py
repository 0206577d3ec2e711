"""The sensors under Dagster's real daemon, beside somebody else's code location."""

import json
import os
import signal
import subprocess
import sys
import time

import dagster as dg
import pytest

from tests.alerts.services import configure
from tests.harness import day
from tidegate import clock
from tidegate.frontends.dagster.factory import build_definitions

pytestmark = pytest.mark.long

PATIENCE = 400
THEIRS = """
import dagster as dg

@dg.asset
def leads(): ...

@dg.asset_check(asset=leads)
def not_empty():
    return dg.AssetCheckResult(passed=False, metadata={"owner": "finance"})

@dg.asset(deps=[leads])
def mailing():
    raise ValueError("no stamps")

@dg.sensor(job=dg.define_asset_job("campaign"), default_status=dg.DefaultSensorStatus.RUNNING)
def once():
    return dg.RunRequest(run_key="once")

definitions = dg.Definitions([leads, mailing], asset_checks=[not_empty], sensors=[once])
"""


def eventually(condition, describe):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, describe()
        time.sleep(1)


def test_the_daemon_tells_escalates_and_beats_and_doctor_sees_it_stop(shop, web, tmp_path, monkeypatch):
    tills = {"notify": web.route("slack"), "manager": web.route("manager"), "escalate_after": "1s"}
    finance = {"notify": web.route("finance")}
    configure(shop, tills, finance, owners={"campaign@*": "finance"}, heartbeat=web.url("monitor"))
    shop.land(4, 1, state="voided")
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    (tmp_path / "theirs.py").write_text(THEIRS)
    locations = [
        {"python_module": {"module_name": "tidegate.defs.location", "location_name": "tidegate"}},
        {"python_file": {"relative_path": "theirs.py", "location_name": "crm"}},
    ]
    (tmp_path / "workspace.yaml").write_text(json.dumps({"load_from": locations}))
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    sensors = {sensor.name for sensor in build_definitions(shop.root).sensors}

    def ticks():
        states = (state for state in instance.all_instigator_state() if state.name in sensors)
        return {state.name: instance.get_ticks(state.instigator_origin_id, state.selector_id) for state in states}

    def all_is_told():
        ticked = {name for name, own in ticks().items() if any(tick.end_timestamp for tick in own)}
        return ticked == sensors and len(web.got["finance"]) >= 2 and web.got["manager"] and web.got["monitor"]

    with dg.DagsterInstance.get() as instance, (tmp_path / "daemon.log").open("w") as log:
        command = [sys.executable, "-c", "from dagster._daemon.cli import main; main()", "run", "-w", "workspace.yaml"]
        environment = os.environ | {"TIDEGATE_PROJECT": str(shop.root)}
        daemon = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log)
        try:
            eventually(lambda: daemon.poll() is not None or all_is_told(), lambda: dict(web.got))
            assert daemon.poll() is None, (tmp_path / "daemon.log").read_text()
            assert [tick.error for own in ticks().values() for tick in own if tick.error] == []
            examined = shop.cli("doctor")
            assert examined.status == 0, examined.out
        finally:
            daemon.send_signal(signal.SIGTERM)
            daemon.wait(PATIENCE)

    def subjects(name):
        return sorted(title.split(": ")[1] for title in web.titles(name) if "lert " in title)

    assert subjects("slack") == subjects("manager") == [f"receipts ({day(4)}) is quarantined"]
    assert subjects("finance") == ["campaign@crm failed", "leads failed the check not_empty"]
    monkeypatch.setattr(clock, "machine_seconds", lambda: time.time() + 300)
    assert "daemon is stopped: it was last heard" in shop.cli("doctor").out
