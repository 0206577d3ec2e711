"""This folder's dbt project under dagster-dbt, with no guard. `run` builds it; otherwise it only loads."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DbtCliResource, dbt_assets


@dbt_assets(manifest=Path("dbt_project/target/manifest.json"))
def models(context: dg.AssetExecutionContext, dbt: DbtCliResource) -> Iterator[Any]:
    yield from dbt.cli(["build"], context=context).stream()


dbt = DbtCliResource("dbt_project", dbt_executable=str(Path(sys.executable).with_name("dbt")))
definitions = dg.Definitions([models], jobs=[dg.define_asset_job("build")], resources={"dbt": dbt})
if sys.argv[1:] == ["run"]:
    Path("dagster").mkdir(exist_ok=True)
    Path("dagster/dagster.yaml").write_text("telemetry: {enabled: false}\n")
    with dg.DagsterInstance.from_config(str(Path("dagster").resolve())) as instance:
        definitions.resolve_job_def("build").execute_in_process(instance=instance)
else:
    repository = definitions.get_repository_def()
    repository.load_all_definitions()
    print(sum("dagster_dbt/unique_id" in node.metadata for node in repository.asset_graph.asset_nodes))
