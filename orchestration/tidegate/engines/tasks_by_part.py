"""Work that is divided among an engine's tasks, each of which runs DuckDB on some files."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tidegate import sql
from tidegate.engines.local.workspace import Item, LocalWorkspace, Made
from tidegate.engines.session import SqlSession
from tidegate.file_parts import files_in
from tidegate.storage.store.files import atomic_write

_SMALL_BYTES, _MOST_IN_A_GROUP = 128 << 10, 25


@dataclass(frozen=True)
class TasksByPart:
    session: SqlSession
    local: LocalWorkspace
    # `Workspace.near_the_files`.
    run: Callable[[Callable[[LocalWorkspace, Any], Any], Sequence[Any]], Iterator[Any]]

    def divides(self, *stored: Path | None) -> bool:
        """In this process DuckDB spreads any rows over the cores itself."""
        return self.session is not self.local and any(len(files_in([each])) > 1 for each in stored if each)

    def run_in_groups(
        self, work: Callable[[LocalWorkspace, Sequence[Path]], Sequence[Made]], stored: Sequence[Path]
    ) -> dict[Path, Made]:
        """A query on a small file costs more than its rows, so `work` gets several of those, and a large one alone."""
        small = [each for each in stored if files_in([each]) == [each] and each.stat().st_size <= _SMALL_BYTES]
        groups = [small[start : start + _MOST_IN_A_GROUP] for start in range(0, len(small), _MOST_IN_A_GROUP)]
        groups += [[each] for each in sorted(set(stored) - set(small))]
        done = zip(groups, self.run(work, groups) if groups else (), strict=True)
        return {each: made for files, results in done for each, made in zip(files, results, strict=True)}

    def written(
        self, work: Callable[[LocalWorkspace, Item], tuple[str, Made]], items: Sequence[Item], timezone: str = "UTC"
    ) -> tuple[list[Path], list[Made]]:
        """`work` gives a query and something small. Return a file with each query's rows, and the small things."""
        (folder := self.local.new_file(".table")).mkdir()
        files = [folder / f"part-{place}.parquet" for place in range(len(items))]
        return files, list(self.run(partial(_write, work, timezone), list(zip(items, files, strict=True))))


def _write(
    work: Callable[[LocalWorkspace, Item], tuple[str, Made]],
    timezone: str,
    local: LocalWorkspace,
    task: tuple[Item, Path],
) -> Made:
    item, file = task
    with local.beside() as own, atomic_write(file) as staged:
        own.run(f"set TimeZone = {sql.text(timezone)}")
        query, made = work(own, item)
        own.run(f"copy ({query}) to {sql.text(str(staged))} (format parquet)")
    return made
