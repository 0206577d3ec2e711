"""Brings a Dagster instance level with the view, and writes only what differs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dagster as dg
from filelock import FileLock

from tidegate import digests
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.private_api import AssetState, Colour, SyncStorage, target_of
from tidegate.frontends.dagster.sync.asset_view import asset_view
from tidegate.frontends.dagster.sync.checks import details
from tidegate.frontends.dagster.sync.view import CheckView, DagsterView, Facts, PartitionView, read_view
from tidegate.project.partitions import WHOLE
from tidegate.storage import leases
from tidegate.storage.context import Context

# On each of Tidegate's check results: a fingerprint of what it shows.
FINGERPRINT = "tidegate/fingerprint"
_GONE = PartitionView(False, None, {"label": "none", "reason": "The ledger holds no rows for this partition"})
AssetPartition = tuple[dg.AssetKey, str]


@dataclass(frozen=True)
class OwnRun:
    """The run whose last step this is."""

    id: str = ""
    # What Dagster expects of it. All that it leaves of these is shown as failed, if it fails.
    planned: Collection[AssetPartition] = frozenset()
    checks: Collection[dg.AssetCheckKey] = frozenset()
    # What it wrote or confirmed. Any other materialisation is recorded under no run.
    made: Collection[AssetPartition] = frozenset()
    fails: bool = False
    # Can put outputs in the place of its green materialisations.
    announce: Callable[[Sequence[dg.AssetMaterialization]], Iterable[Any]] = list


class _Written(NamedTuple):
    """Fingerprints of what Dagster was last told of a partition."""

    made: str = ""
    note: str = ""
    sound: bool = True


@dataclass
class _Changes:
    materialized: list[tuple[dg.AssetMaterialization, bool]] = field(default_factory=list)
    observed: list[dg.AssetObservation] = field(default_factory=list)
    red: dict[AssetPartition, str] = field(default_factory=dict)
    # By asset and partition, whether it is red now.
    unplanned: dict[dg.AssetKey, dict[str, bool]] = field(default_factory=dict)
    partitions: int = 0


@dataclass
class Sync:
    context: Context
    catalog: Catalog
    instance: dg.DagsterInstance
    run: OwnRun = field(default_factory=OwnRun)
    # The most partitions to change.
    limit: int | None = None
    # Afterwards: how many partitions and checks it wrote, and the view, unless some of it was left for later.
    written: int = 0
    shown: DagsterView | None = None

    def __post_init__(self) -> None:
        self._storage, self._changes, self._left = SyncStorage(self.instance), _Changes(), False

    def events(self) -> Iterator[Any]:
        """Yield the run's own events, each of which has to be stored before the next is asked for."""
        self.context.home.cache.mkdir(parents=True, exist_ok=True)
        # The view is read inside the lock, so that an older one is never written after a newer.
        with FileLock(self.context.home.cache / "dagster-sync.lock"), leases.reading(self.context):
            view = read_view(self.context)
            wanted = asset_view(self.context.project, self.catalog, view)
            yield from self._assets(wanted.cells)
            yield from self._checks(wanted.checks)
        self.shown = None if self._left else view

    def _entries(self) -> dict[dg.AssetKey, AssetState]:
        return self._storage.assets([spec.key for spec in (*self.catalog.built, *self.catalog.external)])

    def _assets(self, wanted: Mapping[dg.AssetKey, Mapping[str, PartitionView]]) -> Iterator[Any]:
        self._known, recalled = self._entries(), self._storage.recall(wanted)
        definitions = {spec.key: spec.partitions_def for spec in self.catalog.built}
        own = {key for key, _ in (*self.run.planned, *self.run.made)}
        compared: dict[dg.AssetKey, tuple[dict[str, _Written], bool]] = {}
        for key, cells in wanted.items():
            entry, memory = self._known.get(key), recalled.get(key)
            if memory and memory["state"] == _state(entry, cells) and definitions[key] and key not in own:
                continue
            if memory and entry and memory["wiped"] == _wiped(entry):
                written = {partition: _Written(*each) for partition, each in memory["written"].items()}
            else:
                written = self._from_events(key) if entry else {}
            colours = self._storage.colours(key, definitions[key], _last(entry))
            compared[key] = written, self._compare(key, cells, colours, written) and key not in own
        yield from self._write()
        self.written += self._changes.partitions
        if self._changes.partitions:
            self._known = self._entries()
        for key, (written, settled) in compared.items():
            entry, listed = self._known.get(key), {partition: list(each) for partition, each in written.items()}
            memory = {"state": _state(entry, wanted[key]) if settled else "", "wiped": _wiped(entry), "written": listed}
            if memory != recalled.get(key):
                self._storage.remember(key, memory)

    def _from_events(self, key: dg.AssetKey) -> dict[str, _Written]:
        """An instance from before there was any record of what was written need not be told everything again."""
        written: dict[str, _Written] = {}
        cursor = None
        while True:
            events, cursor = self._storage.materializations(key, cursor)
            for event in events:
                facts: dict[str, Any] = {name: value.value for name, value in event.metadata.items()}
                note = {name: facts.pop(name) for name in ("label", "state", "reason") if name in facts}
                note = {"label": "good", **note} if "files" in facts else note
                written.setdefault(event.partition or WHOLE, _Written(_digest(facts), _digest(note)))
            if cursor is None:
                return written

    def _compare(
        self,
        key: dg.AssetKey,
        cells: Mapping[str, PartitionView],
        colours: Mapping[str, Colour],
        written: dict[str, _Written],
    ) -> bool:
        """Note what has to be written, and return whether that is all."""
        settled = True
        busy = Colour.RUNNING in colours.values() and self._storage.is_live(self._storage.last_planner(key))
        for partition in sorted({*cells, *colours}, reverse=True):
            cell, colour, was = cells.get(partition), colours.get(partition), written.get(partition, _Written())
            if cell is None and was.made and key not in self.catalog.models.values():
                cell = _GONE
            partition_id, is_copy = (key, partition), key in self.catalog.targets.values()
            own = partition_id in self.run.planned or partition_id in self.run.made
            # Another run is at it, and syncs when it ends. Only bad news about rows cannot wait for that.
            is_news = cell and not cell.sound and was.note != _digest(cell.note) and not is_copy
            is_full = self.limit is not None and self._changes.partitions >= self.limit
            if is_full or (colour is Colour.RUNNING and busy and not own and not is_news):
                settled, self._left = False, True
            elif cell:
                written[partition] = self._show(partition_id, cell, colour, was)
            else:
                if colour in (Colour.RED, Colour.RUNNING):
                    self._changes.unplanned.setdefault(key, {})[partition] = colour is Colour.RED or not was.sound
                    self._changes.partitions += 1
                if not was.made:
                    written.pop(partition, None)
        return settled

    def _show(
        self, partition_id: AssetPartition, cell: PartitionView, colour: Colour | None, was: _Written
    ) -> _Written:
        (key, partition), changes = partition_id, self._changes
        planned, made = partition_id in self.run.planned, partition_id in self.run.made
        now = _Written(was.made if cell.made is None else _digest(cell.made), _digest(cell.note), cell.sound)
        # Only a materialisation clears a red partition for certain. A whole asset needs none for that.
        recovers = cell.sound and (colour is None or (bool(partition) and (colour is Colour.RED or not was.sound)))
        materializes = cell.made is not None and (now.made != was.made or recovers or (made and cell.sound))
        observes = not materializes and (now.note != was.note)
        if materializes:
            metadata: dict[str, Any] = {**(cell.made or {}), **cell.note}
            event = dg.AssetMaterialization(key, partition=partition or None, metadata=metadata)
            changes.materialized.append((event, cell.sound))
        elif observes:
            # The page shows the latest value under each name, so an earlier reason has to be replaced.
            metadata = {"reason": "No problem is known", **cell.note}
            changes.observed.append(dg.AssetObservation(key, partition=partition or None, metadata=metadata))
        if cell.sound:
            cleared = materializes and (bool(partition) or (planned and made))
            if recolours := colour in (Colour.RED, Colour.RUNNING) and not cleared:
                changes.unplanned.setdefault(key, {})[partition] = False
        elif recolours := materializes or not (self.run.fails if planned else colour is Colour.RED):
            changes.red[partition_id] = str(cell.note.get("reason", ""))
        changes.partitions += materializes or observes or recolours
        return now

    def _write(self) -> Iterator[Any]:
        changes = self._changes
        # Oldest first, so that an asset's latest materialisation is that of its newest partition.
        ordered = sorted(changes.materialized, key=lambda pair: pair[0].partition or "")
        events = [(each, sound, (each.asset_key, each.partition or WHOLE) in self.run.made) for each, sound in ordered]
        # This can fail, so it comes before any event that would still have to be turned red.
        green = list(self.run.announce([event for event, sound, own in events if sound and own]))
        for event, sound, own in events:
            if not own:
                self.instance.report_runless_asset_event(event)
            elif not sound:
                yield event
        yield from green
        for observation in reversed(changes.observed):
            if self.run.id:
                yield observation
            else:
                self.instance.report_runless_asset_event(observation)
        if changes.red:
            self._storage.turn_red(changes.red)
        for key, partitions in changes.unplanned.items():
            self._storage.unplan(key, partitions, were_red=any(partitions.values()))

    def _checks(self, wanted: Mapping[dg.AssetCheckKey, CheckView]) -> Iterator[dg.AssetCheckEvaluation]:
        records, copies = self._storage.checks(self.catalog.check_keys), set(self.catalog.copies.values())
        for key in self.catalog.check_keys:
            check, record, planned = wanted.get(key), records.get(key), key in self.run.checks
            under_way = record and not record.evaluation and not planned and self._storage.is_live(record.run)
            if under_way and (check is None or check.passed or key.asset_key in copies):
                self._left = True
                continue
            if check is None:
                if record and (record.evaluation or record.run):
                    self._storage.skip_check(key)
                    self.written += 1
                continue
            last = _last(self._known.get(key.asset_key))
            fingerprint = digests.of(repr(check), self.context.project.digest, last and last.storage_id)[:12]
            shown = record and record.evaluation and record.evaluation.metadata.get(FINGERPRINT)
            if shown and shown.value == fingerprint and not planned:
                continue
            evaluation = dg.AssetCheckEvaluation(
                key.asset_key,
                key.name,
                check.passed,
                {**details(self.context, check), FINGERPRINT: fingerprint},
                target_of(last),
                dg.AssetCheckSeverity.WARN if check.warns else dg.AssetCheckSeverity.ERROR,
                check.description,
            )
            read_here = key.asset_key not in copies or any(each.run == self.run.id for each in check.read_backs)
            if in_run := bool(self.run.id) and (planned or read_here):
                yield evaluation
            # A planned check's result takes the place of its plan, which may no longer be the latest record.
            if not in_run or (planned and record and record.run != self.run.id):
                self.instance.report_runless_asset_event(evaluation)
            self.written += 1


def sync(context: Context, catalog: Catalog, instance: dg.DagsterInstance, limit: int | None = None) -> Sync:
    """Sync outside any run."""
    done = Sync(context, catalog, instance, limit=limit)
    for event in done.events():
        instance.report_runless_asset_event(event)
    return done


def _digest(facts: Facts) -> str:
    return digests.of(facts)[:12]


def _last(entry: AssetState | None) -> dg.EventLogRecord | None:
    return entry.last_materialization if entry else None


def _wiped(entry: AssetState | None) -> float | None:
    return entry.wiped_at if entry else None


def _state(entry: AssetState | None, cells: Mapping[str, PartitionView]) -> str:
    """While this stays the same, neither side has changed, and an asset's partitions need no comparing."""
    last = _last(entry)
    return digests.of(repr(cells), last and last.storage_id, entry and entry.last_run, _wiped(entry))
