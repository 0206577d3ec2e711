"""Feeds that dlt loads. Only completed loads become batches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tidegate import digests, prose, sql
from tidegate.engines.readers.databases.dlt_tables import LOAD, DltDataset, variants, with_loads
from tidegate.engines.readers.databases.extract import extract
from tidegate.project.contracts.tables import DltTable, Load, Table
from tidegate.storage.ledger.types import Batch, BatchState


def _name(load: str) -> str:
    return f"{load}.parquet"


@dataclass(frozen=True)
class DltFeed:
    table: Table
    dlt: DltTable
    dataset: DltDataset
    # Read before any row, so that a load that completes meanwhile counts as unfinished.
    completed: Sequence[str]
    # The newest batch of each name, and all that are accepted or in quarantine.
    latest: dict[str, Batch]
    in_force: Sequence[Batch]
    notes: list[str]

    def new_batches(self) -> Iterator[tuple[str, Path]]:
        """Yield each one's name and file."""
        if not self.completed:
            self.notes.append(f"{self.table.name} was not read: dlt has not completed a load yet.")
        elif self.table.load is Load.SNAPSHOT:
            yield from self._whole_table()
        else:
            yield from self._each_load()

    def _whole_table(self) -> Iterator[tuple[str, Path]]:
        """A replace or a merge removes earlier rows, so leaving out an unfinished load's own would not undo it."""
        rows = self._read(f"select * from {sql.name(self.dlt.dataset, self.dlt.table)}")
        count = self.dataset.space.value(f"select count(*) from {rows}")
        file, last = self._file(rows, set()), max(self.latest.values(), key=lambda batch: batch.id, default=None)
        if not (last and last.sha256 == digests.of_file(file)) and self._is_at_rest(count):
            yield _name(self.completed[-1]), file

    def _each_load(self) -> Iterator[tuple[str, Path]]:
        space, rows = self.dataset.space, self.dataset.space.new_name("loads")
        space.run(f"create temp table {rows} as from {self._read(with_loads(self.dlt))} order by {LOAD}")
        counts = dict(space.rows(f"select {LOAD}, count(*) from {rows} group by 1"))
        loads = {_name(load): load for load in self.completed if load in counts}
        now = {name: counts[load] for name, load in loads.items()}
        held = [batch for batch in self.in_force if batch.state is not BatchState.ACCEPTED or batch.row_count]
        # dlt's `refresh` empties even a table that it appends to.
        shrunk = any(now.get(batch.name, 0) < (batch.row_count or 1) for batch in held)
        if shrunk and not self._is_at_rest(sum(counts.values())):
            return
        if left := sum(counts.values()) - sum(now.values()):
            self.notes.append(
                f"Left {prose.count(left, 'row')} of {self.table.name}, whose dlt load has not completed."
            )
        gone, added = {batch.name for batch in held} - loads.keys(), set[str]()
        # A table that has no rows yet has arrived all the same.
        for name in sorted(loads.keys() | gone) or ([] if self.latest else [_name(self.completed[-1])]):
            own = f"{LOAD} = {sql.text(loads[name])}" if name in loads else "false"
            file = self._file(f"(select * exclude ({LOAD}) from {rows} where {own})", added)
            if name not in self.latest or self.latest[name].sha256 != digests.of_file(file):
                yield name, file

    def _is_at_rest(self, count: int) -> bool:
        """Asked after its `count` rows were read, so that a load that began meanwhile shows."""
        name, loaded = self.table.name, self.dataset.loads_in(self.dlt)
        if unfinished := (loaded | self.dataset.loads_in(self.dlt, staged=True)) - set(self.completed):
            self.notes.append(
                f"{name} was not read: dlt's load {max(map(str, unfinished))} is changing it, and has not completed. "
                "If that load has failed, run the pipeline again. If it was dropped, refresh the table."
            )
            return False
        if loaded or (self.dlt.may_be_empty and not count and _name(self.completed[-1]) not in self.latest):
            return True
        remedy = "" if self.dlt.may_be_empty else " If a load can leave it empty, set `mayBeEmpty` in its contract."
        root = (*self.dlt.parents, self.dlt.table)[0]
        self.notes.append(f"{name} was not read: {root} is empty, as it is while dlt replaces its rows.{remedy}")
        return False

    def _read(self, query: str) -> str:
        return sql.read_parquet([extract(self.dataset.space, self.dataset.location, query)])

    def _file(self, rows: str, added: set[str]) -> Path:
        """The same rows give the same bytes, even after a later load has added a column or an empty value.

        `added` gathers the columns that earlier loads have filled. The table still has those, so they stay.
        """
        space = self.dataset.space
        # DuckDB marks a column as optional if the table that the rows are taken from has an empty value anywhere.
        rows = sql.read_parquet([space.write_parquet(f"from {rows}")])
        known = {name.casefold() for column in self.table.columns for name in (column.name, *column.aliases)}
        names = list(space.columns(rows))
        filled = space.row(f"select count(columns(*)) from {rows}")
        used = {name for name, count in zip(names, filled, strict=True) if count}
        added |= used - variants(names, names).keys()
        kept = [name for name in names if name in used | added or name.casefold() in known]
        return space.write_parquet(f"select {sql.names(kept or names)} from {rows} order by all")
