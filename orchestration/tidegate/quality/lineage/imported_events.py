"""What the index needs from another producer's event. Pure."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from typing import Any

from tidegate.quality.lineage.names import Dataset

_TYPES = ("START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER")
_REPLACING = ("CREATE", "OVERWRITE", "TRUNCATE", "DROP")
# What a database's text column or index would refuse.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LONGEST_NAME = 1000


class BadEvent(Exception):
    """The message goes on from "the event"."""


class RunState(StrEnum):
    """A run's state is the last of these that any of its events gives, in whatever order they came."""

    # A job's own word on what it reads and writes, with no run.
    DECLARED = "declared"
    RUNNING = "running"
    COMPLETE = "complete"
    ABORT = "abort"
    FAIL = "fail"


class EdgeRole(StrEnum):
    READS = "reads"
    WRITES = "writes"
    REPLACES = "replaces"


@dataclass(frozen=True)
class Edge:
    dataset: Dataset
    role: EdgeRole
    version: str = ""
    # JSON text. By column, the namespace, name and column of each input; under "", those that bear on every row.
    columns: str | None = None


@dataclass(frozen=True)
class ImportedEvent:
    at: datetime
    # The run's id, and its job's namespace and name: dagster-openlineage gives one id to many jobs.
    run: tuple[str, str, str] | None
    state: RunState
    owner: str
    edges: tuple[Edge, ...]
    symlinks: tuple[tuple[Dataset, Dataset], ...]


def parse_event(event: Any, zone: tzinfo | None = None) -> ImportedEvent:
    """The envelope must be right. A facet that is not is passed over, and what it would have told is unknown."""
    if not isinstance(event, dict):
        raise BadEvent("is not a JSON object")
    at = _moment(event.get("eventTime"), zone)
    if "dataset" in event and "job" not in event:
        _named(event["dataset"], "dataset")
        return ImportedEvent(at, None, RunState.DECLARED, "", (), _symlinks([event["dataset"]]))
    job = _named(event.get("job"), "job")
    inputs, outputs = _datasets(event, "inputs"), _datasets(event, "outputs")
    edges = [Edge(_named(each, "inputs"), EdgeRole.READS) for each in inputs]
    for output in outputs:
        replaces = _dig(output, "facets", "lifecycleStateChange", "lifecycleStateChange") in _REPLACING
        # A facet that names a subset says that only this part was replaced.
        role = EdgeRole.REPLACES if replaces and not _dig(output, "outputFacets", "subset") else EdgeRole.WRITES
        version, columns = _text(_dig(output, "facets", "version", "datasetVersion")), _columns(output)
        edges.append(Edge(_named(output, "outputs"), role, version, json.dumps(columns) if columns else None))
        # dagster-openlineage's sensor names an asset's inputs nowhere else.
        edges += [Edge(Dataset(*use[:2]), EdgeRole.READS) for uses in columns.values() for use in uses]
    owners = [_text(_dig(owner, "name")) for owner in _list(_dig(event, "job", "facets", "ownership", "owners"))]
    run, state = _run(event)
    links = _symlinks([*inputs, *outputs])
    return ImportedEvent(at, (run, *job), state, ", ".join(filter(None, owners)), tuple(dict.fromkeys(edges)), links)


def _run(event: dict[str, Any]) -> tuple[str, RunState]:
    if "run" not in event and "eventType" not in event:
        return "", RunState.DECLARED
    if not (run := _text(_dig(event, "run", "runId"))):
        raise BadEvent("has no run.runId")
    kind = event.get("eventType") or "OTHER"
    if kind not in _TYPES:
        raise BadEvent(f"has an eventType that is none of {', '.join(_TYPES)}")
    return run.lower(), RunState[kind] if kind in RunState.__members__ else RunState.RUNNING


def _moment(written: Any, zone: tzinfo | None) -> datetime:
    if written is None:
        raise BadEvent("has no eventTime")
    try:
        moment = datetime.fromisoformat(written.upper())
        if not moment.tzinfo and not zone:
            raise BadEvent("has an eventTime without an offset (`lineage import` takes one from --timezone)")
        return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (AttributeError, ValueError, OverflowError):
        raise BadEvent("has an eventTime that is not like 2026-03-01T06:00:00Z") from None


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) and len(value) <= _LONGEST_NAME and not _UNSTORABLE.search(value) else ""


def _name(value: Any) -> Dataset | None:
    namespace, name = _text(_dig(value, "namespace")), _text(_dig(value, "name"))
    return Dataset(namespace, name) if namespace and name else None


def _named(value: Any, where: str) -> Dataset:
    if name := _name(value):
        return name
    raise BadEvent(f"needs a namespace and a name in `{where}`, each a text of 1 to {_LONGEST_NAME:,} characters")


def _datasets(event: dict[str, Any], side: str) -> list[Any]:
    if not isinstance(event.get(side), list | None):
        raise BadEvent(f"has `{side}` that are not a list")
    return _list(event.get(side))


def _symlinks(datasets: list[Any]) -> tuple[tuple[Dataset, Dataset], ...]:
    return tuple(
        (one, other)
        for dataset in datasets
        for identifier in _list(_dig(dataset, "facets", "symlinks", "identifiers"))
        if (one := _name(dataset)) and (other := _name(identifier))
    )


def _columns(output: Any) -> dict[str, list[tuple[str, str, str]]]:
    facet = _dig(output, "facets", "columnLineage")
    if not isinstance(fields := _dig(facet, "fields"), dict) or not fields:
        return {}
    listed = {name: _list(_dig(field, "inputFields")) for name, field in fields.items()}
    listed[""] = _list(facet.get("dataset"))
    found: dict[str, list[tuple[str, str, str]]] = {}
    for column, uses in listed.items():
        found[column] = []
        for use in uses:
            if not (name := _name(use)) or not (field := _text(use.get("field"))):
                return {}
            found[column].append((*name, field))
    return found
