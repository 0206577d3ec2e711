"""Keeps each stored file's profile, so that judging reads no old rows.

They lie with what else is derived from the store: losing them costs only time, and they go when their rows go.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from tidegate import digests, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.project.contracts.tables import Column
from tidegate.quality.monitors.history import MOST_LOADS
from tidegate.quality.monitors.profile import Profile
from tidegate.quality.monitors.profiling import Profiled, take_profile
from tidegate.storage.store.files import Store, atomic_write, digest_in

# Raise it when profiles are taken in another way.
_FORMAT = 1
_FOLDER = "profiles"


@lru_cache(maxsize=2 * MOST_LOADS)
def _in_memory(store: Path, name: str) -> list[Profile]:
    """A first load asks for each profile again with every later partition."""
    return []


def profile_of(space: LocalWorkspace, store: Store, profiled: Profiled, rows: str, previous: str | None) -> Profile:
    """`rows` is a stored file, and `previous` that of a whole table's load before it."""
    name = f"{digest_in(rows)}.{digests.of(_FORMAT, profiled.basis, previous)[:16]}.json"
    if not (known := _in_memory(store.root, name)):
        path = store.derived / _FOLDER / name if store.derived else None
        known.append(_read(path) or _write(path, _take(space, store, profiled, rows, previous)))
    return known[0]


def as_stored(space: LocalWorkspace, store: Store, profiled: Profiled, file: str) -> tuple[Profiled, str]:
    """Return a file's rows with the columns that it has itself, which an older contract may have given it."""
    relation = sql.read_parquet([store.path(file)])
    dropped = {column.name for column in profiled.table.columns if column.dropped}
    types = {
        n: t for n, t in space.columns(relation).items() if not n.startswith(sql.RESERVED_PREFIX) and n not in dropped
    }
    columns = tuple(Column(name, type) for name, type in types.items())
    key = profiled.table.key if types.keys() >= set(profiled.table.key) else ()
    return replace(profiled, table=replace(profiled.table, columns=columns, key=key)), relation


def _take(space: LocalWorkspace, store: Store, profiled: Profiled, rows: str, previous: str | None) -> Profile:
    own, relation = as_stored(space, store, profiled, rows)
    before, earlier = as_stored(space, store, profiled, previous) if previous else (None, None)
    return take_profile(space, own, relation, earlier if before == own else None)


def _read(path: Path | None) -> Profile | None:
    with suppress(OSError, ValueError):
        check, _, content = path.read_text(encoding="utf-8").partition("\n") if path else ("", "", "")
        return Profile.from_json(content) if digests.of(content) == check else None
    return None


def _write(path: Path | None, profile: Profile) -> Profile:
    if path:
        with suppress(OSError), atomic_write(path) as staged:
            staged.write_text(f"{digests.of(content := profile.to_json())}\n{content}", encoding="utf-8")
    return profile


def forget(store: Store, files: Collection[str]) -> None:
    gone = set(map(digest_in, files))
    _in_memory.cache_clear()
    for path in (store.derived / _FOLDER).glob("*.json") if store.derived else ():
        if path.name.partition(".")[0] in gone:
            path.unlink(missing_ok=True)
