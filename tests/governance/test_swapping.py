"""A file with the person swapped has to read as the same file would with the token in it."""

import gzip
import json
from io import BytesIO

import openpyxl
import pytest

from tests.governance.support import traces
from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.readers.files import read_file
from tidegate.pipeline.intake.erased import files
from tidegate.pipeline.intake.erased.personal_columns import PersonalColumns
from tidegate.pipeline.intake.erased.replacement import Editor, Person, Swap, replacement_for
from tidegate.pipeline.intake.erased.words import Replacer, is_distinctive
from tidegate.project.contracts.tables import Column, Landing, Table

SECRET, TOKEN, NUMBER = b"s" * 32, "erased-0123456789ab", 1500000000
COLUMNS = Column("id", "INTEGER", aliases=("Customer No",)), Column("email"), Column("name"), Column("spent", "INTEGER")
TABLE = Table("people", COLUMNS, key=("id",), landing=Landing("people", "csv"))
PLACES = PersonalColumns(
    "people", "id", {"id": frozenset({("people", "id")})}, frozenset({("people", "email"), ("people", "name")})
)
EMAIL, NAME = (replacement_for(SECRET, TOKEN, value) for value in ("zoë@example.com", 'Zoë "Z" Day'))
SWAP = Swap([Person(TOKEN, {"id": {"42": str(NUMBER)}}, {"zoë@example.com": EMAIL})], PLACES, SECRET)
# The other person spent 42, and has the same name.
ROWS = [(42, "Zoë@example.com", 'Zoë "Z" Day', 7), (420, "bo@example.com", 'Zoë "Z" Day', 42)]
CSV = 'id,email,name,spent\n42,Zoë@example.com,"Zoë ""Z"" Day",7\n420,bo@example.com,"Zoë ""Z"" Day",42\n'
RECORDS = [dict(zip(TABLE.column_names, row, strict=True)) for row in ROWS]


def workbook():
    book, file = openpyxl.Workbook(), BytesIO()
    for row in (["People"], TABLE.column_names, *ROWS):
        book.active.append(row)
    book.active["B3"].hyperlink = "mailto:zoë@example.com"
    book.save(file)
    return file.getvalue()


def parquet():
    with open_workspace() as space:
        space.db.execute("create table t (id int, email text, name text, spent int, born date, more struct(a text[]))")
        space.db.executemany("insert into t values ($1, $2, $3, $4, date '1990-01-02', {'a': [$2]})", ROWS)
        return space.write_parquet("from t").read_bytes()


FILES = {
    "plain.csv": CSV.encode,
    "spreadsheet.csv": lambda: (
        ("People;;;\n\n" + CSV.replace(",", ";").replace("id", "Customer No")).replace("\n", "\r\n").encode("utf-8-sig")
    ),
    "padded.csv": lambda: CSV.replace("\n42,", '\n" 042",').encode(),
    "wide.csv": lambda: CSV.encode("utf-16"),
    "windows.csv": lambda: CSV.encode("cp1252"),
    "packed.csv.gz": lambda: gzip.compress(CSV.encode()),
    "lines.jsonl": lambda: "".join(json.dumps(record) + "\n" for record in RECORDS).encode(),
    "wrapped.json": lambda: json.dumps({"count": 42, "data": RECORDS}, indent=1, ensure_ascii=False).encode(),
    "book.xlsx": workbook,
    "typed.parquet": parquet,
}


@pytest.mark.parametrize("name", FILES)
def test_only_the_persons_cells_change(tmp_path, name):
    (path := tmp_path / "landed").write_bytes(FILES[name]())
    with open_workspace() as space:

        def rows(file):
            relation = read_file(space, file, TABLE, name=name).relation
            return space.rows(f"select {sql.names(TABLE.column_names)}, {sql.LINE} from {relation} order by 5")

        assert "zoë@example.com" in files.text_of(space, path, Editor(SWAP, TABLE)).lower()
        swapped, before = files.rewrite(space, path, Editor(SWAP, TABLE)), rows(path)
        assert rows(swapped) == [(NUMBER, EMAIL, NAME, 7, before[0][4]), before[1]]
        assert traces(["zoë@", "zo\\u00eb@"], swapped) == []
        assert files.rewrite(space, swapped, Editor(SWAP, TABLE)) is None


def test_a_broken_file_is_erased_from_and_stays_broken(tmp_path):
    (path := tmp_path / "landed").write_bytes(gzip.compress(f'{CSV}1,"never closed, zoë@example.com'.encode())[:-4])
    editor = Editor(SWAP, TABLE)
    with open_workspace() as space:
        swapped = files.rewrite(space, path, editor)
        assert "zoë@" not in files.text_of(space, swapped, editor).lower()
        with pytest.raises(EOFError):
            gzip.decompress(swapped.read_bytes())
    assert not editor.searched


def test_rows_stay_on_their_lines():
    cells = Editor(SWAP, TABLE).row(TABLE.column_names, ["42", "", "1 High St\nEly", "7"])
    assert cells.keys() == {0, 2}
    assert cells[2].count("\n") == 1


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("C00042, (C00042) and C00042-1", "K, (K) and K-1"),
        ("C000421 XC00042 c00042", "C000421 XC00042 c00042"),
        (r'"line\nC00042"', r'"line\nK"'),
        ("To ANN@example.com.", "To E."),
        ("?to=ann%40example.com&x", "?to=E&x"),
        ("jo.ann@example.com ann@example.com.au", "jo.ann@example.com ann@example.com.au"),
        ("where name = 'Pat O''Neil'", "where name = 'N'"),
        ("ring +44 20 7946 0000", "ring P"),
    ],
)
def test_only_whole_values_are_swapped_in_text(text, swapped):
    assert (
        Replacer({"C00042": "K", "ann@example.com": "E", "Pat O'Neil": "N", "+44 20 7946 0000": "P"})(text) == swapped
    )


def test_what_could_be_a_number_a_date_or_a_word_is_not_looked_for_in_text():
    assert not any(map(is_distinctive, ["42", "123456789012", "2026-05-01", "1234567.89", "Ann", "active", "A1"]))
    assert all(map(is_distinctive, ["C00042", "a@b.co", "Ann Lee-Orr", "123-45-6789"]))
