"""Profiles of stored rows. One task takes that of a single file, and rows in several parts have a task for each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.profiles import profiling
from tidegate.engines.profiles.profile import SKETCH, Profile
from tidegate.engines.profiles.profiling import Profiled, RowHashes
from tidegate.engines.tasks_by_part import TasksByPart
from tidegate.file_parts import files_in
from tidegate.project.contracts.tables import Column

# A load's rows, and for a whole table those of the load before it.
StoredRows = tuple[Path, Path | None]


def profiles(tasks: TasksByPart, profiled: Profiled, loads: Sequence[StoredRows]) -> list[Profile]:
    small = [load for load in loads if not tasks.divides(*load)]
    paired, single = [load for load in small if load[1]], [rows for rows, previous in small if not previous]
    taken = dict(zip(paired, tasks.run(partial(_in_one, profiled), paired), strict=True))
    taken |= {(rows, None): each for rows, each in tasks.run_in_groups(partial(_in_each, profiled), single).items()}
    return [taken.get(load) or _by_part(tasks, profiled, load) for load in loads]


def as_stored(local: LocalWorkspace, profiled: Profiled, stored: Path) -> Profiled:
    """Take the columns that the rows have themselves, which an older contract may have given them."""
    dropped = {column.name for column in profiled.table.columns if column.dropped}
    own = local.columns(local.files(files_in([stored])[:1])).items()
    types = {name: type for name, type in own if not name.startswith(sql.RESERVED_PREFIX) and name not in dropped}
    columns = tuple(Column(name, type) for name, type in types.items())
    key = profiled.table.key if types.keys() >= set(profiled.table.key) else ()
    return replace(profiled, table=replace(profiled.table, columns=columns, key=key))


def _comparable(local: LocalWorkspace, profiled: Profiled, load: StoredRows) -> tuple[Profiled, Path, Path | None]:
    rows, previous = load
    own = as_stored(local, profiled, rows)
    return own, rows, previous if previous and as_stored(local, profiled, previous) == own else None


def _in_each(profiled: Profiled, local: LocalWorkspace, files: Sequence[Path]) -> list[Profile]:
    together = {}
    if local.are_alike(files):
        own = as_stored(local, profiled, files[0])
        together = profiling.of_short_files(local, own, local.numbered_files(own.table, files))
    return [together.get(place) or _in_one(profiled, local, (file, None)) for place, file in enumerate(files)]


def _in_one(profiled: Profiled, local: LocalWorkspace, load: StoredRows) -> Profile:
    own, rows, previous = _comparable(local, profiled, load)
    return profiling.take_profile(local, own, local.files([rows]), local.files([previous]) if previous else None)


def _by_part(tasks: TasksByPart, profiled: Profiled, load: StoredRows) -> Profile:
    session, (own, rows, previous) = tasks.session, _comparable(tasks.local, profiled, load)
    profile = _of_parts(tasks, own, files_in([rows]))
    if not previous:
        return profile
    before = session.files([previous])
    new = session.written(f"select * from {profiling.new_rows(own, session.files([rows]), before)}")
    of_new = _of_parts(tasks, own.undated, new)
    return replace(profile, change=profiling.change(session, own, profile.rows, session.files(new), of_new, before))


def _of_parts(tasks: TasksByPart, profiled: Profiled, parts: Sequence[Path]) -> Profile:
    """Give what one task would, had the parts been one file. Only the sample comes to this process."""
    session = tasks.session
    files, counts = tasks.written(partial(_hashes, profiled), parts)
    distinct = f"(select distinct hashed from {session.files(files)})"
    sketch = [hashed for (hashed,) in session.rows(f"select hashed from {distinct} order by 1 limit {SKETCH}")]
    hashes = RowHashes(sum(counts), session.value(f"select count(*) from {distinct}"), sketch)
    places = list(zip(parts, accumulate(counts, initial=0), strict=False))
    sample, _ = tasks.written(partial(_sample, profiled, hashes.rows), places)
    return profiling.measured(tasks.local, profiled, hashes, tasks.local.files(sample))


def _hashes(profiled: Profiled, local: LocalWorkspace, part: Path) -> tuple[str, int]:
    rows = local.files([part])
    return profiling.counted_hashes(profiled, rows), local.value(f"select count(*) from {rows}")


def _sample(profiled: Profiled, count: int, local: LocalWorkspace, place: tuple[Path, int]) -> tuple[str, None]:
    part, rows_before = place
    return profiling.sample_of(profiled, local.files([part]), count, rows_before), None
