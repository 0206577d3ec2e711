"""Rules out the stored files that cannot hold any of some keys, so that a key check need not read all of history.

It knows each file's lowest and highest value, and for keys in no order, their hashes. Both only ever rule a file out
for certain: the rule then runs on the other files' own rows. It is a cache, and losing it costs only time.
"""

import json
import shutil
import uuid
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tidegate import digests, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.storage.store.files import Store, atomic_write, flush

# Up to this many files are simply read.
_FEW = 8
# So many files share one file of hashes.
_PER_SEGMENT = 16
# At most one in so many of the files that a run adds is left unsaved.
_SAVES = 32
# Values are looked at in these types, which Python can put in the same order as DuckDB. A time counts as its day.
_KINDS = {
    "VARCHAR": "VARCHAR",
    **dict.fromkeys(("SMALLINT", "INTEGER", "BIGINT"), "BIGINT"),
    **dict.fromkeys(("DATE", "TIMESTAMP"), "DATE"),
}

# For each column of a key: its kind, and its lowest and highest value. None if the type has no kind.
Bounds = list[tuple[str, Any, Any] | None]


@dataclass
class _Known:
    """What is known of the files for one list of columns."""

    path: Path
    bounds: dict[str, Bounds] = field(default_factory=dict)
    # By the name of a file of hashes, the stored files in it.
    segments: dict[str, list[str]] = field(default_factory=dict)
    # How many files this process has added, and how many of them since it last saved.
    added: int = 0
    unsaved: int = 0

    @staticmethod
    def read(path: Path) -> "_Known":
        try:
            check, kept = path.read_text().split("\n", 1)
        except (OSError, ValueError):
            return _Known(path)
        return _Known(path, *json.loads(kept)) if digests.of(kept) == check else _Known(path)

    def save(self) -> None:
        self.unsaved = 0
        kept = json.dumps([self.bounds, self.segments])
        with suppress(OSError), atomic_write(self.path) as staged:
            staged.write_text(f"{digests.of(kept)}\n{kept}")

    def save_now_and_then(self, added: int) -> None:
        """A first load would write it whole for each file. What is left unsaved, the next run works out again."""
        self.unsaved, self.added = self.unsaved + added, self.added + added
        if self.unsaved * _SAVES >= self.added:
            self.save()

    def drop(self, segment: str) -> None:
        del self.segments[segment]
        self.path.with_name(segment).unlink(missing_ok=True)


@dataclass
class KeyIndex:
    space: LocalWorkspace
    store: Store
    _known: dict[Path, _Known] = field(default_factory=dict)

    def narrowed(self, files: Sequence[str], columns: Sequence[str], rows: str, own: Sequence[str]) -> list[str]:
        """Return the `files` in which `columns` may equal the `own` columns of one of `rows`. NULL equals nothing."""
        if len(files) <= _FEW or not columns or not self.store.derived:
            return list(files)
        # DuckDB's hashes can change with its version.
        path = self.store.derived / f"{digests.of(columns, syntax.VERSION)[:32]}.keys"
        known = self._known.get(path) or self._known.setdefault(path, _Known.read(path))
        if new := [file for file in files if file not in known.bounds]:
            known.bounds |= {file: self._of_file(file, columns) for file in new}
            known.save_now_and_then(len(new))
        sought = self._bounds(rows, own)
        near = [file for file in files if not any(map(_apart, sought, known.bounds[file]))]
        kinds = [each and each[0] for each in sought]
        alike = [file for file in near if all(kinds) and [each and each[0] for each in known.bounds[file]] == kinds]
        if len(alike) < _PER_SEGMENT:
            return near
        self._add_segments(known, alike, _hash(columns, kinds))
        clear = self._without(known, set(alike), f"select {_hash(own, kinds)} from {rows}")
        return [file for file in near if file not in clear]

    def _of_file(self, file: str, columns: Sequence[str]) -> Bounds:
        return self._bounds(sql.read_parquet([self.store.path(file)]), columns)

    def _bounds(self, rows: str, columns: Sequence[str]) -> Bounds:
        types = self.space.columns(rows)
        kinds = {name: _KINDS[types[name]] for name in columns if types.get(name) in _KINDS}
        ends = ", ".join(f"[{_end('min', name, kind)}, {_end('max', name, kind)}]" for name, kind in kinds.items())
        found = dict(zip(kinds, self.space.row(f"select {ends} from {rows}"), strict=True)) if kinds else {}
        return [(kinds[name], *found[name]) if name in kinds else None for name in columns]

    def _add_segments(self, known: _Known, files: Sequence[str], hashed: str) -> None:
        covered = {file for held in known.segments.values() for file in held}
        rest = [file for file in dict.fromkeys(files) if file not in covered]
        for start in range(0, len(rest) - _PER_SEGMENT + 1, _PER_SEGMENT):
            held, path = rest[start : start + _PER_SEGMENT], known.path.with_name(f"{uuid.uuid4().hex}.parquet")
            paths = self.store.paths(held)
            rows = f"select {hashed} as hash, {sql.file_place(paths)} as place from {sql.read_parquet(paths)}"
            try:
                self.space.run(f"copy ({rows}) to {sql.text(str(path))} (compression uncompressed)")
                flush(path)
            except (EngineError, OSError):
                path.unlink(missing_ok=True)
                return
            known.segments[path.name] = held
            known.save()

    def _without(self, known: _Known, files: set[str], hashes: str) -> set[str]:
        """Return those of the files that are known to have none of the hashes."""
        segments = [name for name, held in known.segments.items() if not files.isdisjoint(held)]
        if not segments:
            return set()
        stored = sql.read_parquet(known.path.with_name(name) for name in segments)
        try:
            hits = self.space.rows(f"select distinct file_index, place from {stored} where hash in ({hashes})")
        except EngineError:
            for name in segments:
                known.drop(name)
            known.save()
            return set()
        covered = {file for name in segments for file in known.segments[name]}
        return (covered & files) - {known.segments[segments[segment]][place] for segment, place in hits}


def _end(which: str, column: str, kind: str) -> str:
    end = f"{which}({sql.name(column)})"
    # Within these years, dates are in the order of their texts.
    return f"greatest(least({end}::DATE, date '9999-12-31'), date '0001-01-01')::VARCHAR" if kind == "DATE" else end


def _apart(one: tuple[str, Any, Any] | None, other: tuple[str, Any, Any] | None) -> bool:
    if not one or not other or one[0] != other[0]:
        return False
    return bool(one[1] is None or other[1] is None or one[2] < other[1] or other[2] < one[1])


def _hash(columns: Sequence[str], kinds: Sequence[str | None]) -> str:
    return f"hash({', '.join(f'{sql.name(name)}::{kind}' for name, kind in zip(columns, kinds, strict=True))})"


def forget(store: Store, files: Collection[str]) -> None:
    """Keep nothing of files that leave the store."""
    if not store.derived or not (gone := set(files)):
        return
    kept: set[str] = set()
    for known in map(_Known.read, store.derived.glob("*.keys")):
        known.bounds = {file: bounds for file, bounds in known.bounds.items() if file not in gone}
        known.segments = {name: held for name, held in known.segments.items() if gone.isdisjoint(held)}
        known.save()
        kept.update((known.path.name, *known.segments))
    for path in store.derived.glob("*"):
        if path.name not in kept and not path.is_dir():
            path.unlink(missing_ok=True)


def forget_all(store: Store) -> None:
    """The index holds keys, so an erasure must not pass over what cannot be removed."""
    if store.derived and store.derived.exists():
        shutil.rmtree(store.derived)
