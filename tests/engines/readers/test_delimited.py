import gzip
import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from tests.engines.readers.harness import public_data, table
from tidegate.engines.readers import limits, staging
from tidegate.engines.readers.files import read_file
from tidegate.engines.readers.results import UnreadableFile
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.partitions import Grain

PEOPLE = table(id="BIGINT", full_name="VARCHAR")
ROWS = [(1, "Zoë"), (2, "Bo")]
CLEAN = "id,full_name\n1,Zoë\n2,Bo\n"

UNTIDY = {
    "no last line end": (CLEAN.rstrip(), [2, 3]),
    "bom and crlf": ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3]),
    "mixed line ends": ("id,full_name\r\n1,Zoë\n2,Bo\r\n", [2, 3]),
    "tabs": (CLEAN.replace(",", "\t"), [2, 3]),
    "separator hint": ("sep=:\n" + CLEAN.replace(",", ":"), [3, 4]),
    "windows-1252": (CLEAN.encode("cp1252"), [2, 3]),
    "utf-16": (CLEAN.encode("utf-16"), [2, 3]),
    "gzip": (gzip.compress(CLEAN.encode()), [2, 3]),
    "header spelling and order": (" Full Name ;ID\nZoë;1\nBo;2\n", [2, 3]),
    "title": ('People, by id\n"As of\nMarch"\n\n' + CLEAN, [6, 7]),
    "empty rows": ("id,full_name\n\n1,Zoë\n  \n,\n2,Bo\n\n\n", [3, 6]),
    "rows of delimiters": ("id,full_name\n,\n1,Zoë\n2,Bo\n,\n", [3, 4]),
    "delimiter after every line": (CLEAN.replace("\n", ",\n"), [2, 3]),
    "delimiter after every row": ("id,full_name\n1,Zoë,\n2,Bo,\n", [2, 3]),
    "delimiter after the header": ("id,full_name,\n1,Zoë\n2,Bo\n", [2, 3]),
}


@pytest.mark.parametrize(("content", "lines"), UNTIDY.values(), ids=UNTIDY)
def test_an_untidy_file_gives_the_clean_rows_and_its_own_lines(reader, content, lines):
    result = reader.read(content, PEOPLE)
    assert (result.rows, result.lines, result.absent, result.unexpected) == (ROWS, lines, (), ())


BROKEN = {
    "short row": ("id,full_name\n1,a\n2\n3,c\n", "Line 3 of t.csv has 1 value, and the header on line 1 has 2"),
    "long row": ("id,full_name\n1,a\n2,b,c\n", "Line 3 of t.csv has 3 values"),
    "shifted row that ends empty": ("id,full_name,note\n1,a,\n2,Smith, Ann,\n", "Line 3 of t.csv has 4 values"),
    "shifted first row": ("id,full_name,note\n2,Smith, Ann,\n1,a,\n", "Line 2 of t.csv has 4 values"),
    "ragged in a column left out": ("id,full_name,note\n1,a,x\n2,b\n", "Line 3 of t.csv has 2 values"),
    "cut in a quote": ('id,full_name\n1,a\n2,"b\nc', "line 3 of t.csv is never closed"),
    "stray quote": ('id,full_name\n1,"a"b\n', "closes in the middle of a value"),
    "header that never closes": ('id,"full_name\n1,a\n2,b\n', "never closed"),
    "cut in a character": ("id,full_name\n1,Zoë".encode()[:-1], "not UTF-8 on line 2"),
    "damaged utf-8": (CLEAN.encode() + b"3,\xff\n", "not UTF-8 on line 4"),
    "padded with nul": (CLEAN.encode() + bytes(50), "NUL"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-4], "cut-off or damaged gzip"),
    "duplicate header": ("id,full_name,ID\n1,a,2\n", 'two columns for id: "id" and "ID"'),
    "empty": ("", "t.csv is empty"),
    "only blank lines": ("\n\n", "has no header"),
    "old excel": (b"\xd0\xcf\x11\xe0" + bytes(20), "Save it as .xlsx"),
    "total row": ("full_name,id\na,1\nb,2\nTotal,3\n", "totalRow"),
    "too wide": ("id" + ",x" * limits.COLUMNS + "\n", "the limit is 10,000"),
    "too long": ("id,full_name\n1," + "x" * limits.ROW_BYTES + "\n", "line 2 of t.csv is longer than the limit"),
}


@pytest.mark.parametrize(("content", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_refused_with_its_cause(reader, content, cause):
    assert cause in reader.refusal(content, PEOPLE)


def test_a_file_that_swells_too_much_is_refused(reader, monkeypatch):
    monkeypatch.setattr(limits, "HARMLESS_BYTES", 2**20)
    assert "unpacks to more than" in reader.refusal(gzip.compress(b"id\n" * 2**21), PEOPLE)


def test_a_missing_file_is_refused(reader, tmp_path):
    with pytest.raises(UnreadableFile, match="cannot be opened"):
        read_file(reader.workspace, tmp_path / "gone", PEOPLE, name="gone.csv")


@pytest.mark.parametrize(
    ("content", "lines"),
    [(CLEAN + "\n", [2, 3]), ('Title\r\n\r\nid,full_name\r\n1,"a\r\nb"\r\n2,c\r\n', [4, 6])],
)
def test_a_clean_file_stays_on_duckdb(reader, monkeypatch, content, lines):
    monkeypatch.delattr(staging, "stage")
    assert reader.read(content, PEOPLE).lines == lines


def test_lines_stay_true_when_several_threads_read(reader):
    content = "id,full_name\n" + "".join(f"{line},{'x' * 150}\n" for line in range(2, 250_000))
    path = reader.workspace.new_file(".stored")
    path.write_text(content)
    relation = read_file(reader.workspace, path, PEOPLE, name="t.csv").relation
    assert reader.workspace.value(f"select count(*) from {relation} where id = _tidegate_line") == 249_998


def test_a_row_too_long_for_duckdb_is_still_read(reader):
    assert reader.read(f"id,full_name\n1,{'x' * 3_000_000}\n", PEOPLE).rows == [(1, "x" * 3_000_000)]


def test_a_header_alone_gives_no_rows(reader):
    result = reader.read("id,full_name", PEOPLE)
    assert (result.rows, result.absent) == ([], ())


def test_absent_and_unexpected_columns(reader):
    result = reader.read("id,note,\n1,a,b\n", PEOPLE)
    assert (result.rows, result.absent, result.unexpected) == ([(1, None)], ("full_name",), ("note", "(column 3)"))


def test_a_value_that_looks_like_a_header_drops_no_rows(reader):
    assert len(reader.read("key,kind\n1,a\n2,id\n3,c\n", PEOPLE).rows) == 3


def test_columns_that_differ_only_in_spacing_keep_their_own_values(reader):
    assert reader.read("AB,a_b\n1,2\n", table(a_b="BIGINT", ab="BIGINT")).rows == [(2, 1)]


def test_an_empty_line_in_a_file_of_one_column_is_an_empty_value(reader):
    assert reader.read("id\n1\n\n2\n", table(id="BIGINT")).rows == [(1,), (None,), (2,)]


def test_a_quote_after_a_space_opens_a_value_when_trimming(reader):
    trimming = table({"trim": True}, id="BIGINT", full_name="VARCHAR")
    assert reader.read('id, full_name\n1, "Smith, Ann"\n', trimming).rows == [(1, "Smith, Ann")]


def test_a_stated_delimiter_and_encoding(reader):
    stated = table({"delimiter": "§", "encoding": "cp1251"}, id="BIGINT", full_name="VARCHAR")
    assert reader.read("id§full_name\n1§Юля\n".encode("cp1251"), stated).rows == [(1, "Юля")]


@pytest.mark.parametrize(("setting", "rows"), [("skip", 2), ("keep", 3)])
def test_the_contract_says_what_a_total_row_is(reader, setting, rows):
    content = "shop,amount\na,1\nb,2\nTotal,3\n"
    assert len(reader.read(content, table({"totalRow": setting}, shop="VARCHAR", amount="BIGINT")).rows) == rows


def test_the_file_and_its_folder_are_left_alone(reader, tmp_path):
    path = tmp_path / "id=9" / "[a]*.gz"
    path.parent.mkdir()
    path.write_text(CLEAN, encoding="utf-8")
    assert reader.result(read_file(reader.workspace, path, PEOPLE, name="t.csv"), PEOPLE).rows == ROWS
    assert [file.read_text(encoding="utf-8") for file in path.parent.iterdir()] == [CLEAN]


@pytest.mark.parametrize(
    ("grain", "key", "type", "value"),
    [
        (Grain.MONTH, "2026-03", "DATE", date(2026, 3, 1)),
        (Grain.QUARTER, "2026-Q2", "VARCHAR", "2026-Q2"),
        (Grain.HOUR, "2026-03-01T05", "TIMESTAMP", datetime(2026, 3, 1, 5)),
        (Grain.HOUR, "2026-03-01T05", "TIMESTAMPTZ", datetime(2026, 3, 1, 5, tzinfo=UTC)),
        (Grain.DAY, "2026-03-01", "TIMESTAMPTZ", datetime(2026, 2, 28, 23, tzinfo=UTC)),
    ],
)
def test_a_missing_partition_column_is_filled_from_the_key(reader, grain, key, type, value):
    partitioned = replace(table(at=type, id="BIGINT"), grain=grain, partition_column="at")
    result = reader.read("id\n1\n", partitioned, partition=key, timezone="Europe/Berlin")
    assert (result.rows, result.absent) == ([(value, 1)], ())


def test_csv_spectrum(reader):
    folder = public_data("csv/csv-spectrum")
    paths = sorted(folder.glob("csvs/*.csv"))
    assert paths
    for path in paths:
        expected = json.loads((folder / "json" / f"{path.stem}.json").read_bytes())
        result = reader.read(path.read_bytes(), table({"nullValues": []}, **dict.fromkeys(expected[0], "VARCHAR")))
        assert result.rows == [tuple(row.values()) for row in expected], path.name


@pytest.mark.parametrize(
    ("day", "rows", "confirmed"), [("01-22", 38, 555), ("01-23", 46, 653), ("03-22", 3417, 337_122)]
)
def test_covid_reports(reader, day, rows, confirmed):
    reports = Table(
        "reports",
        (
            Column("last_update", "TIMESTAMP", formats=("%m/%d/%Y %H:%M", "%m/%d/%y %H:%M")),
            Column("confirmed", "BIGINT"),
            Column("country", aliases=("Country/Region", "Country_Region")),
        ),
    )
    result = reader.read((public_data("covid") / "daily" / f"{day}-2020.csv").read_bytes(), reports)
    assert (len(result.rows), sum(row[1] or 0 for row in result.rows)) == (rows, confirmed)
    assert ({row[0].year for row in result.rows}, result.absent) == ({2020}, ())
