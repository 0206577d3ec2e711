"""The files that Tidegate writes, opened by DuckDB 1.2, as a BI tool's driver would."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from tests.harness import needs
from tests.pipeline.delivery.consumers import declare, deliver
from tidegate import sql
from tidegate.pipeline.delivery.writers import duckdb_files, warehouse

pytestmark = pytest.mark.cluster
# `make install-cluster` puts it there.
OLD = Path(sys.prefix, "old-duckdb")
CLIENT = """
import json, sys, duckdb
assert duckdb.__version__.startswith("1.2.")
db = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "read")
for line in sys.stdin:
    print(json.dumps(db.execute(line).fetchall(), default=float), flush=True)
"""
TOTAL = "select sum(total) from takings"


@contextmanager
def old_client(shop, file, mode="read"):
    environment = {"PYTHONPATH": str(needs(OLD.is_dir() and OLD, "DuckDB 1.2"))}
    command, pipes = [sys.executable, "-c", CLIENT, file, mode], dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=shop.root, env=environment, text=True, **pipes) as process:

        def ask(statement):
            print(" ".join(statement.split()), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        ask.process = process
        yield ask


def old(shop, file, statement=TOTAL, mode="read"):
    with old_client(shop, file, mode) as ask:
        return ask(statement)


def version_of(path):
    with duckdb.connect() as db:
        db.execute(f"attach {sql.text(str(path))} as own (read_only)")
        return db.execute("select tags['storage_version'] from duckdb_databases() where path is not null").fetchone()[0]


def readers(shop):
    return [each for each in shop.json("doctor")["findings"] if each["subject"] == "readers"]


def test_it_reads_every_file_and_keeps_its_own(shop, monkeypatch):
    theirs = """
        create type mood as enum ('up', 'down'); create sequence ids;
        create table notes (id int primary key default nextval('ids'), mood mood, tags text[], check (id > 0));
        insert into notes (mood, tags) values ('up', ['a']); create index by_mood on notes (mood);
        create macro twice(x) as 2 * x;
        create view loud as select twice(id), mood, list_transform(tags, t -> upper(t)) from notes
    """
    old(shop, "theirs.duckdb", theirs, "write")
    (shop.root / "theirs.duckdb").chmod(0o660)
    with duckdb.connect(shop.root / "newer.duckdb") as db:
        db.execute("create table notes as select 1::variant as own")
    declare(shop, **{name: {"copy": f"{name}.duckdb#takings"} for name in ("ours", "theirs", "newer")})
    declare(shop, lake={"copy": "takings.parquet"})
    # The second day is then added to an earlier warehouse.
    monkeypatch.setattr(warehouse, "_LARGE_BYTES", 0)
    for number in (4, 5):
        shop.land(number, 10)
        assert [each.error for each in shop.run().deliveries if each.error] == []
    assert shop.cli("state", "export", shop.root / "export.duckdb", "--feeds").status == 0

    for name in ("published", "ours", "theirs", "export"):
        assert old(shop, f"{name}.duckdb") == [[85]]
    assert old(shop, "ours.duckdb", "select sum(total) from 'takings.parquet'") == [[85]]
    more = "insert into notes (mood) values ('down'); from loud order by 1"
    assert old(shop, "theirs.duckdb", more, "write") == [[2, "up", ["A"]], [4, "down", None]]
    assert (shop.root / "theirs.duckdb").stat().st_mode & 0o777 == 0o660
    assert version_of(shop.root / "newer.duckdb") == "v2.0.0+"


def test_files_of_the_first_release_become_readable_unless_somebody_added_to_them(shop, monkeypatch):
    declare(shop, **{name: {"copy": f"{name}.duckdb#takings"} for name in ("ours", "shared")})
    monkeypatch.setattr(warehouse, "_LARGE_BYTES", 0)
    with monkeypatch.context() as patch:
        patch.setattr(duckdb_files, "WIDELY_READ", "latest")
        deliver(shop, "the warehouse")
    assert {version_of(shop.root / f"{name}.duckdb") for name in ("published", "ours", "shared")} == {"v2.0.0+"}
    with duckdb.connect(shop.root / "shared.duckdb") as db:
        db.execute("create view mine as from takings")
    shop.land(4, 40)
    shop.run()
    assert old(shop, "published.duckdb") == old(shop, "ours.duckdb") == [[105]]
    assert version_of(shop.root / "shared.duckdb") == "v2.0.0+"


def test_a_client_that_stays_connected_is_named_and_what_it_writes_is_undone(shop):
    with old_client(shop, "published.duckdb", "write") as ask:
        assert ask(TOTAL) == [[65]]
        shop.cli("withdraw", "takings", "--from", "2026-05-03", "--reason", "not ours to show")
        assert ask(TOTAL) == [[65]]
        if sys.platform == "linux":
            assert [each["message"].split()[1] for each in readers(shop)] == [str(ask.process.pid)]
        ask("update takings set total = 0 where total = 15")
        ask.process.kill()

    assert [each["health"] for each in readers(shop)] == ["fault", "fine"]
    assert ".wal file beside it" in shop.cli("status").out
    assert shop.cli("gate", "takings", "--to", "2026-05-02", "--from", "2026-05-01").status == 1
    assert list(deliver(shop)) == ["the warehouse"]
    assert (old(shop, "published.duckdb"), [each["health"] for each in readers(shop)]) == ([[35]], ["fine"])
