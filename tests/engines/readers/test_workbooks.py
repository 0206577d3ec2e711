import io
import re
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pytest

from tests.engines.readers.harness import table
from tidegate.engines.readers import limits
from tidegate.pipeline.delivery.writers.workbooks import write_workbook

SALES = table(shop="VARCHAR", amount="DECIMAL(9,2)")
HEADER = ["Shop", "Amount"]


def workbook(formats=None, **sheets) -> bytes:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell, format in (formats or {}).items():
            sheet[cell].number_format = format
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_the_table_is_found_below_a_title_on_any_sheet(reader):
    content = workbook(notes=[["Read me"]], data=[["Sales"], [], HEADER, ["a", 0.1 + 0.2], [], ["b", "1.234,5"], ["c"]])
    result = reader.read(content, SALES, "t.xlsx")
    assert result.rows == [("a", Decimal("0.3")), ("b", Decimal("1234.5")), ("c", None)]
    assert result.lines == [4, 6, 7]


@pytest.mark.parametrize(
    ("cell", "format", "type", "value"),
    [
        (date(2026, 3, 4), None, "DATE", date(2026, 3, 4)),
        (date(2026, 3, 4), None, "VARCHAR", "2026-03-04"),
        (datetime(2026, 3, 4, 10, 5), None, "TIMESTAMP", datetime(2026, 3, 4, 10, 5)),
        (time(10, 5), None, "TIME", time(10, 5)),
        (501, "00000", "VARCHAR", "00501"),
        (True, None, "BOOLEAN", True),
        ('{"a": 1}', None, "JSON", '{"a": 1}'),
    ],
)
def test_cells_keep_their_meaning(reader, cell, format, type, value):
    content = workbook({"A2": format} if format else None, data=[["v"], [cell]])
    assert reader.read(content, table(v=type), "t.xlsx").rows == [(value,)]


@pytest.mark.parametrize("shared", [False, True])
def test_escaped_characters_are_read_as_excel_shows_them(reader, shared):
    texts = {"a_x000D_\nb": "a\r\nb", "_x005F_x000D_": "_x000D_", "_xD83D__xDE00_": "\U0001f600", "ax005F_": "ax005F_"}
    content = workbook(data=[["full_x0020_name"], *([text] for text in texts)])
    result = reader.read(with_shared_text(content) if shared else content, table(full_name="VARCHAR"), "t.xlsx")
    assert result.rows == [(text,) for text in texts.values()]


def with_shared_text(content):
    """Keep the text as Excel does, in one table, where openpyxl writes it into the cells."""
    texts = []

    def moved(cell):
        texts.append(f"<si>{cell[1]}</si>")
        return f't="s"><v>{len(texts) - 1}</v>'

    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
        listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        for name in (name for name in old.namelist() if "sharedStrings" not in name):
            part = re.sub(r'(?s)t="inlineStr"><is>(.*?)</is>', moved, old.read(name).decode())
            new.writestr(name, part.replace("</Types>", listed))
        space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
        new.writestr("xl/sharedStrings.xml", f'<sst xmlns="{space}">{"".join(texts)}</sst>')
    assert texts
    return changed.getvalue()


def test_a_copy_gives_back_text_that_looks_like_an_escape(reader, tmp_path):
    write_workbook(reader.workspace, "(select '_x000D_x0041_' as v)", [], tmp_path / "copy.xlsx")
    assert reader.read((tmp_path / "copy.xlsx").read_bytes(), table(v="VARCHAR"), "t.xlsx").rows == [("_x000D_x0041_",)]


def test_errors_and_lossy_numbers_are_mistyped(reader):
    content = workbook(data=[["v"], ["#DIV/0!"], [1.5], [1.23456789012345e17]])
    result = reader.read(content, table(v="BIGINT"), "t.xlsx")
    assert result.mistyped == {2: {"v": "#DIV/0!"}, 3: {"v": "1.5"}, 4: {"v": "1.23456789012345e+17"}}


def test_the_contract_chooses_between_like_sheets(reader):
    content = workbook(north=[HEADER, ["a", 1]], south=[HEADER, ["b", 2]])
    assert "custom property sheet" in reader.refusal(content, SALES, "t.xlsx")
    assert reader.read(content, table({"sheet": "South"}, shop="VARCHAR"), "t.xlsx").rows == [("b",)]
    assert "Did you mean south?" in reader.refusal(content, table({"sheet": "suoth"}, shop="VARCHAR"), "t.xlsx")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([HEADER, ["a", "=1+1"]], "Cell B2 of t.xlsx has a formula without a result"),
        ([HEADER, ["a", 1, "late"]], 'Cell C2 of t.xlsx holds "late"'),
        ([[*HEADER, "shop"], ["a", 1, "b"]], "two columns for shop"),
        ([], "has no header"),
    ],
)
def test_a_doubtful_sheet_is_refused(reader, rows, cause):
    assert cause in reader.refusal(workbook(data=rows), SALES, "t.xlsx")


def test_a_cut_off_or_oversized_workbook_is_refused(reader, monkeypatch):
    content = workbook(data=[HEADER, ["a", 1]])
    assert "not a whole, sound Excel workbook" in reader.refusal(content[:-100], SALES, "t.xlsx")
    monkeypatch.setattr(limits, "WORKBOOK_MEMORY_BYTES", 100)
    assert "of text and styles" in reader.refusal(content, SALES, "t.xlsx")
