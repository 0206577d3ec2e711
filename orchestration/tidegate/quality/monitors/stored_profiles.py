"""Keeps each stored file's profile, so that judging reads no old rows.

They lie with what else is derived from the store: losing them costs only time, and they go when their rows go.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tidegate import digests
from tidegate.engines.local import syntax
from tidegate.engines.profiles.profile import Profile
from tidegate.engines.profiles.profiling import Profiled
from tidegate.engines.workspace import Workspace
from tidegate.quality.monitors.history import MOST_LOADS
from tidegate.storage.store.files import Store, atomic_write, digest_in

# Raise it when profiles are taken in another way. DuckDB's version counts too, since its hashes can change with it.
_FORMAT = 2
_FOLDER = "profiles"


@lru_cache(maxsize=2 * MOST_LOADS)
def _in_memory(store: Path, name: str) -> list[Profile]:
    """A first load asks for each profile again with every later partition."""
    return []


def profiles_of(
    space: Workspace, store: Store, profiled: Profiled, loads: Sequence[tuple[str, str | None]]
) -> list[Profile]:
    """Each load is a stored file, with that of a whole table's load before it. Missing ones are taken together."""
    basis = digests.of(_FORMAT, syntax.VERSION, profiled.basis)
    names = [f"{digest_in(rows)}.{digests.of(basis, previous)[:16]}.json" for rows, previous in loads]
    known = {name: profile for name in names if (profile := _kept(store, name))}
    if due := {name: load for name, load in zip(names, loads, strict=True) if name not in known}:
        files = [(store.path(rows), store.path(previous) if previous else None) for rows, previous in due.values()]
        for name, profile in zip(due, space.profile(profiled, files), strict=True):
            known[name] = _write(_path(store, name), profile)
            _in_memory(store.root, name).append(profile)
    return [known[name] for name in names]


def _kept(store: Store, name: str) -> Profile | None:
    if not (known := _in_memory(store.root, name)) and (profile := _read(_path(store, name))):
        known.append(profile)
    return known[0] if known else None


def _path(store: Store, name: str) -> Path | None:
    return store.derived / _FOLDER / name if store.derived else None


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
