"""Rows that Spark has written, divided among tasks."""

import re
from dataclasses import dataclass
from pathlib import Path

from tidegate import sql
from tidegate.engines.spark.session import SparkSqlSession

# So many rows are one task's, and one stored file.
PART_ROWS = 1_000_000


@dataclass(frozen=True)
class Slice:
    files: tuple[Path, ...]
    skipped: int
    count: int

    @property
    def rows(self) -> str:
        """In DuckDB's SQL."""
        return f"(from {sql.read_parquet(self.files)} limit {self.count} offset {self.skipped})"


@dataclass(frozen=True)
class WrittenRows:
    folder: Path
    # Each file with its number of rows, in the rows' order. Even no rows have one.
    counts: dict[Path, int]

    @property
    def whole(self) -> Slice:
        return Slice(tuple(self.counts), 0, sum(self.counts.values()))

    def slices(self) -> list[Slice]:
        """Where they are cut depends on the rows' order alone, and not on how Spark has divided them."""
        total, start = self.whole.count, 0
        if total <= PART_ROWS:
            return [self.whole]
        files: dict[int, list[Path]] = {}
        skipped: dict[int, int] = {}
        for file, count in self.counts.items():
            for index in range(start // PART_ROWS, (start + count - 1) // PART_ROWS + 1) if count else ():
                files.setdefault(index, []).append(file)
                skipped.setdefault(index, index * PART_ROWS - start)
            start += count
        return [Slice(tuple(own), skipped[n], min(PART_ROWS, total - n * PART_ROWS)) for n, own in files.items()]


def write_rows(spark: SparkSqlSession, query: str) -> WrittenRows:
    """Only the files' footers are read here."""
    folder = spark.write(spark.frame(query), PART_ROWS)
    files = sorted(folder.glob("part-*"), key=_place)
    listed = ", ".join(map(sql.path_to_read, files))
    counts = dict(spark.local.rows(f"select file_name, num_rows from parquet_file_metadata([{listed}])"))
    return WrittenRows(folder, {file: counts[str(file)] for file in files})


def _place(file: Path) -> list[int]:
    """Spark names a file by its task, and then by its number among that task's."""
    found = re.match(r"part-(\d+)-.*[-.]c(\d+)\.", file.name)
    assert found
    return list(map(int, found.groups()))
