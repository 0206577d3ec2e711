"""`contract update` follows models and files, and changes nothing else in a contract."""

import pytest

from tests.harness import at, day
from tests.operations.adoption.own import Own
from tidegate.errors import TidegateError
from tidegate.operations.adoption.drafts import DraftColumn
from tidegate.operations.adoption.updates.column_changes import ColumnChanges, Observed, find_renames
from tidegate.operations.adoption.updates.contract_files import ContractFiles, renamed_in_sql
from tidegate.project.contracts.tables import Column, Table

HEAD = "apiVersion: v3.2.0\nkind: DataContract\nversion: 1.0.0\n"
SALES = f"""{HEAD}id: sales
slaProperties:
  - {{property: freshness, value: 2, unit: d, element: sales.day}}
schema:
- name: sales   # Ours.
  properties:
  - {{name: day, logicalType: date}}  # Local time.
  # Net of tax.
  - name: total
    logicalType: number
    physicalType: decimal(9,2)
    description: >
      The total.

  - {{name: note}}
  quality:
  - {{metric: duplicateValues, arguments: {{properties: [day, total]}}, mustBe: 0}}
  - id: sane
    type: sql
    query: |
      select count(*) from {{object}}
      where total < 0 and note <> 'total'
    mustBe: 0
"""
REFUNDS = f"""{HEAD}id: refunds
schema:
  - name: refunds
    properties: [{{name: day, logicalType: date, relationships: [{{to: sales.day}}]}}]
"""


def edited(changes, table="sales", sales=SALES, refunds=REFUNDS):
    files = ContractFiles({"sales.yaml": sales.encode(), "refunds.yaml": refunds.encode()})
    files.apply({table: changes})
    return files.edited(), files.notes


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_rename_reaches_what_names_the_column_and_nothing_else(newline):
    texts, _ = edited(ColumnChanges(renamed={"day": "sold_on", "total": "net"}), sales=SALES.replace("\n", newline))
    expected = SALES
    for old, new in [
        ("sales.day", "sales.sold_on"),
        ("name: day", "name: sold_on"),
        ("name: total", "name: net"),
        ("[day, total]", "[sold_on, net]"),
        ("where total", "where net"),
    ]:
        expected = expected.replace(old, new)
    assert texts == {
        "sales.yaml": expected.replace("\n", newline),
        "refunds.yaml": REFUNDS.replace("sales.day", "sales.sold_on"),
    }


@pytest.mark.parametrize(
    ("changes", "old", "new"),
    [
        (
            ColumnChanges([(DraftColumn(Column("no: 1", "BIGINT")), ["day"])]),
            "time.\n",
            'time.\n  - {name: "no: 1", logicalType: integer}\n',
        ),
        (
            ColumnChanges([(DraftColumn(Column("mail"), is_personal=True), ["day", "total"])]),
            "The total.\n",
            "The total.\n  - name: mail\n    logicalType: string\n    classification: pii\n",
        ),
        (ColumnChanges(removed=["note"]), "  - {name: note}\n", ""),
        (ColumnChanges(retyped=[Column("total", "DOUBLE")]), "    physicalType: decimal(9,2)\n", ""),
        (
            ColumnChanges(aliased={"note": "remark"}),
            "{name: note}",
            "{name: note, customProperties: [{property: aliases, value: [remark]}]}",
        ),
    ],
)
def test_each_edit_leaves_the_rest_of_the_file(changes, old, new):
    assert edited(changes)[0] == {"sales.yaml": SALES.replace(old, new)}


def test_a_query_over_two_tables_with_that_column_is_left_and_named():
    joined = SALES.replace("where total < 0", "join refunds using (day) where total < 0")
    texts, notes = edited(ColumnChanges(renamed={"day": "sold_on"}), sales=joined)
    assert "using (day)" in texts["sales.yaml"]
    assert [note.partition(",")[0] for note in notes] == ["A query of sales names day"]


def test_an_edit_that_breaks_a_contract_or_reaches_another_table_is_refused():
    with pytest.raises(TidegateError, match="sales has no column day"):
        edited(ColumnChanges(removed=["day"]))
    shared = REFUNDS.replace("properties: [", "properties: &same [") + "  - {name: returns, properties: *same}\n"
    with pytest.raises(TidegateError, match="YAML anchors"):
        edited(ColumnChanges([(DraftColumn(Column("why")), ["day"])]), "refunds", refunds=shared)


def test_only_columns_are_renamed_in_sql():
    query = """select sum("Sum"), s.sum, 'sum' from {object} s -- sum"""
    assert renamed_in_sql(query, {"sum": "order"}) == """select sum("order"), s."order", 'sum' from {object} s -- sum"""


def renames(now, told=None, may_guess=True):
    """A name that begins with n is of a number."""

    def column(name):
        return Column(name, "BIGINT" if name.startswith("n") else "VARCHAR")

    table, names = Table("t", tuple(map(column, ("a", "n1", "b")))), now.split()
    new = {name: DraftColumn(column(name)) for name in names if name not in table.column_names}
    seen = Observed(names, new, [name for name in table.column_names if name not in names])
    return find_renames(table, seen, told or {}, may_guess=may_guess)


def test_a_rename_is_guessed_only_from_place_and_type():
    assert renames("a n2 c b") == {"n1": "n2"}
    assert renames("x n2 y") == {"a": "x", "n1": "n2", "b": "y"}
    assert renames("a b") == renames("a n1 b c") == renames("a n2 b", may_guess=False) == {}
    assert renames("a n2 n3 b", {"n1": "n3"}) == {"n1": "n3"}
    for doubtful in ("a n2 n3 b", "a c b", "n2 a b"):
        with pytest.raises(TidegateError, match=r"--rename t\.n1="):
            renames(doubtful)
    with pytest.raises(TidegateError, match="has not lost"):
        renames("a n2 b", {"a": "n2"})


def test_columns_are_added_and_renamed_with_no_hand_edit(tmp_path):
    bikes, model = Own.copy("bikes", tmp_path), "models/daily_use.sql"
    bikes.write("data/docks.csv", "dock,area\n1,North\n")
    for number in (1, 2):
        bikes.write(f"data/hires/{day(number)}.csv", f"day,dock,minutes\n{day(number)},1,{number}0\n")

    def shipped():
        assert not bikes.run().data_said_no
        return bikes.read("exports/use.csv").replace("2026-05-0", "").split()

    def updated():
        return {file[10:-10]: each["to"] for file, each in bikes.json("contract", "update")["versions"].items()}

    with at("04 06:00"):
        bikes.succeeds("init")
        assert shipped() == ["day,area,minutes", "1,North,10", "2,North,20"]

        # This file is accepted without its new columns, and read again under the next version.
        bikes.write(f"data/hires/{day(3)}.csv", f"day,dock,mins,paid\n{day(3)},1,30,true\n")
        assert shipped()[-1] == "3,North,"
        bikes.write("data/docks.csv", "dock,district\n1,North\n")
        bikes.edit(model, "area, sum(minutes)::bigint as minutes", "district, sum(minutes)::bigint as minutes, paid")
        assert updated() == {"daily_use": "1.0.0", "docks": "1.0.0", "hires": "0.2.0"}
        assert shipped() == ["day,district,minutes,paid", "1,North,10,", "2,North,20,", "3,North,30,true"]
        assert not bikes.run().taken

        bikes.edit(model, "sum(minutes)::bigint as minutes", "sum(minutes) / 60 as minutes")
        before = bikes.read("contracts/daily_use.odcs.yaml")
        ran = bikes.cli("contract", "update", "--plan")
        assert (ran.status, bikes.read("contracts/daily_use.odcs.yaml")) == (1, before)
        assert [line for line in ran.out.splitlines() if not line.startswith(("  +", "  -"))] == [
            "contracts/daily_use.odcs.yaml: version 1.0.0 to 2.0.0",
            "  daily_use: minutes becomes double.",
            "",
            "Nothing was changed.",
        ]
