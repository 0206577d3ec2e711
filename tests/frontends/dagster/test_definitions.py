import dagster as dg
import pytest

from tests.harness import day
from tests.pipeline.delivery.consumers import declare
from tidegate.frontends.dagster.factory import build_definitions

RECEIPTS, TAKINGS = dg.AssetKey(["tills", "receipts"]), dg.AssetKey("takings")


def launch(shop, job, **form):
    config = {"ops": {f"{job}_form": {"config": {"reason": "a drill", **form}}}}
    return build_definitions(shop.root).resolve_job_def(job).execute_in_process(config, raise_on_error=False)


def materialized(result, key):
    events = (event.materialization for event in result.get_asset_materialization_events())
    return {event.partition: event.metadata for event in events if event.asset_key == key}


def failed_checks(result):
    return {(e.asset_key, e.check_name): e for e in result.get_asset_check_evaluations() if not e.passed}


def tick(shop, name):
    definitions = build_definitions(shop.root)
    context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), definitions=definitions)
    return definitions.resolve_sensor_def(name).evaluate_tick(context).run_requests


def test_assets_run_from_feeds_to_copies_with_owners_schemas_and_blocking_checks(shop):
    definitions = build_definitions(shop.root)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    assert {
        key.to_user_string(): sorted(p.path[-1] for p in graph.get(key).parent_keys)
        for key in graph.get_all_asset_keys()
    } == {
        "tills/branches": [],
        "tills/receipts": [],
        "paid_receipts": ["receipts"],
        "takings": ["branches", "paid_receipts"],
        "two_day_takings": ["takings"],
        "copies/ledger_sheet": ["takings"],
        "tidegate/warehouse": ["takings", "two_day_takings"],
        "tidegate/site": ["warehouse"],
    }
    feed = graph.get(RECEIPTS)
    assert (feed.owners, feed.description) == (["team:tills"], "One row for each receipt.")
    assert feed.metadata["dagster/column_schema"].columns[-1].type == "decimal(10,2)"
    assert feed.partitions_def.get_first_partition_key() == day(1)
    assert feed.backfill_policy == dg.BackfillPolicy.single_run()
    assert {key.name for key in feed.check_keys if graph.get(key).blocking} == {
        "schema",
        "keys",
        "values",
        "references",
    }
    assert {each.default_status.value for each in (*definitions.schedules, *definitions.sensors)} == {"RUNNING"}


def test_a_range_run_marks_only_the_partitions_that_passed(shop):
    shop.land(4, 40)
    shop.land(5, 50, state="**lost**")
    tags = {"dagster/asset_partition_range_start": day(3), "dagster/asset_partition_range_end": day(5)}
    result = (
        build_definitions(shop.root).resolve_job_def("guarded_run").execute_in_process(tags=tags, raise_on_error=False)
    )
    assert not result.success
    assert list(materialized(result, RECEIPTS)) == list(materialized(result, TAKINGS)) == [day(3), day(4)]
    assert materialized(result, TAKINGS)[day(4)]["dagster/partition_row_count"].value == 1
    check = failed_checks(result)[RECEIPTS, "values"]
    (row,) = check.metadata["failing rows"].records
    assert (check.severity.value, row.data["line"], row.data["state"]) == ("ERROR", "2", "**lost**")


def test_selecting_one_asset_does_only_that(shop):
    shop.land(4, 40)
    job = build_definitions(shop.root).resolve_job_def("guarded_run")
    assert job.execute_in_process(partition_key=day(4), asset_selection=[TAKINGS]).success
    assert (4 in shop.totals(), 4 in shop.totals("two_day_takings")) == (True, False)
    with pytest.raises(dg.Failure, match="Select takings too"):
        job.execute_in_process(partition_key=day(4), asset_selection=[dg.AssetKey("paid_receipts")])


def test_the_sensor_and_the_schedule_ask_for_what_has_landed_and_lain_still(shop):
    assert tick(shop, "landed_files") == tick(shop, "outbox_messages") == []
    shop.write("published.duckdb.wal", "")
    assert len(tick(shop, "outbox_messages")) == 1
    shop.land(4, 40)
    (request,) = tick(shop, "landed_files")
    assert (request.partition_key, request.run_key) == (day(4), tick(shop, "landed_files")[0].run_key)

    shop.land(5, 50)
    definitions = build_definitions(shop.root)
    context = dg.build_schedule_context(repository_def=definitions.get_repository_def())
    (request,) = definitions.resolve_schedule_def("daily_run").evaluate_tick(context).run_requests
    shop.edit("tidegate.yaml", "settle_seconds: 0", "settle_seconds: 3600")
    assert tick(shop, "landed_files") == []

    shop.edit("tidegate.yaml", "settle_seconds: 3600", "settle_seconds: 0")
    result = definitions.resolve_job_def("guarded_run").execute_in_process(request.run_config, tags=request.tags)
    assert list(materialized(result, TAKINGS)) == [day(4), day(5)]


@pytest.mark.long
def test_on_call_jobs(shop):
    assert launch(shop, "pause_publication", product="takings", actor="finance").success
    assert [hold["actor"] for hold in shop.json("status")["holds"]] == ["finance"]
    shop.land(2, 22)
    assert not launch(shop, "backfill", product="takings", first=day(2), last=day(2)).success
    assert launch(shop, "resume_publication", product="takings").success
    assert list(materialized(launch(shop, "backfill", product="takings", first=day(2), last=day(2)), TAKINGS)) == [
        day(2)
    ]
    assert launch(shop, "quarantine_batch", batch=5).success
    assert shop.labels()[2] == "suspect"
    assert launch(shop, "roll_back", product="takings").success
    assert shop.totals()[2] == 22
    assert launch(shop, "roll_back", product="takings", preview=False).success
    assert (shop.totals()[2], shop.labels()[2]) == (20, "stale")


def test_pausing_survives_a_broken_contract(shop):
    shop.append("contracts/takings.odcs.yaml", "  - [unfinished")
    assert launch(shop, "pause_publication", product="takings").success
    with pytest.raises(dg.Failure, match=r"takings\.odcs\.yaml"):
        tick(shop, "project_is_invalid")


def test_runs_from_the_command_line_are_in_the_instance(shop):
    shop.land(4, 40)
    assert shop.json("run")["release"] == 2
    assert shop.json("backfill", "takings", "--from", day(4), "--to", day(4))["release"] is None
    with dg.DagsterInstance.from_config(str(shop.root / ".tidegate/dagster")) as instance:
        runs = instance.get_runs()
        assert [(run.job_name, run.status.value) for run in runs] == [
            ("backfill", "SUCCESS"),
            ("guarded_run", "SUCCESS"),
        ]
    assert "enabled: false" in shop.read(".tidegate/dagster/dagster.yaml")
    assert shop.json("history")["releases"][-1]["run"] == runs[1].run_id


def test_every_copy_has_a_check_and_verify_is_a_scheduled_job(shop):
    declare(shop, plan={"copy": "plan.csv", "managed": False}, board={"query": "from takings"})
    shop.write("plan.csv", shop.read("exports/takings.csv"))
    shop.land(4, 40)
    definitions = build_definitions(shop.root)
    dg.Definitions.validate_loadable(definitions)

    def outcomes(result):
        checks = [each for each in result.get_asset_check_evaluations() if each.check_name == "matches_published"]
        return {each.asset_key.path[-1]: (each.passed, each.description) for each in checks}

    good, old = (True, "Release 2: matches"), (False, "Release 2: gap, it holds release 1")
    ran = definitions.resolve_job_def("guarded_run").execute_in_process(partition_key=day(4))
    assert outcomes(ran) == {"ledger_sheet": good}
    job = definitions.resolve_schedule_def("daily_verification").job_name
    verified = definitions.resolve_job_def(job).execute_in_process(raise_on_error=False)
    assert (verified.success, outcomes(verified)) == (False, {"ledger_sheet": good, "plan": old, "board": good})
    keys = {dg.AssetCheckKey(dg.AssetKey(["copies", name]), "matches_published") for name in ("plan", "ledger_sheet")}
    alone = definitions.resolve_implicit_global_asset_job_def().get_subset(asset_check_selection=keys)
    assert outcomes(alone.execute_in_process(partition_key=day(4))) == {"ledger_sheet": good, "plan": old}
