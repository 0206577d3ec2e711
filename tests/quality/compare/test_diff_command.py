import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import openpyxl
import psycopg
import pytest

from tests.harness import Ran, Shop, day, shared, tidegate

COUNTS = ("left_rows", "right_rows", "missing", "extra", "changed", "duplicate_keys")
CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
id: sales
version: 1.0.0
status: active
schema:
  - name: sales
    customProperties:
      - property: comparison
        value: {ignore: [loaded], columns: {amount: {factor: 0.01, tolerance: 0.01}}}
    properties:
      - {name: id, logicalType: string, primaryKey: true}
      - {name: day, logicalType: date, partitioned: true}
      - name: amount
        logicalType: number
        physicalType: decimal(12,2)
        customProperties: [{property: aliases, value: [cents]}]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def diff(left: str, right: str, *flags: str) -> Ran:
    Path("left.csv").write_text(left)
    Path("right.csv").write_text(right)
    return tidegate("diff", "left.csv", "right.csv", *flags)


def counts(ran: Ran) -> tuple[int, ...]:
    assert ran.status == (0 if ran.json["equal"] else 1)
    return tuple(ran.json[name] for name in COUNTS)


def sums(ran: Ran, name: str) -> tuple[str, str]:
    return next((each["left_sum"], each["right_sum"]) for each in ran.json["columns"] if each["name"] == name)


@pytest.mark.parametrize(
    ("report", "expected", "confirmed"),
    [
        ("03-25", (3420, 3420, 0, 0, 1, 0), ("467594", "467594")),
        ("04-01", (2483, 256, 2227, 0, 17, 0), ("932605", "719669")),
        ("04-12", (2988, 2989, 0, 1, 2, 0), ("1846680", "1846680")),
        ("04-13", (3001, 3002, 0, 1, 3, 0), ("1917320", "2019320")),
    ],
)
def test_corrected_covid_reports(report: str, expected: tuple[int, ...], confirmed: tuple[str, str]) -> None:
    files = [shared(f"data/covid/{folder}/{report}-2020.csv") for folder in ("daily", "first-published")]
    key, columns = "Admin2,Province_State,Country_Region", "Confirmed,Deaths,Recovered"
    ran = tidegate("diff", *files, "--key", key, "--columns", columns, "--json")
    assert (counts(ran), sums(ran, "Confirmed")) == (expected, confirmed)


def test_the_report() -> None:
    ran = diff("id,amount,old\n1,1.5,\n2,2,\n10,3,\n", "ID;Amount\n1;1.50\n2;\n4;1\n4;1\n", "--key", "id")
    assert (ran.status, ran.out.splitlines()) == (
        1,
        [
            "Left:  left.csv, 3 rows",
            "Right: right.csv, 4 rows",
            "Different by id: 1 missing on the right, 1 extra, 1 changed, 1 duplicate key.",
            "The sides hold different rows for 1 of the duplicate keys.",
            "Columns only on the left: old.",
            "",
            "column  changed  left nulls  right nulls  left sum  right sum",
            "amount        1           0            1       6.5       3.50",
            "",
            "Missing on the right:",
            "  id  left rows  right rows",
            "  10          1           0",
            "",
            "Extra on the right:",
            "  id  left rows  right rows",
            "  4           0           2",
            "",
            "Changed:",
            "  id  column  left  right",
            "  2   amount  2.0   NULL",
            "",
            "Duplicate keys:",
            "  id  left rows  right rows",
            "  4           0           2",
        ],
    )


@pytest.mark.parametrize(
    ("left", "right", "flags", "changed"),
    [
        ("15.5", "15.50", "", 0),
        ("15.5", "15.50", "--text v", 1),
        ("007", "7", "", 1),
        ("+4930", "4930", "--text v", 1),
        ("12345678901234567890123", "12345678901234567890124", "", 1),
        ("1" * 45, "1" * 44 + "2", "", 1),
        ("0.1234567890123456789012", "0.1234567890123456789013", "", 1),
        ("1e-05", "0.00001", "", 0),
        ("", "n/a", "", 1),
        ("", "n/a", "--read nullValues=n/a", 0),
        ("1234.5", '"1.234,50"', "", 0),
        ('"1,5"', '"1,51"', "--read decimalSeparator=, --tolerance v=0.01", 0),
        ("2026-03-04", "04/03/2026", "--read right.dateOrder=dmy", 0),
        ("2026-03-04 13:00", "2026-03-04T12:00:00Z", "--timezone Europe/Berlin", 0),
        ("100", "101", "--tolerance 1%", 0),
        ("100", "101", "--tolerance 5 --tolerance V=0.5", 1),
        ("1.004", "1", "--round 2", 0),
        ("1.5", "1500", "--factor v=0.001", 0),
    ],
)
def test_text_files(left: str, right: str, flags: str, changed: int) -> None:
    ran = diff(f"id,v\n1,{left}\n", f"id,v\n1,{right}\n", "--key", "id", "--json", *flags.split())
    assert counts(ran) == (1, 1, 0, 0, changed, 0)


def test_keys_keep_their_spelling() -> None:
    assert counts(diff("id\n1.1\n1.10\n", "id\n1.1\n", "--key", "id", "--json")) == (2, 1, 1, 0, 0, 0)
    assert counts(diff("id\n01\n1\n", "id\n1\n", "--key", "id", "--json")) == (2, 1, 1, 0, 0, 0)


def test_one_odd_value_late_in_a_file_is_one_change() -> None:
    left = "id,v\n" + "".join(f"{number},1.5\n" for number in range(1500))
    ran = diff(left + "x,\n", left.replace("1.5", "1.50") + "x,oops\n", "--key", "id", "--json")
    assert (counts(ran), sums(ran, "v")) == ((1501, 1501, 0, 0, 1, 0), ("2250.0", "2250"))


def test_titles_empty_files_and_no_key() -> None:
    assert counts(diff("Sales\n\na,b,\n1,x,\n1,x,\n", "b,a\nx,1\n", "--json")) == (2, 1, 1, 0, 0, 0)
    assert counts(diff("a,b\n1,x\n", "Sales\n\na,b\n", "--key", "a", "--json")) == (1, 0, 1, 0, 0, 0)


def test_every_kind_of_side_equals_its_origin(postgres_url: str) -> None:
    setup = (
        'create table "my sales" (id integer, code text, amount decimal(12,2), day date, paid boolean);'
        """insert into "my sales" values (1, '007', 15.5, '2026-03-01', true), (2, '', null, null, false)"""
    )
    with duckdb.connect("a.duckdb") as db:
        db.execute(setup)
        for name in ("a.parquet", "a.csv", "a.json"):
            db.execute(f"""copy "my sales" to '{name}'""")
        book = openpyxl.Workbook()
        for row in [("id", "code", "amount", "day", "paid"), *db.execute('from "my sales"').fetchall()]:
            book.active.append(row)
        book.save("a.xlsx")
    with closing(sqlite3.connect("a.db")) as lite, psycopg.connect(postgres_url) as server:
        lite.executescript(setup)
        server.execute(setup)
    Path("b@1").write_bytes(gzip.compress(Path("a.csv").read_bytes()))
    tables = ["a.duckdb#main.my sales", "a.db#my sales", f"{postgres_url}#my sales"]
    for side in ["a.csv", "a.json", "a.xlsx", "b@1", *tables]:
        ran = tidegate("diff", "a.parquet", side, "--key", "id")
        assert ran.status == 0, ran.out + ran.err
    assert tidegate("diff", "a.xlsx", "a.json", "--key", "id").status == 0

    query = "select id, nullif(code, '') as code, amount::float8 as amount from \"my sales\""
    ran = tidegate("diff", "a.parquet", postgres_url, "--right-query", query, "--key", "id", "--json")
    assert counts(ran) == (2, 2, 0, 0, 1, 0)
    assert (ran.json["missing_columns"], ran.json["retyped_columns"]) == (["day", "paid"], ["amount"])


def test_a_contract_gives_key_aliases_and_settings() -> None:
    Path("sales.yaml").write_text(CONTRACT)
    left = "id,day,amount,loaded\n1,2026-03-01,15.50,a\n2,2026-03-02,1,a\n"
    right = "id,day,cents,loaded\n1,2026-03-01,1551,b\n"
    flags = "--contract", "sales.yaml", "--json"
    assert counts(diff(left, right, *flags)) == (2, 1, 1, 0, 0, 0)
    assert counts(diff(left, right, *flags, "--to", "2026-03-01")) == (1, 1, 0, 0, 0, 0)
    assert counts(diff(left, right, *flags, "--tolerance", "0")) == (2, 1, 1, 0, 1, 0)
    assert [each["changed"] for each in diff(left, right, *flags, "--exact").json["columns"]] == [0, 0, 1, 1]
    Path("sales.yaml").write_text(CONTRACT.replace("tolerance", "tolerence"))
    assert "sales.yaml:11: comparison.columns.amount.tolerence is no setting" in diff(left, right, *flags).err


def test_releases_and_candidates(shop: Shop) -> None:
    def between(*arguments: object) -> tuple[int, ...]:
        return counts(shop.cli("diff", *arguments, "--json"))

    shop.land(2, 25)
    shop.land(4, 40)
    shop.backfill("takings", day(2), day(4), publish=False)
    assert between("takings@1", "takings@published") == (3, 3, 0, 0, 0, 0)
    assert between("takings@published", "takings@candidate") == (3, 4, 0, 1, 1, 0)
    assert between("takings@1", "takings@candidate", "--from", day(3)) == (1, 2, 0, 1, 0, 0)
    export = shop.write("export.csv", f"Day,Town,Total\n{day(1)},Ely,1500\n")
    assert between(export, "takings@1", "--to", day(1), "--factor", "total=0.01") == (1, 1, 0, 0, 0, 0)
    assert "There is no release 9" in shop.cli("diff", "takings@9", "takings@1").err
    assert "Did you mean takings?" in shop.cli("diff", "taking@1", "takings@1").err


@pytest.mark.parametrize(
    ("right", "flags", "message"),
    [
        ("id,v\n", "--key di", "no key column di"),
        ("id,v\n", "--key id --tolerance v=much", "Write it like 0.01"),
        ("id,v\n", "--key id --tolerance w=1", "Neither side has a column w"),
        ("id,v\n", "--from 2026-03", "--period-column"),
        ("id,v\n", "--timezone Berlin", "is no time zone"),
        ("id,v\n", "--read dateorder=dmy", "Did you mean dateOrder?"),
        ("id,v\n", "--read dateOrder=first", "'dmy', 'mdy' or 'ymd'"),
        ("id,v\n", "--memory lots", "Write it like 500MB"),
        ("id,v\n", "--export right.csv", "would overwrite right.csv"),
        ("id,v\n", "--left-query select", "is no DuckDB or SQLite database"),
        ("id,v\n1,03/04/2026\n", "--key id", "--read dateOrder=VALUE"),
        ("id,v,V\n1,2,3\n", "--key id", "two columns for v"),
        ("a,b\n1,2\n", "", "no column to compare"),
        ("", "", "right.csv is empty"),
    ],
)
def test_mistakes_are_named(right: str, flags: str, message: str) -> None:
    ran = diff("id,v\n1,2026-03-04\n", right, *flags.split())
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("side", "message"),
    [("absent.csv", "There is no file absent.csv"), ("postgresql://me:hun#ter2@/db", "me:***@/db to compare: add #")],
)
def test_a_side_that_is_not_there(side: str, message: str) -> None:
    ran = tidegate("diff", side, side)
    assert ran.status == 2
    assert message in ran.err


def test_look_alike_text_is_shown_apart() -> None:
    ran = diff("id,v\n1,Köln\n2,a b\n3,a\n", "id,v\n1,Ko\u0308ln\n2,a\u00a0b\n3,a \n", "--key", "id")
    assert [line.split("  ")[-1].strip() for line in ran.out.splitlines()[-3:]] == [
        r'"Ko\u0308ln"',
        r'"a\u00a0b"',
        '"a "',
    ]


def test_json_without_records_lacks_no_column() -> None:
    Path("none.json").write_text("[]")
    Path("some.csv").write_text("id,v\n1,2\n")
    ran = tidegate("diff", "none.json", "some.csv", "--key", "id", "--json")
    assert (counts(ran), ran.json["extra_columns"]) == ((0, 1, 0, 1, 0, 0), [])


def test_both_files_can_have_the_same_title() -> None:
    text = "Sales\n\nid,v\n1,2\n"
    assert counts(diff(text, text, "--key", "id", "--json")) == (1, 1, 0, 0, 0, 0)
