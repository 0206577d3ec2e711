import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import psycopg
import pytest

from tidegate import sql
from tidegate.engines.local import workspace
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers import databases
from tidegate.engines.readers.databases.extract import UnreachableSource, extract

SETUP = (
    "create table sales (id bigint, code text, day date);"
    "insert into sales values (9007199254740993, '007', '2026-03-01'), (2, '', '2026-03-02'), (3, null, '2026-03-02')"
)


@pytest.fixture
def scratch() -> Iterator[LocalWorkspace]:
    with workspace.open_workspace() as space:
        yield space


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def source(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[str]:
    path = tmp_path / "o'dd [name] #1?.db"
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        with psycopg.connect(url, autocommit=True) as server:
            server.execute(SETUP)
            yield url
            server.execute("drop table sales")
        return
    if request.param == "duckdb":
        with duckdb.connect(tmp_path / "made.db") as db:
            db.execute(SETUP)
    else:
        with closing(sqlite3.connect(tmp_path / "made.db")) as lite:
            lite.executescript(SETUP)
    yield f"{request.param}:///{(tmp_path / 'made.db').rename(path)}"


def fetched(
    workspace: LocalWorkspace, location: str, query: str, **parameters: object
) -> tuple[dict[str, str], list[tuple]]:
    relation = sql.read_parquet([extract(workspace, location, query, parameters)])
    return workspace.columns(relation), workspace.rows(f"from {relation}")


def test_values_arrive_unchanged(scratch: LocalWorkspace, source: str) -> None:
    assert fetched(scratch, source, "select id, code from sales order by id; -- all of them") == (
        {"id": "BIGINT", "code": "VARCHAR"},
        [(2, ""), (3, None), (9007199254740993, "007")],
    )


def test_parameters_are_bound_and_text_is_left_alone(scratch: LocalWorkspace, source: str) -> None:
    query = (
        "select id, ':day 5%' as said from sales /* it's :code */ where day = :day and code <> :code and day <= :day"
    )
    _, rows = fetched(scratch, source, query, day=date(2026, 3, 2), code="' or 1=1 --", unused=1)
    assert rows == [(2, ":day 5%")]


def test_no_rows_keep_their_columns(scratch: LocalWorkspace, source: str) -> None:
    query = "select id, code from sales where id = :id"
    assert fetched(scratch, source, query, id=-1) == ({"id": "BIGINT", "code": "VARCHAR"}, [])


def test_a_source_is_never_changed(scratch: LocalWorkspace, source: str) -> None:
    for query in ("delete from sales returning id", "select 1; commit; delete from sales", "select * from absent"):
        with pytest.raises(UnreachableSource):
            extract(scratch, source, query)
    assert fetched(scratch, source, "select count(*) as n from sales")[1] == [(3,)]


def test_a_sum_keeps_its_digits(scratch: LocalWorkspace, source: str) -> None:
    assert fetched(scratch, source, "select sum(id) + 1 as total from sales")[1] == [(9007199254740999,)]


def test_postgres_types(scratch: LocalWorkspace, postgres_url: str) -> None:
    cases = {
        "1.5::numeric(12,2)": ("DECIMAL(12,2)", Decimal("1.50")),
        "0.12345678901234567890123": ("DECIMAL(38,23)", Decimal("0.12345678901234567890123")),
        "'NaN'::numeric": ("VARCHAR", "NaN"),
        "1e40": ("VARCHAR", "1" + "0" * 40),
        "0.1::float8 + 0.2": ("DOUBLE", 0.1 + 0.2),
        "true": ("BOOLEAN", True),
        "date '2026-03-01'": ("DATE", date(2026, 3, 1)),
        "date '0044-03-15 BC'": ("VARCHAR", "0044-03-15 BC"),
        r"'\x00ff'::bytea": ("BLOB", b"\0\xff"),
        "array[1, 2]": ("VARCHAR", "{1,2}"),
    }
    query = "select " + ", ".join(f"{value} as c{index}" for index, value in enumerate(cases))
    types, (row,) = fetched(scratch, postgres_url, query)
    assert list(zip(types.values(), row, strict=True)) == list(cases.values())


def test_sqlite_columns_of_mixed_values(scratch: LocalWorkspace, tmp_path: Path) -> None:
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as db:
        db.executescript("create table t (a, b, c); insert into t values (1, 1, 9007199254740993), (2.5, 'x', 0.5)")
    assert fetched(scratch, str(tmp_path / "a.sqlite"), "select * from t") == (
        {"a": "DOUBLE", "b": "VARCHAR", "c": "VARCHAR"},
        [(1.0, "1", "9007199254740993"), (2.5, "x", "0.5")],
    )


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:hunter2@/db?host={folder}",
        "postgresql://me:a@hunter2@/db?host={folder}",
        "postgresql://me:hunter2%zz@/db?host={folder}",
        "postgresql:///db?host={folder}&password=hunter2",
        "mysql://me:hunter2@/db",
    ],
)
def test_a_password_is_never_shown(scratch: LocalWorkspace, tmp_path: Path, form: str) -> None:
    with pytest.raises(UnreachableSource, match=r"\*\*\*") as raised:
        extract(scratch, form.format(folder=tmp_path), "select 1")
    assert "hunter2" not in str(raised.value)


def test_an_absent_file_is_not_created(scratch: LocalWorkspace, tmp_path: Path) -> None:
    with pytest.raises(UnreachableSource, match="No such file"):
        extract(scratch, str(tmp_path / "absent.duckdb"), "select 1")
    assert not list(tmp_path.iterdir())


def test_a_missing_driver_names_its_extra(
    scratch: LocalWorkspace, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setitem(sys.modules, "tidegate.engines.readers.databases.postgres", None)
    monkeypatch.delattr(databases, "postgres", raising=False)
    with pytest.raises(UnreachableSource, match=r"tidegate\[postgres\]"):
        extract(scratch, f"postgresql:///db?host={tmp_path}", "select 1")
