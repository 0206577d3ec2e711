import duckdb
import pytest

from tidegate.engines.errors import OutOfMemory
from tidegate.engines.local import workspace
from tidegate.engines.local.workspace import open_workspace

SEEN = (
    "select name, value from duckdb_settings() where name != 'temp_directory' "
    "union all select database_name, table_name from duckdb_tables() "
    "union all select database_name, view_name from duckdb_views() "
    "union all select database_name, schema_name from duckdb_schemas() "
    "union all select database_name, type_name from duckdb_types() where not internal order by all"
)


@pytest.mark.parametrize(
    "statements",
    [
        "create table kept as select 1; create temp view seen as from kept; create type mood as enum ('calm')",
        "create schema own; attach '{folder}/other.duckdb'; use other; detach memory",
        "set TimeZone = 'Asia/Tokyo'; set memory_limit = '99MB'",
        "set global TimeZone = 'Asia/Tokyo'; set preserve_insertion_order = false",
        "set enable_external_access = false; set lock_configuration = true",
        "begin; create table kept as select 1",
    ],
)
def test_a_workspace_has_nothing_of_the_one_before_it(statements, tmp_path):
    with open_workspace() as space:
        before = space.rows(SEEN)
        space.run(statements.format(folder=tmp_path))
    with open_workspace() as space:
        assert space.rows(SEEN) == before
        assert space.value("select current_setting('temp_directory')") == str(space.folder / "spill")
        duckdb.connect(tmp_path / "other.duckdb").close()


def test_workspaces_that_are_open_at_once_share_nothing():
    with open_workspace() as one, open_workspace() as other:
        one.run("create table kept as select 1")
        assert not other.rows("from duckdb_tables()")


def test_a_limit_that_nobody_asked_for_gives_way_and_one_that_was_set_does_not(empty_shop, monkeypatch):
    monkeypatch.setattr(workspace, "_sparing_limit", lambda db: "20MB")
    cannot_spill = "select len(list(range)) from range(5000000)"
    with open_workspace(sparing=True) as space:
        assert space.value("select current_setting('memory_limit')") == "19.0 MiB"
        assert space.value(cannot_spill) == 5_000_000
        assert space.value("select parse_formatted_bytes(current_setting('memory_limit'))") < 500_000_000
    with open_workspace("20MB", sparing=True) as space, pytest.raises(OutOfMemory):
        space.value(cannot_spill)
    monkeypatch.setattr(workspace, "_sparing_limit", lambda db: "40MB")
    empty_shop.edit("dbt_project/models/takings.sql", "sum(amount)", f"sum(amount) + ({cannot_spill})")
    empty_shop.land(1, 7)
    assert not empty_shop.run().data_said_no
    assert empty_shop.totals("two_day_takings") == {1: 5_000_007}


def test_tidying_removes_just_what_was_made_meanwhile():
    with open_workspace() as space:
        table, file = space.kept("select 1"), space.write_parquet("select 1")
        with space.tidied():
            space.kept("select 2")
            space.write_parquet("select 2")
        assert space.rows("select table_name from duckdb_tables()") == [(table,)]
        assert list(space.folder.iterdir()) == [file]
