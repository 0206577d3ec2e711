"""The store, landing folders and file copies on S3."""

import gc
import hashlib
import itertools
import json
import shutil
import threading

import pytest

from tests.governance.conftest import club, published_club  # noqa: F401
from tests.governance.support import ANN, erase, traces
from tests.harness import day
from tests.pipeline.delivery.consumers import declare, deliver, findings
from tests.servers import new_database
from tests.storage.parts import in_parts
from tests.storage.test_deltas import play
from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import Refusal, TidegateError
from tidegate.governance.retention import removal
from tidegate.pipeline.delivery.writers import s3
from tidegate.project.settings.cluster import S3Settings
from tidegate.storage import leases
from tidegate.storage.store import buckets
from tidegate.storage.store.delta_store import DeltaStore
from tidegate.storage.store.remote import RemoteStore

pytestmark = pytest.mark.cluster


@pytest.fixture
def store_at(bucket, tmp_path):
    def store(machine, url=None, **settings):
        settings = S3Settings(endpoint=bucket.server.endpoint, region="us-east-1", attempts=2, **settings)
        return RemoteStore(tmp_path / machine, url or bucket.url("the shop's [1]"), buckets.Buckets(settings))

    return store


def sheet(bucket):
    lines = bucket.get("exports/takings.csv").decode().splitlines()[1:]
    return {int(line[8:10]): float(line.rpartition(",")[2]) for line in lines}


def test_a_file_is_checked_when_it_is_written_and_when_it_is_read(bucket, store_at, monkeypatch):
    store = store_at("a")
    key = store.put_json("evidence", "kept")
    assert bucket.get(f"the shop's [1]/{key}") == b'"kept"'
    assert hashlib.sha256(b'"kept"').hexdigest() in key

    bucket.put(f"the shop's [1]/{key}", b'"changed"')
    assert (store.json(key), store.is_intact(key)) == ("kept", False)
    with pytest.raises(TidegateError, match="has changed"):
        store_at("b").path(key)
    bucket.delete(f"the shop's [1]/{key}")
    with pytest.raises(TidegateError, match="is missing"):
        store_at("b").path(key)

    monkeypatch.setattr(buckets.Buckets, "upload", lambda self, path, url: self.write(url, b""))
    with pytest.raises(TidegateError, match="differs"):
        store.put_json("evidence", "cut short")


def test_passing_errors_are_retried_and_lasting_ones_are_named(bucket, store_at):
    bucket.server.faults += [("PUT", "evidence"), ("GET", "evidence")]
    key = store_at("a").put_json("evidence", 1)
    assert (bucket.server.faults, store_at("b").json(key)) == ([], 1)
    bucket.server.faults += [("PUT", "evidence")] * 50
    with pytest.raises(TidegateError, match=r"cannot be used: .*request rate"):
        store_at("a").put_json("evidence", 2)
    with pytest.raises(TidegateError, match="bucket does not exist"):
        store_at("a", "s3://no-such-bucket/store").note(".erasure-key")


def test_listing_and_removing_go_page_by_page_and_empty_every_cache(store_at, tmp_path, monkeypatch):
    monkeypatch.setattr(buckets, "PAGE", 2)
    keys = sorted(store_at("a").put_json("evidence", f"secret {n}") for n in range(5))
    store_at("b").paths(keys)
    assert [each.key for each in store_at("a").listing()] == keys
    store_at("a").remove(keys[1:])
    assert [each.key for each in store_at("a").listing()] == keys[:1]
    gc.collect()
    assert (len(traces(["secret"], tmp_path / "a")), len(traces(["secret"], tmp_path / "b"))) == (1, 5)
    store_at("b").path(keys[0])
    gc.collect()
    assert len(traces(["secret"], tmp_path / "b")) == 1


def test_the_cache_spares_requests_keeps_its_limit_and_takes_no_file_that_is_in_use(bucket, store_at, tmp_path):
    keys = [store_at("writer").put_json("evidence", str(n) * 400) for n in range(6)]
    reader = store_at("a", cache_limit="1KB")
    in_use = reader.path(keys[0])
    for key in keys[1:]:
        store_at("a", cache_limit="1KB").path(key)
    gc.collect()
    assert json.loads(in_use.read_bytes()) == "0" * 400
    del reader
    gc.collect()
    assert sum(path.stat().st_size for path in (tmp_path / "a").rglob("*") if path.is_file()) == 804
    bucket.server.requests.clear()
    assert store_at("a").json(keys[-1]) == "5" * 400
    assert not [path for _, path in bucket.server.requests if "evidence" in path]


def test_parts_reach_another_machine_with_their_list(store_at):
    key = in_parts(store_at("a"), "versions", "range(3)", 3)
    other = DeltaStore.over(store_at("b"))
    with open_workspace() as space:
        assert space.rows(f"from {sql.read_parquet(other.paths([key]))}") == [(0,), (1,), (2,)]
    assert other.is_whole(key)


def test_deltas_work_between_machines(store_at, tmp_path):
    machines = itertools.cycle("ab")
    play(lambda: DeltaStore.over(store_at(next(machines)), tmp_path / "unpacked"), tmp_path, 6)


@pytest.fixture
def on_s3(shop, bucket, moved, postgres_server):
    moved(shop, bucket, postgres_server)
    bucket.take(shop.root, "landing")
    places = f"landing: {bucket.url('')}\nwarehouse: {bucket.url('published.duckdb')}\n"
    shop.append("tidegate.yaml", f"{places}copies: {{ledger_sheet: {bucket.url('exports/takings.csv')}}}\n")
    return shop


def land(shop, bucket, *arguments, **options):
    shop.land(*arguments, **options)
    bucket.take(shop.root, "landing")


def test_a_project_lands_publishes_delivers_and_verifies_on_s3(on_s3, bucket):
    shop = on_s3
    declare(shop, lake={"copy": bucket.url("lake/t.parquet")}, book={"copy": bucket.url("it's [1].xlsx")})
    for ignored in (f"{day(9)}.csv.tmp", f"_temporary/{day(9)}.csv", "folder/"):
        bucket.put(f"landing/receipts/{ignored}", b"")
    land(shop, bucket, 4, 40)
    land(shop, bucket, 5, 1, state="voided")
    report = shop.run()
    assert [batch.partition for batch in report.taken] == [day(4), day(5)]
    assert shop.totals() == sheet(bucket) == {1: 15, 2: 20, 3: 30, 4: 40}
    assert bucket.url("store/originals/") in shop.cli("quarantine", "show", report.quarantined[0].id).out

    shutil.rmtree(shop.root / ".tidegate/cache/store")
    status, found = findings(shop)
    assert found["receipts"]["outcome"] == "matches"
    assert {found[name]["outcome"] for name in ("lake", "book", "ledger_sheet", "the warehouse")} == {"matches"}, found
    again = shop.run()
    assert (again.taken, again.deliveries, shop.releases()) == ([], [], ["publication"] * 2)

    bucket.put("exports/takings.csv", bucket.get("exports/takings.csv").replace(b"40.00", b"41.00"))
    bucket.delete("lake/t.parquet")
    assert list(deliver(shop)) == ["lake"]
    status, found = findings(shop)
    assert (status, found["ledger_sheet"]["outcome"], found["lake"]["outcome"]) == (1, "gap", "matches")

    for key in bucket.keys_below("store/versions/"):
        bucket.put(key, b"changed")
    assert "has changed in the store" in shop.cli("verify").out


def test_deliver_does_not_call_a_copy_checked_that_it_cannot_reach(on_s3, bucket, monkeypatch):
    def refuse(context, due):
        raise TidegateError("no answer")

    on_s3.run()
    assert on_s3.json("deliver")["notes"] == []
    monkeypatch.setattr(s3, "was_changed", refuse)
    assert "ledger_sheet cannot be reached, and is unverified" in on_s3.cli("deliver").out


def test_a_contract_can_name_s3_itself_and_its_control_file(empty_shop, bucket):
    shop, receipts = empty_shop, "contracts/receipts.odcs.yaml"
    shop.append("tidegate.yaml", bucket.settings)
    shop.edit(receipts, 'type: local, format: csv, path: "', f'type: s3, format: csv, location: "{bucket.url("")}')
    control = f"{{reconcile: {{file: '{bucket.url('landing/receipts/{partition}.totals.csv')}'}}, sums: [amount]}}"
    shop.append(receipts, f"    quality: [{{id: totals, type: custom, engine: tidegate, implementation: {control}}}]\n")
    bucket.put(f"landing/receipts/{day(1)}.csv", shop.land(1, 10, 5).read_bytes())
    shop.run()
    assert f"{bucket.url('landing/receipts/')}{day(1)}.totals.csv has not landed" in shop.cli("quarantine", "list").out
    bucket.put(f"landing/receipts/{day(1)}.totals.csv", b"rows,amount\n2,15\n")
    assert not shop.run().data_said_no
    assert shop.totals() == {1: 15}

    shop.edit(receipts, bucket.name, "no-such-bucket")
    assert "s3://no-such-bucket/landing/receipts/ cannot be used" in shop.run().errors[0]


@pytest.mark.parametrize("size", [10, 12 << 20], ids=["whole", "in parts"])
def test_an_upload_replaces_only_the_object_that_was_seen(bucket, store_at, tmp_path, monkeypatch, size):
    monkeypatch.setattr(buckets, "PART_BYTES", 6 << 20)
    # Which lengths are drawn must not decide the test.
    drawn = itertools.count()
    monkeypatch.setattr(buckets.secrets, "randbelow", lambda _: next(drawn))
    own, url = store_at("a").buckets, bucket.url("x.csv")

    def send(letter, seen):
        (tmp_path / "x").write_bytes(letter * size)
        sent = own.replace(tmp_path / "x", url, {"letter": letter.decode()}, seen)
        return sent, bucket.get("x.csv").replace(letter * size, b"own")[:3]

    assert [send(b"a", None), send(b"b", None)] == [(True, b"own"), (False, b"aaa")]
    # A rollback sends the bytes that are there already.
    for _ in range(2):
        first = own.entry(url)
        assert [send(b"a", first), send(b"b", first)] == [(True, b"own"), (False, b"aaa")]
    assert "Uploads" not in bucket.server.client.list_multipart_uploads(Bucket=bucket.name)
    for letter, answer in ((b"c", "501 NotImplemented"), (b"d", "412 PreconditionFailed")):
        monkeypatch.setattr(bucket.server, "refuses_conditions", answer)
        assert [send(letter, first)[0], send(letter, own.entry(url))] == [False, (True, b"own")]


def test_a_slow_delivery_cannot_land_on_a_newer_one(on_s3, bucket, monkeypatch):
    shop, swap, seen = on_s3, s3.StagedObject.swap, []

    def slowly(self, older):
        if self.due.target.name != "ledger_sheet" or seen:
            return swap(self, older)
        seen.append("asleep")
        land(shop, bucket, 1, 99)
        shop.run()
        seen.append(sheet(bucket)[1])
        swapped = swap(self, older)
        seen.append(sheet(bucket)[1])
        return swapped

    monkeypatch.setattr(s3.StagedObject, "swap", slowly)
    shop.run()
    assert (seen, sheet(bucket)[1]) == (["asleep", 99, 99], 99)


def test_retention_removes_files_from_s3_once_other_machines_have_left(on_s3, bucket, monkeypatch):
    shop, reading, done = on_s3, threading.Event(), threading.Event()
    shop.append("tidegate.yaml", "governance: {wait_seconds: 0.3}\n")
    context = shop.context()
    before, orphan = bucket.keys_below("store/"), f"store/{context.store.put_json('evidence', 'unnamed')}"
    monkeypatch.setattr(removal, "_ORPHANED_AFTER_SECONDS", 0)

    def another_machine():
        with leases.reading(shop.context()):
            reading.set()
            done.wait()

    (other := threading.Thread(target=another_machine, daemon=True)).start()
    reading.wait()
    with pytest.raises(Refusal, match="still using the store"):
        removal.apply(context)
    assert orphan in bucket.keys_below("store/")
    done.set()
    other.join()
    assert removal.apply(context).files == 1
    after = bucket.keys_below("store/")
    assert "store/.generation" in after
    assert [key for key in after if "/." not in key] == [key for key in before if "/." not in key]


def test_an_erasure_leaves_no_trace_on_s3_or_in_the_cache(club, bucket, moved, postgres_server, tmp_path):  # noqa: F811
    import psycopg

    def everywhere():
        folder = tmp_path / "dump"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for key in bucket.keys_below():
            (folder / key.replace("/", "-")).write_bytes(bucket.get(key))
        with psycopg.connect(club.context().home.ledger) as ledger, (folder / "ledger").open("w") as dump:
            for (table,) in ledger.execute("select tablename from pg_tables where schemaname = 'public'").fetchall():
                print(ledger.execute(f'select * from "{table}"').fetchall(), file=dump)
        return traces(ANN, folder, club.root / ".tidegate")

    moved(club, bucket, postgres_server)
    club.append("tidegate.yaml", f"copies: {{lake: {bucket.url('lake.parquet')}}}\n")
    club.run()
    assert len(everywhere()) > 10
    ran = erase(club)
    assert ran.status == 0, ran.err
    assert everywhere() == []
    assert {"S3", "other machines"} <= {task["place"] for task in ran.json["tasks"]}
    assert not bucket.keys_below("store/.erasing")

    assert club.cli("state", "backup", tmp_path / "backup").status == 0
    assert (tmp_path / "backup/store/.erasure-key").read_bytes() == bucket.get("store/.erasure-key")


def test_a_store_on_s3_refuses_a_new_ledger_and_has_the_backup_of_its_own(on_s3, bucket, postgres_server):
    shop, own = on_s3, on_s3.context().home.ledger
    land(shop, bucket, 4, 40)
    shop.run()
    shop.cli("withdraw", "takings", "--from", day(2), "--to", day(2), "--reason", "doubled")
    shop.edit("tidegate.yaml", own, new_database(postgres_server))
    stored = bucket.keys_below("store/")
    for command in ("status", "retention"):
        assert "is empty, but the store at s3://" in shop.cli(command).err
    assert bucket.keys_below("store/") == stored
    ran = shop.cli("state", "restore", "--yes")
    assert (ran.status, "It leaves ledger_sheet, which holds release 3" in ran.out) == (0, True), ran.out + ran.err
    assert (shop.totals(), sheet(bucket)) == ({1: 15, 3: 30}, {1: 15, 3: 30, 4: 40})
