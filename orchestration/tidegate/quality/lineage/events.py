"""Makes OpenLineage events with openlineage-python. It is slow to import, so import it only when there is an event."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from openlineage.client import event_v2
from openlineage.client.generated import base_subset_dataset as subset
from openlineage.client.generated import column_lineage_dataset as column_lineage
from openlineage.client.generated import (
    data_quality_assertions_dataset,
    dataset_version_dataset,
    error_message_run,
    extraction_error_run,
    job_type_job,
    output_statistics_output_dataset,
    parent_run,
    schema_dataset,
    sql_job,
    symlinks_dataset,
)
from openlineage.client.serde import Serde

from tidegate.project.contracts.rules import Severity
from tidegate.quality.lineage.names import Dataset
from tidegate.quality.lineage.steps import ColumnUse, ModelStep, UseKind
from tidegate.storage.ledger.types import Outcome, Result

PARENT_JOB = "run"


@dataclass(frozen=True)
class DatasetUse:
    """What a job read or wrote."""

    dataset: Dataset
    columns: Sequence[tuple[str, str]] = ()
    version: str | None = None
    # Each partition, with the number of its version or batch where it has one.
    partitions: Mapping[str, int | None] = field(default_factory=dict)
    results: Sequence[Result] = ()
    rows: int | None = None
    made_by: ModelStep | None = None
    other_names: Sequence[Dataset] = ()


@dataclass(frozen=True)
class LineageJob:
    """One run of a job. `error` and `sql` must quote no data."""

    kind: str
    subject: str
    started: datetime
    ended: datetime
    inputs: Sequence[DatasetUse] = ()
    outputs: Sequence[DatasetUse] = ()
    error: str | None = None
    sql: str | None = None
    unknown: str | None = None


@cache
def _producer() -> str:
    return f"urn:tidegate:{version('tidegate')}"


def _facet(kind: Any, **values: object) -> Any:
    return kind(producer=_producer(), **values)


def of_parent(namespace: str, run: str, state: str, at: datetime, error: str | None = None) -> dict[str, Any]:
    job = event_v2.Job(namespace, PARENT_JOB, {"jobType": _job_type("run")})
    return _event(state, at, event_v2.Run(_run_id(run), _error(error)), job, [], [])


def of_work(namespace: str, parent: str, work: LineageJob) -> list[dict[str, Any]]:
    """Return the START and the COMPLETE or FAIL. Only the second has the datasets' facets, which can be large."""
    above = {"run": parent_run.Run(_run_id(parent)), "job": parent_run.Job(namespace, PARENT_JOB)}
    facets = {"parent": _facet(parent_run.ParentRunFacet, **above)}
    if work.unknown:
        errors = [extraction_error_run.Error(f"Column lineage is unknown: {work.unknown}.")]
        facets["extractionError"] = _facet(
            extraction_error_run.ExtractionErrorRunFacet, totalTasks=1, failedTasks=1, errors=errors
        )
    query = {"sql": _facet(sql_job.SQLJobFacet, query=work.sql, dialect="duckdb")} if work.sql else {}
    job = event_v2.Job(namespace, f"{work.kind}.{work.subject}", {"jobType": _job_type(work.kind), **query})
    run = str(uuid.uuid4())
    inputs = [event_v2.InputDataset(*data.dataset) for data in work.inputs]
    outputs = [event_v2.OutputDataset(*data.dataset) for data in work.outputs]
    start = _event("START", work.started, event_v2.Run(run, facets), job, inputs, outputs)
    state, ended = "FAIL" if work.error else "COMPLETE", event_v2.Run(run, facets | _error(work.error))
    inputs, outputs = list(map(_input, work.inputs)), list(map(_output, work.outputs))
    return [start, _event(state, work.ended, ended, job, inputs, outputs)]


def _run_id(run: str) -> str:
    """A Dagster run keeps its id, so that dagster-openlineage's events name the same run."""
    try:
        return str(uuid.UUID(run))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, run))


def _event(state: str, at: datetime, run: Any, job: Any, inputs: list[Any], outputs: list[Any]) -> dict[str, Any]:
    event = event_v2.RunEvent(
        eventTime=at.isoformat(),
        producer=_producer(),
        eventType=event_v2.RunState(state),
        run=run,
        job=job,
        inputs=inputs,
        outputs=outputs,
    )
    return Serde.to_dict(event)


def _job_type(kind: str) -> Any:
    return _facet(job_type_job.JobTypeJobFacet, processingType="BATCH", integration="TIDEGATE", jobType=kind.upper())


def _error(message: str | None) -> dict[str, Any]:
    if not message:
        return {}
    facet = _facet(error_message_run.ErrorMessageRunFacet, message=message, programmingLanguage="python")
    return {"errorMessage": facet}


def _input(data: DatasetUse) -> Any:
    facets = {}
    if partitions := _partitions(data):
        facets["subset"] = _facet(subset.InputSubsetInputDatasetFacet, inputCondition=partitions)
    if data.results:
        facets["dataQualityAssertions"] = _assertions(data.results)
    return event_v2.InputDataset(*data.dataset, facets=_described(data), inputFacets=facets)


def _output(data: DatasetUse) -> Any:
    facets = {}
    if partitions := _partitions(data):
        facets["subset"] = _facet(subset.OutputSubsetOutputDatasetFacet, outputCondition=partitions)
    if data.rows is not None:
        statistics = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet
        facets["outputStatistics"] = _facet(statistics, rowCount=data.rows)
    return event_v2.OutputDataset(*data.dataset, facets=_described(data), outputFacets=facets)


def _described(data: DatasetUse) -> dict[str, Any]:
    facets = {}
    if data.columns:
        fields = [schema_dataset.SchemaDatasetFacetFields(name, kind) for name, kind in data.columns]
        facets["schema"] = _facet(schema_dataset.SchemaDatasetFacet, fields=fields)
    if data.version:
        facets["version"] = _facet(dataset_version_dataset.DatasetVersionDatasetFacet, datasetVersion=data.version)
    if others := [symlinks_dataset.Identifier(*name, "TABLE") for name in data.other_names if name != data.dataset]:
        facets["symlinks"] = _facet(symlinks_dataset.SymlinksDatasetFacet, identifiers=others)
    if (step := data.made_by) and step.uses and not step.unknown:
        namespace = data.dataset.namespace
        facets["columnLineage"] = _facet(
            column_lineage.ColumnLineageDatasetFacet,
            fields={name: column_lineage.Fields(_fields(namespace, uses)) for name, uses in step.uses.items()},
            dataset=_fields(namespace, step.row_uses),
        )
    return facets


def _fields(namespace: str, uses: Iterable[ColumnUse]) -> list[Any]:
    ways: dict[tuple[str, str], list[Any]] = {}
    for use in uses:
        way = column_lineage.Transformation("DIRECT" if use.kind in UseKind.direct() else "INDIRECT", use.kind.upper())
        ways.setdefault((use.table, use.column), []).append(way)
    return [column_lineage.InputField(namespace, table, column, found) for (table, column), found in ways.items()]


def _partitions(data: DatasetUse) -> Any:
    listed = [
        subset.Partition({"partition": key}, None if number is None else str(number))
        for key, number in data.partitions.items()
        if key
    ]
    return subset.PartitionSubsetCondition(listed) if listed else None


def _assertions(results: Sequence[Result]) -> Any:
    """One for each rule, which fails if any partition does. Measured values stay out: they can be data."""
    broken = {result.rule for result in results if result.outcome is not Outcome.PASSED}
    assertions = [
        data_quality_assertions_dataset.Assertion(
            assertion=result.group.value,
            success=rule not in broken,
            column=result.column,
            severity="error" if result.severity is Severity.ERROR else "warn",
            name=rule,
        )
        for rule, result in {result.rule: result for result in results}.items()
    ]
    return _facet(data_quality_assertions_dataset.DataQualityAssertionsDatasetFacet, assertions=assertions)
