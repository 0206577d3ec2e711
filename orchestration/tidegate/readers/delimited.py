"""CSV and TSV files."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path

from tidegate import sql
from tidegate.engine.database import Scratch
from tidegate.project.tables import Table
from tidegate.readers.conform import convert
from tidegate.readers.layout import Header, find_layout, is_blank
from tidegate.readers.reading import Reading, UnreadableFile
from tidegate.readers.sources import Field, Source


def read(scratch: Scratch, path: Path, table: Table, name: str, filled: Mapping[str, str], usual: str) -> Reading:
    delimiter, header = find_layout(path, table, name, usual)
    fields = tuple(Field(cell.strip(), f"f{index}") for index, cell in enumerate(header.cells))
    copy = scratch.new_file(".csv")
    with copy.open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows(_rows(path, delimiter, header, name))
    columns = ", ".join(f"'f{index}': 'VARCHAR'" for index in range(len(fields)))
    options = "auto_detect = false, header = false, quote = '\"', escape = '\"'"
    relation = f"read_csv({sql.path_to_read(copy)}, {options}, columns = {{'line': 'BIGINT', {columns}}})"
    return convert(scratch, Source(name, relation, fields, line="line"), table, filled)


def _rows(path: Path, delimiter: str, header: Header, name: str) -> Iterator[list[object]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.reader(file, delimiter=delimiter)
        last = 0
        for cells in reader:
            line, last = last + 1, reader.line_num
            if line <= header.last_line or is_blank(cells):
                continue
            if len(cells) != len(header.cells):
                raise UnreadableFile(f"Line {line} of {name} does not have as many values as the header.")
            yield [line, *cells]
