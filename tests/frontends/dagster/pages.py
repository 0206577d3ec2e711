"""What Dagster's pages would show, asked as its web server asks."""

import asyncio
from dataclasses import dataclass

import dagster as dg
from dagster._core.definitions.asset_health.asset_materialization_health import AssetMaterializationHealthState
from dagster._core.loader import LoadingContextForTest

from tests.harness import day
from tidegate.frontends.dagster.factory import build_definitions

RECEIPTS, TAKINGS = dg.AssetKey(["tills", "receipts"]), dg.AssetKey("takings")
SHEET, WAREHOUSE = dg.AssetKey(["copies", "ledger_sheet"]), dg.AssetKey(["tidegate", "warehouse"])
_COLOURS = {"MATERIALIZED": "green", "FAILED": "red", "IN_PROGRESS": "running"}


@dataclass
class Pages:
    shop: object
    instance: dg.DagsterInstance

    def __post_init__(self):
        self.definitions = build_definitions(self.shop.root)

    def tick(self):
        context = dg.build_sensor_context(self.instance, definitions=self.definitions)
        return self.definitions.resolve_sensor_def("ledger_changes").evaluate_tick(context).skip_message

    def launch(self, job, **form):
        config = {"ops": {f"{job}_form": {"config": form}}}
        job = self.definitions.resolve_job_def(job)
        return job.execute_in_process(config, instance=self.instance, raise_on_error=False)

    def materialize(self, assets, first, last=None, **tags):
        """Do what the button on an asset's page does. Without assets, materialise all."""
        tags |= {"dagster/asset_partition_range_start": day(first)}
        tags |= {"dagster/asset_partition_range_end": day(last or first)}
        job = self.definitions.resolve_job_def("guarded_run")
        return job.execute_in_process(instance=self.instance, asset_selection=assets, tags=tags, raise_on_error=False)

    def days(self, key):
        """Return the colour of each day of the month that is not grey."""
        definition = self.definitions.resolve_asset_graph().get(key).partitions_def
        found = self.instance.get_status_by_partition(key, [day(n) for n in range(1, 10)], definition) or {}
        return {int(partition[-2:]): _COLOURS[status.value] for partition, status in found.items() if status}

    def colour(self, key):
        state = AssetMaterializationHealthState.compute_for_asset(key, None, LoadingContextForTest(self.instance))
        state = asyncio.run(state)
        return "red" if state.failed_subset.value else "green" if state.materialized_subset.value else "grey"

    def facts(self, key, number=None):
        """Return a partition's metadata, in which later observations replace that of its materialisation."""
        chosen = dg.AssetRecordsFilter(key, asset_partitions=[day(number)] if number else None)
        records = [*self.instance.fetch_materializations(chosen, 1).records]
        observed = self.instance.fetch_observations(chosen, 1).records
        records += [each for each in observed if not records or each.storage_id > records[0].storage_id]
        return {name: value.value for each in records for name, value in each.asset_event.metadata.items()}

    def materializations(self, key):
        return self.instance.fetch_materializations(key, 100).records

    def _record(self, key, name):
        return self.instance.get_latest_asset_check_evaluation_record(dg.AssetCheckKey(key, name))

    def check(self, key, name):
        """Return its state in the graph, which shows none for a result from before the last materialisation."""
        record, loader = self._record(key, name), LoadingContextForTest(self.instance)

        async def state():
            if record is None or not await record.targets_latest_materialization(loader):
                return None
            return (await record.resolve_status(loader)).value.lower()

        return asyncio.run(state())

    def evaluation(self, key, name):
        return self._record(key, name).evaluation

    def listed(self, key, name, table):
        return [record.data for record in self.evaluation(key, name).metadata[table].records]
