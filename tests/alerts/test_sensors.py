"""What only Dagster sees, read from a real instance."""

import dagster as dg
import pytest

from tests.alerts.services import configure, make_tier_1
from tests.harness import day
from tidegate.frontends.dagster.automation import run_events
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.operations.runs import pipeline_run


class Deployment:
    def __init__(self, shop, instance, *others):
        self.shop, self.instance, self.cursor = shop, instance, None
        self.definitions = dg.Definitions.merge(build_definitions(shop.root), *others)

    def launch(self, job, form=None, **options):
        config = {"ops": {f"{job}_form": {"config": form}}} if form else None
        job = self.definitions.resolve_job_def(job)
        return job.execute_in_process(config, instance=self.instance, raise_on_error=False, **options).success

    def alerts(self):
        context = dg.build_sensor_context(self.instance, self.cursor, definitions=self.definitions)
        self.cursor = self.definitions.resolve_sensor_def("failed_runs_and_checks").evaluate_tick(context).cursor
        return [(each["title"], each["owner"], each["level"]) for each in self.shop.json("alert", "list")]


@pytest.fixture
def instance(tmp_path):
    with dg.instance_for_test(temp_dir=str(tmp_path), set_dagster_home=False) as instance:
        yield instance


@pytest.mark.filterwarnings("ignore:.*currently in beta")
def test_other_peoples_checks_and_jobs_reach_their_owners_and_recover(shop, instance):
    broken = True

    @dg.asset(owners=["team:finance"], tags={"tier": "1"})
    def forecast():
        pass

    @dg.asset_check(asset=forecast, blocking=True)
    def plausible():
        return dg.AssetCheckResult(passed=not broken, metadata={"expected": 10, "actual": 99})

    @dg.op
    def upload():
        if broken:
            raise ValueError("the disk is full")

    @dg.job(owners=["team:tills"])
    def export():
        upload()

    jobs = [export, dg.define_asset_job("plan", [forecast])]
    deployment = Deployment(shop, instance, dg.Definitions([forecast], jobs=jobs, asset_checks=[plausible]))
    assert not any([deployment.launch("plan"), deployment.launch("export")])
    expected = [("forecast failed the check plausible", "finance", "page"), ("export failed", "tills", "tell")]
    assert sorted(deployment.alerts(), reverse=True) == sorted(deployment.alerts(), reverse=True) == expected
    shown = shop.cli("alert", "show", 1).out + shop.cli("alert", "show", 2).out
    assert ("Expected: 10. Actual: 99" in shown, "ValueError: the disk is full" in shown) == (True, True)
    assert deployment.launch("acknowledge_alert", {"alert": 1, "actor": "finance"})
    assert deployment.launch("snooze_alert", {"alert": 2, "length": "2h", "reason": "a new disk is coming"})
    assert [each["state"] for each in shop.json("alert", "list")] == ["acknowledged", "snoozed"]
    broken = False
    assert deployment.launch("plan") and deployment.launch("export")
    assert deployment.alerts() == []


def test_checks_without_a_run_are_read_page_by_page_and_give_one_alert(shop, instance, monkeypatch):
    monkeypatch.setattr(run_events, "_PAGE", 2)
    configure(shop, owners={"crm/*": "tills"})
    shop.edit("contracts/receipts.odcs.yaml", "{name: receipt,", "{name: receipt, classification: personal,")
    deployment = Deployment(shop, instance)
    for number, passed in ((1, False), (2, True), (3, False), (4, True)):
        check = (dg.AssetKey(["crm", "leads"]), "fresh", passed)
        instance.report_runless_asset_event(dg.AssetCheckEvaluation(*check, description="R1-1", partition=day(number)))
    deployment.alerts()
    assert deployment.alerts() == [(f"crm/leads ({day(1)}, {day(3)}) failed the check fresh", "tills", "tell")]
    assert "R1-1" not in shop.cli("alert", "show", 1).out


@pytest.mark.long
def test_a_run_that_a_rule_stopped_adds_no_alert_and_one_that_crashed_pages(shop, instance, monkeypatch):
    make_tier_1(shop)
    deployment = Deployment(shop, instance)
    with monkeypatch.context() as patch:
        patch.setattr(pipeline_run, "take_in", lambda *_: 1 / 0)
        assert not deployment.launch("guarded_run", partition_key=day(4))
    assert deployment.alerts() == [("guarded_run failed", "finance", "page")]
    shop.land(4, 1, state="voided")
    assert not deployment.launch("guarded_run", partition_key=day(4))
    assert not deployment.launch("pause_publication", {"product": "mistyped", "reason": "x"})
    instance.report_runless_asset_event(dg.AssetCheckEvaluation(dg.AssetKey("takings"), "has_today", False))
    assert deployment.alerts() == [(f"receipts ({day(4)}) is quarantined", "tills", "page")]
    assert "As a result: takings failed the check has_today" in shop.cli("alert", "show", 2).out


@pytest.mark.long
def test_a_source_that_cannot_be_read_is_a_failed_run(shop, instance):
    landing = "type: local, format: csv, path: landing/branches.csv"
    shop.edit("contracts/branches.odcs.yaml", landing, "type: duckdb, database: gone.duckdb")
    deployment = Deployment(shop, instance)
    assert not deployment.launch("guarded_run", partition_key=day(3))
    assert deployment.alerts() == [("guarded_run failed", "finance", "tell")]


def test_a_project_that_cannot_be_loaded_is_told_until_it_is_mended(shop, instance):
    deployment = Deployment(shop, instance)
    shop.append("contracts/takings.odcs.yaml", "  - [unfinished")
    assert deployment.alerts() == [("loading the project failed", "finance", "tell")]
    shop.edit("contracts/takings.odcs.yaml", "  - [unfinished", "")
    assert deployment.alerts() == []


@pytest.mark.parametrize("step", ["tax_form", "guard"])
def test_another_teams_failing_step_is_told_whatever_its_name(shop, instance, step):
    @dg.op(name=step)
    def fill_in():
        raise dg.Failure("a box is empty")

    @dg.job(name="tax")
    def tax():
        fill_in()

    deployment = Deployment(shop, instance, dg.Definitions(jobs=[tax]))
    assert not deployment.launch("tax")
    assert deployment.launch("label_suspect", {"product": "takings", "first": day(2), "reason": "it looks high"})
    assert [title for title, *_ in deployment.alerts() if "failed" in title] == ["tax failed"]
