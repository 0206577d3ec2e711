"""Every kind of copy, on one project whose values are the awkward ones."""

import hashlib
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import openpyxl
import psycopg
import pytest

from tests.conftest import copy_of
from tests.harness import day
from tests.pipeline.delivery.consumers import declare, deliver, findings
from tidegate import sql

TEXTS = ["=1+1", "007", "#N/A", "@sum(1)", "'=kept", "+49 30 1", " a\r\nb\x01 ", "_x000D_", 'é,"\\.', "Total", "", None]
COLUMNS = {
    "id": ("integer", "bigint", "range"),
    "te%xt's": ("string", "varchar", f"[{', '.join('null' if t is None else sql.text(t) for t in TEXTS)}][range + 1]"),
    "wide": ("number", "decimal(38,4)", "case when range = 0 then 12345678901234567890.1234 else 1.5 end"),
    "large": ("integer", "bigint", "9007199254740993 - range"),
    "float": ("number", "double", "0.1::double + 0.2::double * (range + 1)"),
    "flag": ("boolean", "boolean", "nullif(range % 3, 2) = 1"),
    "born": ("date", "date", "date '1900-02-25' + range::int"),
    "wall": ("timestamp", "timestamp", "timestamp '2026-05-01' + to_microseconds(range)"),
    "instant": ("timestamp", "timestamptz", "timestamptz '2026-05-01 10:00:00+02'"),
    "opens": ("time", "time", "time '09:30:00.000001'"),
    "extra": ("object", "json", """'{"a": [1, "="]}'::json"""),
}
COPIES = {
    "as_csv": {"copy": "out/odd.csv"},
    "as_raw_csv": {"copy": "out/raw.csv", "escape_formulas": False, "columns": ["te%xt's"], "where": "id = 0"},
    "as_parquet": {"copy": "out/odd.parquet"},
    "as_excel": {"copy": "out/odd.xlsx"},
    "as_duckdb": {"copy": "out/marts.duckdb#finance.odd"},
    "beside_it": {"copy": "out/marts.duckdb#few", "columns": ["large", "id"], "where": "id < 2 -- the first"},
    "as_postgres": {"copy": '${ODD_URL}#finance."o%d d"'},
}


@pytest.fixture(scope="module")
def odd_template(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("odd"))
    values = ", ".join(f"{value} as {sql.name(name)}" for name, (_, _, value) in COLUMNS.items())
    shop.write(
        "dbt_project/models/odd.sql", f"select {values} from range({len(TEXTS)})".replace("\r", "' || chr(13) || '")
    )
    properties = [
        {"name": name, "logicalType": logical, "physicalType": physical, "primaryKey": name == "id"}
        for name, (logical, physical, _) in COLUMNS.items()
    ]
    contract = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "odd", "version": "1.0.0"}
    shop.write(
        "contracts/odd.odcs.yaml", json.dumps(contract | {"schema": [{"name": "odd", "properties": properties}]})
    )
    declare(shop, "odd", **COPIES)
    assert shop.run().decision.release.id == 2
    return shop.root


@pytest.fixture
def odd(odd_template, tmp_path, postgres_url, monkeypatch):
    monkeypatch.setenv("ODD_URL", postgres_url)
    shop = copy_of(odd_template, tmp_path)
    assert [each.error for each in deliver(shop).values() if each.error] == []
    return shop


def test_every_kind_verifies_as_equal_and_is_written_once(odd):
    status, found = findings(odd, *(f"--copy={name}" for name in COPIES))
    assert {name: each["outcome"] for name, each in found.items()} == dict.fromkeys(COPIES, "matches"), found
    assert (status, deliver(odd)) == (0, {})


def test_text_stays_text_in_a_spreadsheet(odd):
    book = openpyxl.load_workbook(odd.root / "out/odd.xlsx")
    _, *rows = book["data"].iter_rows()
    assert [(row[1].value, row[1].data_type) for row in rows[:6]] == [(text, "s") for text in TEXTS[:6]]
    assert [row[1].value for row in rows[6:8]] == [" a_x000D_\nb_x0001_ ", "_x005F_x000D_"]
    assert [cell.value for cell in rows[0][2:5]] == ["12345678901234567890.1234", "9007199254740993", 0.1 + 0.2]
    assert (rows[1][2].value, rows[0][6].value, rows[-1][6].value) == (1.5, "1900-02-25", datetime(1900, 3, 8))
    assert list(book["tidegate_labels"].values)[1] == ("odd", None, "good", None, 2)

    written = duckdb.sql(f"from read_csv({sql.path_to_read(odd.root / 'out/odd.csv')}, all_varchar = true)").fetchall()
    assert [row[1] for row in written[:6]] == ["'=1+1", "007", "#N/A", "'@sum(1)", "''=kept", "+49 30 1"]
    assert odd.read("out/raw.csv") == "te%xt's\n=1+1\n"


def test_databases_and_parquet_keep_types_and_carry_labels(odd, postgres_url):
    first = (0, "=1+1", Decimal("12345678901234567890.1234"), 9007199254740993, 0.1 + 0.2, False, date(1900, 2, 25))
    first += (datetime(2026, 5, 1), datetime(2026, 5, 1, 8, tzinfo=UTC), time(9, 30, 0, 1))
    with psycopg.connect(postgres_url) as server, duckdb.connect(odd.root / "out/marts.duckdb", read_only=True) as file:
        for db, table in ((server, 'finance."o%d d"'), (file, "finance.odd")):
            rows = db.execute(f"select * from {table} order by id").fetchall()
            assert (rows[0][:-1], [row[1] for row in rows]) == (first, TEXTS)
            assert db.execute("select label, release from finance.tidegate_labels").fetchall() == [("good", 2)]
        assert file.execute("from few").fetchall() == [(9007199254740993, 0), (9007199254740992, 1)]
    parquet = sql.path_to_read(odd.root / "out/odd.parquet")
    (about,) = duckdb.sql(f"select decode(value) from parquet_kv_metadata({parquet})").fetchall()[0]
    beside = json.loads(odd.read("out/odd.csv.labels.json"))
    label = {"product": "odd", "partition": "", "label": "good", "reason": "", "release": 2}
    assert json.loads(about)["labels"] == beside["labels"] == [label]
    assert beside["sha256"] == hashlib.sha256((odd.root / "out/odd.csv").read_bytes()).hexdigest()


def test_a_changed_cell_is_a_gap_until_the_copy_is_written_again(odd, postgres_url):
    book = openpyxl.load_workbook(odd.root / "out/odd.xlsx")
    book["data"]["B3"] = 7
    book["data"]["B3"].number_format = "General"
    book.save(odd.root / "out/odd.xlsx")
    with psycopg.connect(postgres_url) as server:
        server.execute('delete from finance."o%d d" where id = 3')
    status, found = findings(odd, "--copy=as_excel", "--copy=as_postgres")
    changes = [change for sample in found["as_excel"]["comparison"]["samples"] for change in sample["changes"]]
    assert {"column": "te%xt's", "left": "007", "right": "7"} in changes
    assert (status, found["as_postgres"]["comparison"]["missing"]) == (1, 1)
    assert "tidegate deliver --again as_postgres" in found["as_postgres"]["message"]
    assert odd.cli("deliver", "--again=as_excel", "--again=as_postgres").status == 0
    assert findings(odd, "--copy=as_excel", "--copy=as_postgres")[0] == 0


def test_a_database_keeps_what_is_not_the_copy(shop, postgres_url, monkeypatch):
    monkeypatch.setenv("URL", postgres_url)
    places = {"file": "marts.duckdb", "server": "${URL}"}
    declare(shop, **{f"{n}_{t}": {"copy": f"{place}#{t}"} for n, place in places.items() for t in ("ours", "theirs")})

    def everywhere(statement):
        with psycopg.connect(postgres_url) as server, duckdb.connect(shop.root / "marts.duckdb") as file:
            cursors = [db.execute(statement) for db in (file, server)]
            return [cursor.description and cursor.fetchall() for cursor in cursors]

    everywhere("create table theirs as select 1 as kept")
    made = deliver(shop)
    assert all("did not write" in made[f"{name}_theirs"].error for name in places)
    everywhere("create view all_takings as select sum(total) from ours")
    shop.land(2, 21)
    shop.run()
    assert everywhere("select * from theirs, all_takings") == [[(1, 66)]] * 2


def test_a_postgres_delivery_is_all_or_nothing_and_retried(shop, postgres_url, monkeypatch):
    monkeypatch.setenv("PASSWORD", "s3cr@t/word")
    declare(shop, mart={"copy": postgres_url.replace("@", ":${PASSWORD}@") + "#takings"})
    deliver(shop)
    state = "select sum(total), (select max(release) from tidegate_labels) from takings"
    with psycopg.connect(postgres_url, autocommit=True) as server, psycopg.connect(postgres_url) as reader:
        server.execute("alter table takings add constraint small check (total < 35)")
        shop.land(4, 40)
        (failed,) = [each for each in shop.run().deliveries if each.error]
        assert ("small" in failed.error, day(4) in failed.error) == (True, False)
        assert server.execute(state).fetchall() == [(65, 1)]

        server.execute("alter table takings drop constraint small")
        reader.execute("set transaction isolation level repeatable read")
        assert reader.execute(state).fetchall() == [(65, 1)]
        assert deliver(shop)["mart"].release == 2
        assert (reader.execute(state).fetchall(), server.execute(state).fetchall()) == ([(65, 1)], [(105, 2)])
    assert not [path for path in shop.root.rglob("*") if path.is_file() and b"s3cr" in path.read_bytes()]
