"""Extracts from databases, reconciliation to the source, rejected rows, and two contract versions at once."""

import sqlite3

import duckdb
import pytest

from tests.harness import at, custom, day, refused
from tidegate.pipeline.intake.source_totals import against_source

RECEIPTS = "contracts/receipts.odcs.yaml"
FILES = '{server: landing, type: local, format: csv, path: "landing/receipts/{partition}*.csv"}'
HEADER = "receipt,branch,state,amount\n"
TOTALS = "select count(*) as rows, sum(amount) as amount from receipts where day >= :start and day < :end"


def reconciled(shop, control):
    rule = f"{{id: totals, type: custom, engine: tidegate, implementation: {{reconcile: {control}, sums: [amount]}}}}"
    shop.append(RECEIPTS, f"    quality: [{rule}]\n")


def causes(shop):
    return [batch["cause"] for batch in shop.json("quarantine", "list")]


@pytest.fixture(params=["duckdb", "sqlite", "postgresql"])
def source(request, empty_shop, monkeypatch):
    """Make `receipts` a table of a real database, and return a function that runs SQL there."""
    if request.param == "postgresql":
        import psycopg

        url = request.getfixturevalue("postgres_url")
        monkeypatch.setenv("TILLS_URL", url)
        server = f"{{server: tills, type: postgres, host: h, port: 1, database: d, schema: public, {custom(extract='{database: X}')}}}"  # noqa: E501
        server, connect = server.replace("X", "'${TILLS_URL}'"), lambda: psycopg.connect(url)
    elif request.param == "duckdb":
        server = "{server: tills, type: duckdb, database: tills.duckdb}"
        connect = lambda: duckdb.connect(empty_shop.root / "tills.duckdb")  # noqa: E731
    else:
        server = "{server: tills, type: local, format: sqlite, path: tills.sqlite}"
        connect = lambda: sqlite3.connect(empty_shop.root / "tills.sqlite")  # noqa: E731
    empty_shop.edit(RECEIPTS, FILES, server)

    def run(statement):
        connection = connect()
        connection.execute(statement)
        connection.commit()
        connection.close()

    run("create table receipts (receipt text, day date, branch text, state text, amount decimal(10,2))")
    return run


def test_a_feed_is_extracted_by_partition_and_reconciled(empty_shop, source, intake):
    reconciled(empty_shop, f"{{query: '{TOTALS}'}}")
    source(f"insert into receipts values ('A', '{day(1)}', '01', 'paid', 10.10), ('B', '{day(3)}', '01', 'paid', 30)")

    def states():
        context = empty_shop.context()
        intake(empty_shop)
        found = empty_shop.json("quarantine", "list", "--all")
        assert against_source(context, "receipts", day(3))[0].outcome == "passed"
        return [(b["partition"][-1], b["rows"], b["state"]) for b in found if b["feed"] == "receipts"]

    # The 2nd is an empty day. From the 4th on, the source has not got that far.
    assert states() == states() == [("1", 1, "accepted"), ("2", 0, "accepted"), ("3", 1, "accepted")]
    source(f"insert into receipts values ('C', '{day(3)}', '01', 'paid', 3)")
    assert against_source(empty_shop.context(), "receipts", day(3))[0].outcome == "failed"
    assert states()[2:] == [("3", 1, "superseded"), ("3", 2, "accepted")]


@pytest.mark.parametrize("source", ["duckdb"], indirect=True)
@pytest.mark.parametrize(
    ("marked", "where"),
    [("", 'row with receipt "B7"'), (" classification: personal,", "a row")],
    ids=["plain", "personal"],
)
def test_a_failing_row_of_a_database_is_named_by_its_key(empty_shop, source, intake, marked, where):
    empty_shop.edit(RECEIPTS, "{name: receipt,", "{name: receipt," + marked)
    source(f"insert into receipts values ('A', '{day(1)}', '01', 'paid', 1), ('B7', '{day(1)}', '01', 'voided', 2)")
    intake(empty_shop)
    assert causes(empty_shop) == [f'state has 1 value outside the contract, "voided" ({where} in the table receipts)']


def test_a_source_that_is_down_is_an_error_and_stops_no_other_feed(empty_shop):
    empty_shop.edit(RECEIPTS, FILES, "{server: tills, type: duckdb, database: gone.duckdb}")
    report = empty_shop.run()
    assert (["gone.duckdb" in error for error in report.errors], [b.feed for b in report.taken]) == (
        [True],
        ["branches"],
    )


def test_a_source_that_cannot_be_asked_is_no_pass(empty_shop, intake):
    reconciled(empty_shop, f"{{database: tills.duckdb, query: '{TOTALS}'}}")
    empty_shop.land(1, 10)
    assert intake(empty_shop) == ["01 quarantined"]
    assert causes(empty_shop)[0].startswith("totals could not ask the source")
    with duckdb.connect(empty_shop.root / "tills.duckdb") as db:
        db.execute(f"create table receipts as select date '{day(1)}' as day, 10 as amount")
    assert intake(empty_shop) == ["01 accepted"]


def test_a_control_file_catches_a_cut_and_waits_for_every_part(empty_shop, intake):
    reconciled(empty_shop, "{file: 'landing/receipts/{partition}.totals.csv'}")
    empty_shop.land(1, 10, 5)
    assert (intake(empty_shop), "has not landed" in causes(empty_shop)[0]) == (["01 quarantined"], True)
    empty_shop.write(f"landing/receipts/{day(1)}.totals.csv", "rows,amount\n2,\n")
    intake(empty_shop)
    assert causes(empty_shop) == ["the sum of amount is 15, and the source gives none"]
    empty_shop.write(f"landing/receipts/{day(1)}.totals.csv", "Rows;Amount\r\n3;22,50\r\n")
    intake(empty_shop)
    assert causes(empty_shop) == [
        "the row count is 2, and the source says 3; the sum of amount is 15, and the source says 22.5"
    ]
    empty_shop.land(1, 7.5, suffix="b")
    assert intake(empty_shop) == ["01 accepted", "01b accepted"]


def test_a_password_in_a_contract_is_refused(empty_shop):
    reconciled(empty_shop, f"{{database: 'postgresql://tills:hunter2@127.0.0.1/tills', query: '{TOTALS}'}}")
    error = empty_shop.cli("validate").err
    assert ("Write ${NAME} in its place" in error, "hunter2" in error) == (True, False)


def test_a_product_is_held_to_another_table(shop):
    paid = "select sum(amount) from receipts where day = {partition}"
    shop.edit(
        "contracts/takings.odcs.yaml",
        "count(*) from {object} where total < 0",
        f"({paid}) - sum(total) from {{object}}",
    )
    shop.land(4, 40)
    shop.land(5, 50, state="open", suffix="b")
    shop.land(5, 5)
    assert refused(shop.run())["takings", 5] == ["not-negative"]
    assert shop.totals()[4] == 40


def test_a_few_bad_rows_are_rejected_kept_shown_and_reconciled(empty_shop):
    shop = empty_shop
    rejecting = custom(onFailure="rejectRows", maxRejectedRows=2, maxRejectedPercent=25)
    shop.edit(RECEIPTS, "        required: true\n", f"        required: true\n        {rejecting}\n")
    reconciled(shop, "{file: 'landing/{stem}.json'}")
    for number, good, bad in ((1, 6, 2), (2, 5, 2), (3, 20, 3)):
        states = ["paid"] * good + ["lost"] * bad
        shop.write(
            f"landing/receipts/{day(number)}.csv",
            HEADER + "".join(f"{number}-{n},01,{s},1\n" for n, s in enumerate(states)),
        )
        shop.write(f"landing/{day(number)}.json", f'{{"rows": {good + bad}, "amount": {good + bad}}}')
    shop.run()
    assert (shop.totals(), shop.labels()) == ({1: 6}, {1: "good", 2: "stale", 3: "stale"})
    assert [cause.partition("; ")[2] for cause in causes(shop)] == [
        "rejecting 2 of 7 rows would pass the cap of 2 rows and 25%",
        "rejecting 3 of 23 rows would pass the cap of 2 rows and 25%",
    ]
    assert shop.json("history")["releases"][0]["rejected"] == [{"batch": 2, "rows": 2}]
    kept = [result["rows"] for result in shop.json("quarantine", "show", 2)["results"] if result["rows"]]
    assert [row["line"] for row in kept[0]] == [8, 9]
    assert against_source(shop.context(), "receipts", day(1))[0].outcome == "passed"


def test_a_batch_can_be_released_once_without_its_failing_rows(shop):
    rows = ["A,01,paid,1", "A,01,paid,20", "R1-1,01,paid,300", "B,01,paid,4.005", "C,09,paid,5000", "D,01,paid,6"]
    shop.write(f"landing/receipts/{day(4)}.csv", HEADER + "\n".join(rows))
    shop.write(f"landing/receipts/{day(5)}.csv", "receipt,state,amount\nE,paid,1\n")
    shop.run()
    assert "without 4 rows" in shop.cli("quarantine", "release", 5, "--without-failing-rows", "--reason", "typos").out
    ran = shop.cli("quarantine", "release", 6, "--without-failing-rows", "--reason", "x")
    assert (ran.status, "the column branch is absent" in ran.err) == (1, True)
    shop.run()
    assert (shop.totals()[4], shop.labels()[4]) == (7, "provisional")


def test_two_versions_are_accepted_side_by_side_until_a_date(empty_shop, intake):
    shop, first = empty_shop, empty_shop.read(RECEIPTS)
    shop.write("contracts/receipts_v1.odcs.yaml", first + custom(acceptUntil=day(10)))
    shop.edit(RECEIPTS, "version: 1.0.0", "version: 2.0.0")
    shop.append(RECEIPTS, "      - {name: till, logicalType: integer, required: true}\n")
    shop.write(f"landing/receipts/{day(1)}.csv", "till," + HEADER + "7,A,01,paid,1\n")
    shop.land(2, 20)
    shop.write(f"landing/receipts/{day(3)}.csv", HEADER + "A,01,paid,1\n")
    with at("10 23:00"):
        shop.run()
    shop.land(4, 40)
    with at("11 00:30"):
        assert intake(shop) == ["01 accepted", "02 accepted", "03 quarantined", "04 quarantined"]
    assert shop.totals() == {1: 1, 2: 20}
    assert [b["contract_version"] for b in shop.json("quarantine", "list", "--all")[1:3]] == ["2.0.0", "1.0.0"]


def test_a_missing_retyped_or_new_column_is_reported(empty_shop):
    empty_shop.append(RECEIPTS, "      - {name: note, logicalType: string}\n")
    rows = duckdb.sql("select 1 as receipt, '01' as branch, 'paid' as state, 2.5 as amount, 'x' as extra")
    (empty_shop.root / "landing/receipts").mkdir()
    rows.write_parquet(str(empty_shop.root / f"landing/receipts/{day(1)}.csv"))
    out = empty_shop.cli("run").out
    for said in (
        "the column note is absent",
        "receipt is integer, where the contract says varchar",
        'left out: "extra"',
    ):
        assert f"receipts {day(1)} differs from its contract" in next(line for line in out.splitlines() if said in line)
