"""What `init --from` drafts passes `check` on the same file, with all of its rows and no others."""

import pytest

from tests.engines.readers.test_workbooks import workbook
from tests.harness import Shop
from tidegate.quality.rules.file_check import check, read_tables

MONEY = "decimal(18,2)"
ROWS = "1,Tea,4.50\n2,Rent,-700.00\n3,Tea,3.00\n"
TABLE = "id,what,amount\n" + ROWS
COLUMNS = {"id": "bigint", "what": "varchar", "amount": MONEY}
SHEET = [["id", "what", "amount"], [1, "Tea", 4.55], [2, "Rent", -700], [3, "Tea", 3]]

# Each has three rows: the file, its columns, and the settings that the draft needs.
FILES = {
    "details, total and notes": (
        f"# Exported: 2026-03-05\nAccount,12345\n\n{TABLE}Total,,-692.50\n\n* Provisional\nSource: tills, March\n",
        COLUMNS,
        {"total_row": "skip", "footnotes": "skip"},
    ),
    "no header": (ROWS, {"column_1": "bigint", "column_2": "varchar", "column_3": MONEY}, {"header": False}),
    "spellings": (
        'id, what, amount\n1.0, "Tea, green", +4.50\n2.0, Rent, \u2212700.00\n3.0, Tea, n/a\n',
        COLUMNS,
        {"trim": True, "null_values": ("", "n/a")},
    ),
    "one column settles another": (
        "n;amount\n1.200;1.234,50\n3;(8,00)\n4;,75\n",
        {"n": "bigint", "amount": MONEY},
        {"decimal_separator": ","},
    ),
    "doubts stay text": (
        'country,n,day,when,size\nNA,NA,2026-02-30,03/04/2026,"1,200"\nDE,1,2026-03-01,04/04/2026,5\nFR,2,,,6\n',
        dict.fromkeys(["country", "n", "day", "when", "size"], "varchar"),
        {},
    ),
    "a firm called Total": ("firm,n\nShell,1\nBP,2\nTotal,7\n", {"firm": "varchar", "n": "bigint"}, {}),
    "a sheet beside notes": (
        workbook(notes=[["Read me"], ["All is well"]], data=[["Sales"], [], *SHEET, ["Source: tills"]]),
        COLUMNS,
        {"footnotes": "skip"},
    ),
}


def drafted(folder, content, *flags):
    shop = Shop(folder)
    file = shop.write("t.csv" if isinstance(content, str) else "t.xlsx", content)
    columns = shop.json("init", "--from", file, *flags)["columns"]
    table = read_tables(folder / "contracts/t.odcs.yaml")["t"]
    (checked,) = check([(file, table)], None, "UTC")
    assert ([result.rule for result in checked.results if result.outcome != "passed"], checked.rows) == ([], 3)
    return columns, table.dialect.model_dump(exclude_defaults=True)


@pytest.mark.parametrize(("content", "columns", "settings"), FILES.values(), ids=FILES)
def test_a_draft_reads_its_file_as_it_was_meant(tmp_path, content, columns, settings):
    assert drafted(tmp_path, content) == (columns, settings)
    assert (tmp_path / "contracts/t.odcs.yaml").read_text().count("Left as text") == 4 * ("country" in columns)


@pytest.mark.parametrize(
    ("content", "said", "flags", "settings"),
    [
        (workbook(north=SHEET[:2], south=SHEET), "Pass --sheet NAME", ["--sheet", "south"], {"sheet": "south"}),
        (f"id,what,amount\n{ROWS}4,Tea\n", "Line 5 of t.csv has 2 values", None, None),
        (f"Sales,,\n{ROWS}", "line 2, with no header", None, None),
        ("id,ID\n1,2\n", "two columns for", None, None),
    ],
    ids=["sheets", "cut off", "title alone", "twins"],
)
def test_a_doubtful_file_is_refused_with_a_remedy_that_init_has(tmp_path, content, said, flags, settings):
    shop = Shop(tmp_path)
    ran = shop.cli("init", "--from", shop.write("t.csv" if isinstance(content, str) else "t.xlsx", content))
    assert (ran.status, said in ran.err, (tmp_path / "contracts").exists()) == (2, True, False), ran.err
    if flags:
        assert drafted(tmp_path, content, *flags) == (COLUMNS, settings)


def test_stated_settings_are_used_and_written(tmp_path):
    found = drafted(tmp_path, "day\n03/04/2026\n04/04/2026\n05/04/2026\n", "--read", "dateOrder=dmy")
    assert found == ({"day": "date"}, {"date_order": "dmy"})
