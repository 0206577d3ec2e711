"""Tidegate inside definitions that already load the dbt project, between the user's own assets."""

import dagster as dg
import pytest
from dagster.components.testing import create_defs_folder_sandbox
from dagster_dbt import DagsterDbtTranslator, build_dbt_asset_selection, dbt_assets

import tidegate
from tests.harness import day

pytestmark = pytest.mark.long

TAKINGS, EXPORT = dg.AssetKey(["finance", "takings"]), dg.AssetKey(["finance", "tills", "receipts"])


class Prefixed(DagsterDbtTranslator):
    def get_asset_key(self, dbt_resource_props):
        return super().get_asset_key(dbt_resource_props).with_prefix("finance")

    def get_group_name(self, dbt_resource_props):
        return "money"


def definitions_of(shop, landing=(), seen=None):
    @dbt_assets(manifest=shop.context().dbt.document(), dagster_dbt_translator=Prefixed())
    def models():
        raise AssertionError("dbt ran unguarded")
        yield

    @dg.asset(key=EXPORT)
    def export():
        number, state = landing.pop(0)
        shop.land(number, number * 10, state=state)

    @dg.asset(deps=[TAKINGS])
    def report():
        seen.append(sum(tidegate.read("takings", project=shop.root)["total"].to_pylist()))

    nightly = dg.define_asset_job("nightly", build_dbt_asset_selection([models]).upstream().downstream())
    return dg.Definitions([models, export, report], jobs=[nightly], executor=dg.multiprocess_executor)


def parents(definitions):
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    return {
        key.to_user_string(): sorted(each.to_user_string() for each in graph.get(key).parent_keys)
        for key in graph.get_all_asset_keys()
    }


def test_their_job_runs_through_the_gate_under_their_keys(shop, tmp_path, monkeypatch):
    shop.edit("tidegate.yaml", "settle_seconds: 0", "settle_seconds: 3600")
    landing, seen = [(4, "paid"), (5, "paid"), (6, "paid"), (7, "lost")], []
    guarded = tidegate.with_tidegate(definitions_of(shop, landing, seen), shop.root)
    graph = parents(guarded)
    assert graph["tidegate/feeds/receipts"] == ["finance/tills/receipts"]
    assert graph["finance/paid_receipts"] == ["tidegate/feeds/receipts"]
    assert guarded.resolve_asset_graph().get(TAKINGS).group_name == "money"

    assert guarded.resolve_job_def("nightly").execute_in_process().success
    assert seen == [105]
    context = dg.build_schedule_context(dg.DagsterInstance.ephemeral(), repository_def=guarded.get_repository_def())
    assert guarded.resolve_schedule_def("daily_run").evaluate_tick(context).run_requests[0].partition_key is None

    job = tidegate.with_tidegate(definitions_of(shop, landing, seen), shop.root, partitioned=True).resolve_job_def(
        "nightly"
    )
    span = {"dagster/asset_partition_range_start": day(4), "dagster/asset_partition_range_end": day(5)}
    events = job.execute_in_process(tags=span).get_asset_materialization_events()
    told = [event.materialization for event in events if event.asset_key == TAKINGS]
    assert sorted((each.partition, each.metadata["release"].value) for each in told) == [(day(4), 2), (day(5), 3)]
    assert seen == [105, 155]
    shop.cli("hold", "takings", "--reason", "looks high")
    assert job.execute_in_process(partition_key=day(6)).success
    assert not job.execute_in_process(partition_key=day(7), raise_on_error=False).success
    assert seen == [105, 155]

    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    shop.cli("resume", "takings", "--reason", "checked")
    shop.cli("run")
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        assert day(6) in instance.get_materialized_partitions(TAKINGS)


def test_their_other_dbt_models_stay_theirs_unless_they_would_go_stale(empty_shop):
    shop = empty_shop
    shop.write("dbt_project/models/towns.sql", "select town from {{ source('tills', 'branches') }}")
    guarded = tidegate.with_tidegate(definitions_of(shop), shop.root)
    assert guarded.resolve_assets_def(["finance", "towns"]).keys == {dg.AssetKey(["finance", "towns"])}
    assert parents(guarded)["finance/towns"] == ["finance/tills/branches"]

    shop.write("dbt_project/models/towns.sql", "select town from {{ ref('takings') }}")
    with pytest.raises(tidegate.TidegateError, match="that finance/towns are built from"):
        tidegate.with_tidegate(definitions_of(shop), shop.root)
    shop.append("tidegate.yaml", "mode: observe\n")
    beside = parents(tidegate.with_tidegate(definitions_of(shop), shop.root))
    assert (beside["report"], beside["finance/paid_receipts"]) == (["finance/takings"], ["finance/tills/receipts"])
    assert beside["tidegate/finance/tills/receipts"] == ["finance/tills/receipts"]


def test_the_component_takes_keys_and_upstream_assets(shop):
    attributes = {"project": str(shop.root), "keys": {"takings": "bi/takings"}, "upstream": {"receipts": ["sftp/pull"]}}
    with create_defs_folder_sandbox() as sandbox:
        written = {"type": "tidegate.TidegateComponent", "attributes": attributes}
        folder = sandbox.scaffold_component(tidegate.TidegateComponent, defs_yaml_contents=written)
        with sandbox.load_component_and_build_defs(defs_path=folder) as (_, definitions):
            graph = parents(definitions)
    assert (graph["tills/receipts"], graph["two_day_takings"]) == (["sftp/pull"], ["bi/takings"])
    with pytest.raises(tidegate.TidegateError, match="Did you mean receipts"):
        tidegate.with_tidegate(dg.Definitions(), shop.root, upstream={"reciepts": ["sftp/pull"]})
