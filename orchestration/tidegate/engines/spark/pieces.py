"""Cutting a large landed file into files that the ordinary readers take. Each task cuts out its own."""

import re
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path, PurePath
from typing import BinaryIO

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import limits
from tidegate.engines.readers.decoding import encoding_of
from tidegate.engines.readers.files import read_landed
from tidegate.engines.readers.gzip_files import CHUNK
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.total_rows import without_total_row
from tidegate.project.contracts.tables import Table

PIECE_BYTES = 64 * 2**20
# Each piece of a text file starts with its first lines. They decide the header, the delimiter and a row's width.
HEAD_LINES = 3 * limits.LINES_ABOVE_HEADER
# DuckDB's parser lets it pass and Python's does not, and any other line may decide which of them reads a file.
_SPACE_AFTER_QUOTES = re.compile(rb'" +(?:[^\w ]|\Z)')


class NeedsWhole(Exception):
    """In pieces, the rows might be read otherwise than as a whole."""


@dataclass(frozen=True)
class LandedSource:
    file: Path
    table: Table
    name: str
    partition: str | None
    timezone: str

    @property
    def format(self) -> str:
        stated = self.table.landing.format if self.table.landing else None
        return (stated or PurePath(self.name).suffix.lstrip(".")).lower()

    def pieces(self) -> int:
        """A file that is not what its name says shows when it is cut."""
        is_plain_text = self.format in ("csv", "tsv") and not self.table.dialect.footnotes
        if not (self.format == "parquet" or is_plain_text) or not self.file.is_file():
            return 1
        return ceil(self.file.stat().st_size / PIECE_BYTES)

    def read(self, space: LocalWorkspace) -> TypedRelation:
        return read_landed(
            space, self.file, self.table, name=self.name, partition=self.partition, timezone=self.timezone
        )

    def read_piece(self, pieces: int, space: LocalWorkspace, index: int) -> tuple[TypedRelation, int]:
        """Return its rows, whose lines are as if the pieces before it were empty, and how many lines it adds."""
        if self.format == "parquet":
            file, lines = _cut_row_groups(space, self.file, index, pieces)
            return replace(self, file=file).read(space), lines
        head, file, lines = _cut_lines(space, self.file, index, pieces)
        if encoding_of(file, self.table.dialect.encoding):
            raise NeedsWhole
        # A piece that ends inside quotes is unreadable. So if all can be read, each has begun with a row.
        with_totals = replace(self, table=self._with_total_row("keep"))
        if index == 0 and not space.rows(f"from {replace(with_totals, file=head).read(space).relation} limit 1"):
            raise NeedsWhole
        typed = replace(with_totals, file=file).read(space)
        may_drop_totals = self.table.dialect.total_row != "keep"
        if may_drop_totals and without_total_row(space, typed, self._with_total_row("skip"), self.name) != typed:
            raise NeedsWhole
        own = f"(from {typed.relation} where {sql.LINE} > {HEAD_LINES if index else 0})"
        return replace(typed, relation=own), lines

    def _with_total_row(self, choice: str) -> Table:
        return replace(self.table, dialect=self.table.dialect.model_copy(update={"total_row": choice}))


def _cut_row_groups(space: LocalWorkspace, file: Path, index: int, pieces: int) -> tuple[Path, int]:
    path = sql.path_to_read(file)
    rows = f"read_parquet({path}, hive_partitioning = false)"
    columns, written = space.columns(rows), {name for (name,) in space.rows(f"select name from parquet_schema({path})")}
    # DuckDB renames the second of two like-named columns.
    if not written.issuperset(columns) or "file_row_number" in map(str.lower, columns):
        raise NeedsWhole
    groups = space.rows(f"select distinct row_group_id, row_group_num_rows from parquet_metadata({path}) order by 1")
    start, end = (sum(count for _, count in groups[: len(groups) * n // pieces]) for n in (index, index + 1))
    piece = space.write_parquet(f"from {rows} where file_row_number >= {start} and file_row_number < {end}")
    if space.columns(sql.read_parquet([piece])) != columns:
        raise NeedsWhole
    return piece, end - start


def _cut_lines(space: LocalWorkspace, file: Path, index: int, pieces: int) -> tuple[Path, Path, int]:
    """Return a file of the first lines, one of those and the piece's own, and the number of the latter."""
    head, piece, lines = space.new_file(".head"), space.new_file(".piece"), 0
    with file.open("rb") as source, piece.open("wb") as out:
        first = b"".join(_rest_of_line(source, CHUNK) for _ in range(HEAD_LINES))
        if _line_ends(first) < HEAD_LINES:
            raise NeedsWhole
        head.write_bytes(first)
        out.write(first)
        size = file.stat().st_size - len(first)
        start, end = (_next_line(source, len(first) + size * n // pieces) for n in (index, index + 1))
        source.seek(start)
        while chunk := source.read(min(CHUNK, end - source.tell())):
            chunk += b"" if chunk.endswith(b"\n") else _rest_of_line(source, limits.ROW_BYTES)
            lines += _line_ends(chunk)
            out.write(chunk)
    return head, piece, lines


def _next_line(source: BinaryIO, position: int) -> int:
    """Return where the first line starts that does not start before the position."""
    source.seek(position - 1)
    _rest_of_line(source, limits.ROW_BYTES)
    return source.tell()


def _rest_of_line(source: BinaryIO, most_bytes: int) -> bytes:
    if len(rest := source.readline(most_bytes)) == most_bytes:
        raise NeedsWhole
    return rest


def _line_ends(text: bytes) -> int:
    # To the readers, a carriage return by itself may end a line too.
    has_bare_return = b"\r" in text and text.count(b"\r") != text.count(b"\r\n")
    if has_bare_return or _SPACE_AFTER_QUOTES.search(text):
        raise NeedsWhole
    return text.count(b"\n")
