"""The nine promises, on each engine. Runs are slow on Spark, so each story serves several."""

import shutil

import pytest

from tests.conftest import copy_of
from tests.harness import day, refused, released
from tests.incidents.support import declare, left, settle
from tests.pipeline.release.test_gate_promises import BEFORE, meanwhile
from tidegate.pipeline.verify.stored import damaged_files
from tidegate.storage.records import releases

pytestmark = pytest.mark.long


class Killed(BaseException):
    pass


@pytest.fixture
def shop(shop, engine):
    shop.append("tidegate.yaml", engine)
    return shop


@pytest.fixture(scope="module")
def restated_once(published_shop, engine, tmp_path_factory):
    """Incident 1: takings of 2 May were 20, and release 2 made them 16. What stood in its way before is kept."""
    shop = copy_of(published_shop, tmp_path_factory.mktemp("restated"))
    shop.append("tidegate.yaml", engine)
    declare(shop)
    shop.land(2, 16)
    before = {
        "left": left(shop),
        "labels": shop.labels(),
        "files": {each.key for each in shop.context().store.listing()},
    }
    shop.restate("takings", day(2), day(2), incident=1)
    assert shop.cli("publish", "--incident", 1).status == 0
    return shop.root, before


@pytest.fixture
def restated(restated_once, tmp_path):
    return copy_of(restated_once[0], tmp_path)


def test_nothing_unaudited_is_readable(shop):
    crashes = "total < 0 or case when total = 666 then cast(town as int) end = 1"
    shop.edit("contracts/takings.odcs.yaml", "total < 0", crashes)
    shop.land(4, -7)
    shop.land(5, 666)
    shop.land(6, 60, state="lost")
    report = shop.run(day(4), day(6))
    verdicts = report.decision.verdicts
    blocking = [[result.outcome for result in verdicts["takings", day(n)].results if result.blocks] for n in (4, 5)]
    assert blocking == [["failed"], ["errored"]]
    assert [batch["partition"] for batch in shop.json("quarantine", "list")] == [day(6)]
    assert shop.totals() == BEFORE


def test_a_release_is_all_or_nothing_a_hold_wins_and_running_again_changes_nothing(shop, monkeypatch):
    def killed_before_the_commit(*arguments, make=releases.make):
        make(*arguments)
        raise Killed

    shop.land(4, 40)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(releases, "make", killed_before_the_commit)
        shop.run()
    assert shop.totals() == BEFORE and 4 not in shop.totals("two_day_takings")

    meanwhile(monkeypatch, lambda: shop.cli("hold", "takings", "--reason", "looks odd"))
    assert refused(shop.run())["takings", 4] == ["hold"]
    assert shop.totals() == BEFORE

    shop.cli("resume", "takings", "--reason", "it was fine")
    assert released(shop.run()) == {("takings", 4), ("two_day_takings", 4)}
    assert (shop.totals()[4], shop.totals("two_day_takings")[4]) == (40, 70)
    stored = list(shop.context().store.listing())
    assert not released(shop.run())
    assert (len(shop.releases()), list(shop.context().store.listing())) == (2, stored)


def test_every_version_can_be_rebuilt(restated):
    ran = restated.cli("verify", "takings", "--rebuild", "--from", day(2), "--to", day(2))
    assert ran.status == 0 and "came out the same" in ran.out, ran.out + ran.err


def test_evidence_is_never_overwritten(restated, restated_once):
    context = restated.context()
    assert restated_once[1]["files"] < {each.key for each in context.store.listing()}
    assert not damaged_files(context)
    assert (restated.totals("takings", "--release", 1)[2], restated.totals()[2]) == (20, 16)


def test_unknown_is_said_aloud(restated):
    shutil.rmtree(restated.root / "exports")
    ran = restated.cli("verify", "--copy", "ledger_sheet", "--json")
    assert (ran.status, [each["outcome"] for each in ran.json["findings"]]) == (1, ["unverified"])


def test_an_incident_closes_on_proof(restated, restated_once):
    assert ("correction", "takings") in restated_once[1]["left"]
    settle(restated)
    restated.cli("deliver")
    restated.edit("exports/takings.csv", "16.00", "20.00")
    assert left(restated) == {("proof", "ledger_sheet")}
    restated.edit("exports/takings.csv", "20.00", "16.00")
    assert left(restated) == set()


def test_what_it_says_is_so(restated, restated_once):
    assert restated_once[1]["labels"] == {1: "good", 2: "suspect", 3: "good"}
    assert restated.labels() == restated.labels("two_day_takings") == {1: "good", 2: "good", 3: "good"}
    assert restated.totals("two_day_takings") == {1: 15, 2: 31, 3: 46}
    assert f"{day(2)},Ely,16.00" in restated.read("exports/takings.csv")
