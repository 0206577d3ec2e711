"""Adds imported events to the tables that `impact` walks. The result does not depend on their order."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from tidegate.quality.lineage.imported_events import ImportedEvent, RunState
from tidegate.quality.lineage.names import Dataset
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add_all, rows_among
from tidegate.storage.ledger.schema import lineage

RunKey = tuple[str, str, str]
_runs, _datasets, _edges, _symlinks = lineage.runs, lineage.datasets, lineage.edges, lineage.symlinks
_RANK = {state.value: rank for rank, state in enumerate(RunState)}


def index(tx: Connection, events: Sequence[ImportedEvent]) -> None:
    links = {pair for event in events for pair in event.symlinks}
    named = {edge.dataset for event in events for edge in event.edges} | {name for pair in links for name in pair}
    ids = dataset_ids(tx, named)
    add_all(tx, _datasets, [name._asdict() for name in sorted(named - ids.keys())])
    ids |= dataset_ids(tx, named - ids.keys())
    runs = _merge_runs(tx, events)
    edges = dict.fromkeys(
        (runs[event.run], ids[edge.dataset], edge.role.value, edge.version, edge.columns)
        for event in events
        if event.run
        for edge in event.edges
    )
    fields = ("run_id", "dataset_id", "role", "version", "columns")
    for row in tx.execute(select(*_edges.c[fields]).where(_edges.c.run_id.in_(runs.values()))):
        edges.pop(tuple(row), None)  # type: ignore[arg-type]
    add_all(tx, _edges, [dict(zip(fields, edge, strict=True)) for edge in edges])
    pairs = {(ids[one], ids[other]) for pair in links for one, other in (pair, pair[::-1])}
    known = rows_among(tx, select(_symlinks), _symlinks.c.dataset_id, sorted({one for one, _ in pairs}))
    pairs -= {(row.dataset_id, row.other_id) for row in known}
    add_all(tx, _symlinks, [{"dataset_id": one, "other_id": other} for one, other in pairs])


@cached_query
def dataset_ids(tx: Connection, wanted: set[Dataset]) -> dict[Dataset, int]:
    rows = rows_among(tx, select(_datasets), _datasets.c.name, sorted({dataset.name for dataset in wanted}))
    return {name: row.id for row in rows if (name := Dataset(row.namespace, row.name)) in wanted}


def _known_runs(tx: Connection, keys: set[RunKey]) -> dict[RunKey, dict[str, Any]]:
    rows = tx.execute(select(_runs).where(_runs.c.uuid.in_({key[0] for key in keys})))
    return {key: row._asdict() for row in rows if (key := (row.uuid, row.namespace, row.job)) in keys}


def _merge_runs(tx: Connection, events: Sequence[ImportedEvent]) -> dict[RunKey, int]:
    keys = {event.run for event in events if event.run}
    runs = _known_runs(tx, keys)
    for event in events:
        if event.run:
            first = {"state": event.state.value, "owner": "", "first_at": event.at, "last_at": event.at}
            run = runs.setdefault(event.run, dict(zip(("uuid", "namespace", "job"), event.run, strict=True)) | first)
            run["state"] = max(run["state"], event.state.value, key=_RANK.__getitem__)
            run["owner"] = max(run["owner"], event.owner)
            run["first_at"], run["last_at"] = min(run["first_at"], event.at), max(run["last_at"], event.at)
    merged = ("state", "owner", "first_at", "last_at")
    if changed := [{"run": run["id"]} | {name: run[name] for name in merged} for run in runs.values() if "id" in run]:
        tx.execute(update(_runs).where(_runs.c.id == bindparam("run")), changed)
    add_all(tx, _runs, [run for run in runs.values() if "id" not in run])
    return {key: run["id"] for key, run in _known_runs(tx, keys).items()}
