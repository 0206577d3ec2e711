import duckdb

from tests.harness import day
from tidegate.pipeline.delivery import deliver
from tidegate.storage.records import outbox

COPY = "exports/takings.csv"


def queued(shop):
    with shop.context().ledger.read() as tx:
        return [(message.subject, message.attempts) for message in outbox.pending(tx, outbox.OutboxTopic.DELIVER)]


def test_a_reader_of_the_warehouse_blocks_nothing_and_keeps_its_release(shop):
    with duckdb.connect(shop.root / "published.duckdb", read_only=True) as reader:
        assert shop.start("rollback", "takings", "--reason", "x").wait() == 0
        assert reader.execute("select count(*) from takings").fetchall() == [(3,)]
    with duckdb.connect(shop.root / "published.duckdb", read_only=True) as reader:
        assert reader.execute("select count(*) from takings").fetchall() == [(0,)]


def test_a_failed_delivery_stays_queued_and_is_named(shop):
    (shop.root / COPY).unlink()
    (shop.root / COPY).mkdir()
    shop.land(4, 40)
    assert [(each.path, bool(each.error)) for each in shop.run().deliveries] == [
        ("published.duckdb", False),
        (COPY, True),
    ]
    assert queued(shop) == [("takings", 1)]
    assert shop.json("hold", "takings", "--reason", "x")["deliveries_remaining"] == [COPY]
    assert shop.cli("run").status == 2
    (shop.root / COPY).rmdir()
    assert shop.cli("run").status == 0
    assert (shop.read(COPY).splitlines()[-1], queued(shop)) == (f"{day(4)},Ely,40.00", [])


def test_an_old_delivery_cannot_overwrite_a_newer_one(shop, monkeypatch):
    (shop.root / COPY).unlink()
    replace = type(shop.root).replace

    def overtaken(staged, target):
        monkeypatch.undo()
        assert shop.cli("rollback", "takings", "--reason", "x").status == 0
        return replace(staged, target)

    context = shop.context()
    monkeypatch.setattr(type(shop.root), "replace", overtaken)
    assert deliver.drain(context) == []
    assert shop.read(COPY) == "day,town,total\n"
    assert {path.name for path in (shop.root / "exports").iterdir()} == {"takings.csv", "takings.csv.labels.json"}
