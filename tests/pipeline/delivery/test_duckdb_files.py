from types import SimpleNamespace

import pytest

from tidegate.engines.local.workspace import open_workspace
from tidegate.pipeline.delivery.writers import duckdb_files
from tidegate.project.contracts.types import column_of

OLDER = ["1", "[1, 2]::int[2]", "{'VARIANT': 1}", "{'a TUPLE': 1}", "'TUPLE'::enum('TUPLE')", "now()::timestamp_ns"]
NEWER = ["1::variant", "[(1, 2)]", "{'a': '10:00'::time_ns}", "now()::timestamptz_ns", "{}", "map {1: 1::variant}"]


@pytest.mark.parametrize("value", OLDER + NEWER)
def test_only_a_newer_type_takes_a_newer_storage_version(value):
    with open_workspace() as space:
        (kind,) = space.columns(f"(select {value} as a)").values()
        version = duckdb_files.storage_version_for([SimpleNamespace(name="t", columns=[column_of("a", kind)])])
        duckdb_files.create(space, space.new_file(".duckdb"), "own", version)
        space.run(f"create table own.t as select {value} as a")
        assert space.columns("own.t") == {"a": kind}
        assert duckdb_files.storage_version_of(space, "own") == ("v2.0.0" if value in NEWER else "v1.0.0")


def test_an_export_takes_no_name_that_an_earlier_file_s_log_has(shop):
    shop.write("out.duckdb.wal", "left behind")
    assert "out.duckdb.wal is there already" in shop.cli("state", "export", shop.root / "out.duckdb").err
