"""A dbt project of one source, with a model that copies each of its tables."""

import json
import zipfile

from tests.operations.adoption.own import Own
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.operations.runs import pipeline_run, requests
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.intake.new_files import take_in
from tidegate.storage.records.state import read_state


class Sourced(Own):
    @classmethod
    def of(cls, root, source, **output):
        own = cls(root)
        own.write("dbt_project.yml", "name: own\nprofile: own\nmodels: {+materialized: table}\n")
        target = {"type": "duckdb", "path": "own.duckdb", **output}
        own.write("profiles.yml", json.dumps({"own": {"target": "dev", "outputs": {"dev": target}}}))
        own.write("models/sources.yml", json.dumps({"sources": [{"name": "raw", **source}]}, indent=1))
        for table in source["tables"]:
            own.write(f"models/all_{table['name']}.sql", f"select * from {{{{ source('raw', '{table['name']}') }}}}")
        return own

    def take_in(self):
        """Do the part of a run that needs no dbt."""
        context = self.context()
        return take_in(context, pipeline_run.wanted_keys(context.project, requests.everything(context.project)))

    def accepted(self, feed, columns):
        """Return the rows that models would read."""
        context = self.context()
        with context.ledger.read() as tx:
            files = context.store.paths(ProjectedState(context.project, read_state(tx)).whole(feed))
        with open_workspace() as space:
            return space.rows(f"select {columns} from {stored_rows(context.project.tables[feed], files)} order by all")

    def holding(self, secret):
        """Return the files that have a text in them, archives included."""
        contents = self.files()
        for path in filter(zipfile.is_zipfile, list(contents)):
            with zipfile.ZipFile(path) as archive:
                contents[path] += b"".join(map(archive.read, archive.namelist()))
        return [path.name for path, content in contents.items() if secret.encode() in content]
