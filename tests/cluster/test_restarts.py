"""PostgreSQL crashes and comes back while a run is under way."""

import threading

import pytest

from tidegate.errors import TidegateError
from tidegate.governance.retention import removal
from tidegate.pipeline.build import builder
from tidegate.pipeline.build.builder import Builder
from tidegate.storage.records import releases

pytestmark = pytest.mark.cluster
OLD, NEW = {1: 15, 2: 20, 3: 30}, {1: 15, 2: 21, 3: 30, 4: 40}


@pytest.fixture
def busy(shop, bucket, moved, postgres_server):
    moved(shop, bucket, postgres_server)
    shop.land(2, 21)
    shop.land(4, 40)
    return shop


def after(monkeypatch, owner, name, event):
    real = getattr(owner, name)

    def once(*arguments):
        monkeypatch.setattr(owner, name, real)
        result = real(*arguments)
        event()
        return result

    monkeypatch.setattr(owner, name, once)


def test_between_two_steps_the_run_waits_and_goes_on(busy, postgres, monkeypatch):
    starting = threading.Timer(1, postgres.start)
    after(monkeypatch, Builder, "build_all", lambda: (postgres.crash(), starting.start()))
    busy.run()
    starting.join()
    assert (busy.totals(), busy.releases()) == (NEW, ["publication", "restatement"])


def test_inside_the_gate_nothing_is_released_and_nothing_is_lost(busy, bucket, postgres, monkeypatch):
    after(monkeypatch, releases, "make", lambda: (postgres.crash(), postgres.start()))
    with pytest.raises(TidegateError, match=r"The ledger at .* cannot be used"):
        busy.run()
    assert (busy.totals(), busy.totals("two_day_takings")[3], busy.releases()) == (OLD, 50, ["publication"])

    # The batches and the candidates are all on record.
    for path in (busy.root / "landing/receipts").iterdir():
        path.unlink()
    monkeypatch.setattr(Builder, "build_all", lambda self: pytest.fail("it was built again"))
    busy.run()
    assert (busy.totals(), busy.totals("two_day_takings")[3], len(busy.releases())) == (NEW, 51, 2)
    verified = busy.cli("verify")
    assert verified.status == 0, verified.out
    assert busy.cli("audit", "verify").status == 0


def test_a_run_stops_if_its_files_were_removed_while_it_had_no_lease(busy, postgres, monkeypatch):
    def outage():
        postgres.crash()
        postgres.start()
        (elsewhere := threading.Thread(target=lambda: removal.apply(busy.context()))).start()
        elsewhere.join()

    monkeypatch.setattr(removal, "_ORPHANED_AFTER_SECONDS", 0)
    after(monkeypatch, builder, "_take", outage)
    with pytest.raises(TidegateError, match="removed while the ledger was out of reach"):
        busy.run()
    assert busy.totals() == OLD
    busy.run()
    assert (busy.totals(), busy.cli("verify").status) == (NEW, 0)
