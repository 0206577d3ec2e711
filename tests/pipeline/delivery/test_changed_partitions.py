"""A PostgreSQL copy gets only the partitions that have changed, and holds what writing all of them would give."""

import random
from types import SimpleNamespace

import psycopg
import pytest

from tests.harness import day
from tests.pipeline.delivery.consumers import declare, deliver, findings
from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.pipeline.delivery.writers import postgres
from tidegate.pipeline.delivery.writers.postgres_rows import TableContent
from tidegate.pipeline.delivery.writers.row_groups import group_rows
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.partitions import Grain
from tidegate.quality.classification.copy_access import CopyAccess
from tidegate.storage.store.files import Store

# Each gives a row's value from its partition, 0 to 5, and its place in that. The clocks change on 29 March.
PARTITIONS = [
    ("DATE", Grain.DAY, "date '2026-03-27' + part"),
    ("DATE", Grain.QUARTER, "(date '2026-01-01' + to_months(3 * part))::date + place * 40"),
    ("TIMESTAMP", Grain.HOUR, "timestamp '2026-03-29' + to_hours(part) + to_microseconds(place * 1799999999::int8)"),
    ("TIMESTAMPTZ", Grain.DAY, "timezone('Europe/Berlin', date '2026-03-27' + part + to_minutes(place * 719))"),
    ("VARCHAR", Grain.MONTH, "['', 'b', 'B', 'it''s', '{é,\"}', 'NULL'][part + 1]"),
]
TAMPERING = [
    "update t set note = 'theirs' where id = 0",
    "delete from t where id = 0",
    "insert into t select * from t where id = 0",
    "with gone as (delete from t where id = 0 returning *) insert into t select at, 1, note from gone",
    "truncate t",
    "drop table t",
    "alter table t drop column note, add column note text",
    "alter table t alter column note type text using 'theirs'",
]


class Writer:
    def __init__(self, server, space, kind, grain, value, where=None):
        self.server, self.space, self.value, self.last = server, space, value, TableContent()
        self.store, self.files = Store(space.folder / "store"), []
        table = Table("t", (Column("at", kind),), grain=grain, partition_column="at")
        project = SimpleNamespace(tables={"t": table}, calendar=SimpleNamespace(timezone="Europe/Berlin"))
        self.due = SimpleNamespace(
            snapshot=SimpleNamespace(project=project, files=lambda _: self.files),
            target=SimpleNamespace(products=["t"], copy=SimpleNamespace(product="t", where=where)),
            labels=[("t", "", "good", "", 1)],
            terms=CopyAccess(),
        )

    def stored(self, part, note):
        values = f"""if(part < 6, {self.value}, null) as "at", part * 3 + place as id, nullif(note, 'none') as note"""
        rows = f"select {part} as part, {sql.text(note)} as note, range::int as place from range(3)"
        return self.store.put("versions", self.space.write_parquet(f"select {values} from ({rows})"), ".parquet")

    def write(self, notes):
        """Write three rows for each note, and return the partitions whose rows were written. The seventh is NULL."""
        self.files = [self.stored(*each) for each in notes.items()]
        rows = sql.read_parquet(self.store.paths(self.files or [self.stored(0, "")]))
        wanted = group_rows(self.space, self.store, f"(from {rows} where {bool(notes)})", self.due)
        self.last = postgres._replace(self.server, self.space, wanted, ["t"], self.due, lambda: self.last)
        postgres._replace(self.server, self.space, wanted, ["whole"], self.due, TableContent)
        own, whole = (self.server.execute(f"select * from {each} order by id").fetchall() for each in ("t", "whole"))
        assert own == whole
        assert len(own) == 3 * len(notes)
        written = self.server.execute("select id / 3 from t where xmin::text = txid_current()::text").fetchall()
        self.server.commit()
        return {part for (part,) in written}


@pytest.fixture
def writer(postgres_url):
    with psycopg.connect(postgres_url) as server, open_workspace() as space:
        yield lambda *partitioning: Writer(server, space, *partitioning)


@pytest.mark.parametrize("partitioning", PARTITIONS, ids=lambda each: f"{each[0]} by {each[1]}")
@pytest.mark.parametrize("where", [None, "true"], ids=["by files", "by values"])
def test_any_change_writes_just_its_partitions(writer, partitioning, where):
    own, chance, before = writer(*partitioning, where), random.Random(1), {}
    for _ in range(8):
        notes = before | {chance.randrange(7): chance.choice(["", "none", "NULL", "gone"]) for _ in range(3)}
        notes = {part: note for part, note in notes.items() if note != "gone"}
        assert own.write(notes) == {part for part, _ in notes.items() - before.items()}
        before = notes
    assert own.write(before) == own.write({}) == set()


def test_whatever_another_program_did_is_undone(writer):
    own, notes = writer(*PARTITIONS[0]), {0: "a", 1: "b"}
    own.write(notes)
    for statement in TAMPERING:
        own.server.execute(statement)
        own.server.commit()
        assert own.write(notes) == {0, 1}, statement


def test_a_masked_partition_column_makes_the_rows_one_group(writer):
    own = writer("DATE", Grain.DAY, "'hidden'", "true")
    assert [own.write({0: "a", 1: note}) for note in "bbc"] == [{0, 1}, set(), {0, 1}]


def test_a_label_writes_no_row_and_a_withdrawal_only_deletes(shop, postgres_url, monkeypatch):
    def stamps():
        with psycopg.connect(postgres_url) as server:
            return {each.day: stamp for each, stamp in server.execute("select day, xmin::text from takings")}

    monkeypatch.setenv("URL", postgres_url)
    declare(shop, mart={"copy": "${URL}#takings"})
    deliver(shop)
    first = stamps()
    assert "Wrote ${URL}" in shop.cli("suspect", "takings", "--from", day(3), "--to", day(3), "--reason", "odd").out
    shop.cli("withdraw", "takings", "--from", day(2), "--to", day(2), "--reason", "doubled")
    assert (stamps(), findings(shop, "--copy=mart")[0]) == ({1: first[1], 3: first[3]}, 0)
    deliver(shop, "mart")
    assert not stamps().items() & first.items()
