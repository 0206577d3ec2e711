"""Follows bad data through other people's runs.

A run is affected if it overlaps a time at which one of its inputs was bad. What it wrote is then bad from its start
until a run replaces the whole of it: an event does not say which rows an append or a merge has put right.
"""

import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, or_, select

from tidegate.quality.lineage.impact.aliases import Aliases
from tidegate.quality.lineage.impact.own_runs import shown
from tidegate.quality.lineage.impact.results import Basis, Reader, Span, merged
from tidegate.quality.lineage.imported_events import EdgeRole, RunState
from tidegate.quality.lineage.names import Dataset
from tidegate.quality.lineage.steps import Columns, either
from tidegate.storage.ledger.rows import rows_among
from tidegate.storage.ledger.schema import lineage

_runs, _edges, _datasets = lineage.runs, lineage.edges, lineage.datasets


class BadDataset(NamedTuple):
    dataset: Dataset
    columns: Columns
    basis: Basis


class Visit(NamedTuple):
    """A run's meeting with bad data."""

    run: Any
    basis: Basis
    span: Span


@dataclass
class _Found:
    owner: str = ""
    reads: set[str] = field(default_factory=set)
    spans: list[Span] = field(default_factory=list)
    runs: set[str] = field(default_factory=set)
    columns: Columns = frozenset()


@dataclass
class ImportedRunsWalk:
    tx: Connection
    aliases: Aliases
    # What affected runs wrote.
    written: dict[BadDataset, list[Span]] = field(default_factory=dict)
    unknown: set[str] = field(default_factory=set)
    _found: dict[tuple[str, str, Basis], _Found] = field(default_factory=dict)
    _seen: set[tuple[int, BadDataset, Basis, str]] = field(default_factory=set)
    _replacements: dict[Dataset, list[Any]] = field(default_factory=dict)

    def follow(self, bad_dataset: BadDataset, spans: Iterable[Span], shown_as: str) -> None:
        waiting = [(bad_dataset, merged(spans), shown_as)]
        while waiting:
            bad_dataset, bad, shown_as = waiting.pop(0)
            visits = {}
            for visit in self._visits(bad_dataset, bad):
                if (seen := (visit.run.id, bad_dataset, visit.basis, shown_as)) not in self._seen:
                    self._seen.add(seen)
                    visits[visit.run.id] = visit
            waiting += [
                (each, merged(more), str(each.dataset)) for each, more in self._write(bad_dataset, visits, shown_as)
            ]

    def writers(self, dataset: Dataset, *conditions: ColumnElement[bool]) -> list[Any]:
        touches = select(_runs).join(_edges).where(_edges.c.dataset_id.in_(self.aliases.ids(dataset)))
        writes = _edges.c.role.in_([EdgeRole.WRITES, EdgeRole.REPLACES])
        return list(self.tx.execute(touches.where(writes, *conditions).distinct()))

    def until_replaced(self, dataset: Dataset, run: Any) -> Span:
        if dataset not in self._replacements:
            done = self.writers(dataset, _edges.c.role == EdgeRole.REPLACES, _runs.c.state == RunState.COMPLETE)
            self._replacements[dataset] = sorted(done, key=lambda other: other.first_at)
        later = self._replacements[dataset]
        position = bisect_right(later, run.last_at, key=lambda other: other.first_at)
        ends = position < len(later) and run.state != RunState.RUNNING
        return Span(run.first_at, later[position].last_at if ends else None)

    def _visits(self, bad_dataset: BadDataset, bad: tuple[Span, ...]) -> Iterator[Visit]:
        if not bad or not (ids := self.aliases.ids(bad_dataset.dataset)):
            return
        in_time = or_(_runs.c.last_at >= bad[0].since, _runs.c.state.in_([RunState.RUNNING, RunState.DECLARED]))
        reading = select(_runs).join(_edges).where(_edges.c.dataset_id.in_(ids), _edges.c.role == EdgeRole.READS)
        starts: list[datetime] = [span.since for span in bad]
        for run in self.tx.execute(reading.where(in_time)).all():
            position = bisect_right(starts, run.last_at)
            if run.state == RunState.DECLARED:
                yield Visit(run, bad_dataset.basis.weaker(Basis.DECLARED), Span(bad[0].since, bad[-1].until))
            elif position and bad[position - 1].holds(max(run.first_at, starts[position - 1])):
                ended = None if run.state == RunState.RUNNING else run.last_at
                yield Visit(run, bad_dataset.basis, Span(run.first_at, ended))
            elif run.state == RunState.RUNNING and position < len(bad):
                # Its end was never heard of. It may have died, or it may be a stream.
                yield Visit(run, Basis.UNKNOWN, Span(starts[position]))

    def _outputs(self, run_ids: list[int]) -> dict[int, dict[Dataset, list[str]]]:
        """Return what each run wrote, with the column lineage that its events gave."""
        listing = select(_edges.c.run_id, _edges.c["columns"], _datasets.c.namespace, _datasets.c.name).join(_datasets)
        found: dict[int, dict[Dataset, list[str]]] = {}
        for row in rows_among(self.tx, listing.where(_edges.c.role != EdgeRole.READS), _edges.c.run_id, run_ids):
            told = found.setdefault(row.run_id, {}).setdefault(Dataset(row.namespace, row.name), [])
            told.extend([row.columns] if row.columns else [])
        return found

    def _write(
        self, bad_dataset: BadDataset, visits: dict[int, Visit], shown_as: str
    ) -> Iterable[tuple[BadDataset, list[Span]]]:
        outputs, project = self._outputs(list(visits)), self.aliases.context.project
        further: dict[BadDataset, list[Span]] = {}
        for run, basis, span in visits.values():
            job, wrote = str(Dataset(run.namespace, run.job)), outputs.get(run.id, {})
            # dagster-openlineage reports Tidegate's own assets too, which the ledger knows better.
            theirs = {name: told for name, told in wrote.items() if self.aliases.table(name) not in project.products}
            reached = {name: self._reached(bad_dataset, name, told) for name, told in theirs.items()}
            reached = {name: columns for name, columns in reached.items() if columns != frozenset()}
            if wrote and not reached:
                continue
            if not wrote:
                self.unknown.add(f"{job} read bad data and names no output. Ask its owner where the data went.")
            self._note((job, "job", basis), run, shown_as, span, bad_dataset.columns)
            for dataset, columns in reached.items():
                ran = run.state != RunState.DECLARED and basis is not Basis.UNKNOWN
                bad = self.until_replaced(dataset, run) if ran else Span(span.since)
                self._note((str(dataset), "dataset", basis), run, job, bad, columns)
                further.setdefault(BadDataset(dataset, columns, basis), []).append(bad)
        for each, spans in further.items():
            self.written.setdefault(each, []).extend(spans)
        return further.items()

    def _reached(self, bad_dataset: BadDataset, output: Dataset, told: list[str]) -> Columns:
        if bad_dataset.columns is None:
            return None
        same, bad = self.aliases.group(bad_dataset.dataset), {column.casefold() for column in bad_dataset.columns}
        uses = [
            (column, used.casefold())
            for text in told
            for column, inputs in json.loads(text).items()
            for namespace, name, used in inputs
            if Dataset(namespace, name) in same
        ]
        if not uses:
            self.unknown.add(
                f"No column lineage leads from {bad_dataset.dataset} to {output}. All of it counts as affected."
            )
            return None
        reached = frozenset(column for column, used in uses if used in bad)
        return None if "" in reached else reached

    def _note(self, key: tuple[str, str, Basis], run: Any, reads: str, span: Span, columns: Columns) -> None:
        found = self._found.setdefault(key, _Found())
        found.owner, found.columns = max(found.owner, run.owner), either(found.columns, columns)
        found.reads.add(reads)
        found.runs.add(run.uuid or f"declared {span.since.isoformat()}")
        found.spans.append(span)

    def readers(self) -> Iterator[Reader]:
        for (name, kind, basis), found in self._found.items():
            spans = merged(found.spans)
            spans = (Span(spans[0].since, spans[-1].until),) if kind == "job" else spans
            reads, runs = tuple(sorted(found.reads)), tuple(sorted(found.runs))
            yield Reader(name, kind, basis, found.owner or None, reads, spans, (), runs, shown(found.columns))
