"""Monitors in a whole project: what is stopped, who is told, and what an answer changes."""

import shutil
from functools import partial

import pytest

from tests.conftest import copy_of
from tests.docs.pages import ROOT
from tests.frontends.console.support import client
from tests.harness import Shop, at, day, refused, shared
from tidegate import clock
from tidegate.pipeline.alerting.alert_context import AlertContext
from tidegate.pipeline.alerting.causes import current_causes
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.records.state import read_state

WHY = ("--reason", "we looked")


def land(shop, number, factor=1, rows=None):
    rows = rows or 60 + number % 2
    shop.land(number, *(round(factor * (10 + (number * 7 + n * n * 13) % 997 / 50), 2) for n in range(rows)))


@pytest.fixture(scope="module")
def nine_days(parsed_shop, tmp_path_factory):
    shop = copy_of(parsed_shop, tmp_path_factory.mktemp("monitored"))
    shop.edit("tidegate.yaml", "sensitivity: off", "sensitivity: normal")
    for number in range(1, 10):
        land(shop, number)
    assert not shop.run().data_said_no
    assert set(shop.labels().values()) == {"good"}
    return shop.root


@pytest.fixture
def shop(nine_days, tmp_path):
    return copy_of(nine_days, tmp_path)


def effects(shop):
    return [(each["table"], each["partition"], each["effect"]) for each in shop.json("monitor", "list")]


def test_a_lasting_shift_is_one_alert_and_one_question(shop):
    land(shop, 10, 100)
    land(shop, 11, 100)
    assert len(shop.run().quarantined) == 2
    (cause,) = current_causes(shop.context())
    assert cause.details[0].message.removeprefix(f"{day(11)}: ") in (ROOT / "README.md").read_text()
    assert "tidegate monitor once receipts 2026-05-10" in shop.cli("quarantine", "show", cause.batch_ids[0]).out
    assert "Name one: 2026-05-10, 2026-05-11" in shop.cli("monitor", "normal", "receipts", *WHY).err

    shop.cli("site")
    page = shop.read("site/table-receipts.html")
    assert "cents for euros?" in page
    assert 'class="band"' in page
    browser = client(shop, "respond")
    for address in (f"/batch-{cause.batch_ids[0]}", "/alert-1", "/table-receipts.html"):
        page = browser.get(address).text
        assert 'class="band"' in page
        assert all(
            f"do-monitor_{each}?table=receipts&amp;partition={day(10)}" in page for each in ("once", "normal", "fault")
        )

    assert shop.cli("monitor", "normal", "receipts", day(10), *WHY).status == 0
    land(shop, 12, 100)
    assert not shop.run().data_said_no
    assert shop.labels() == dict.fromkeys(range(1, 13), "good")
    assert {effect for _, _, effect in effects(shop)} == {"passed"}
    assert current_causes(shop.context()) == []


def test_once_lets_one_load_through_and_a_fault_stays_out(shop):
    land(shop, 10, 100)
    land(shop, 11, 100)
    shop.run()
    shop.cli("monitor", "once", "receipts", day(10), *WHY)
    assert effects(shop) == [("receipts", day(10), "passed"), ("receipts", day(11), "blocks")]
    shop.cli("monitor", "fault", "receipts", *WHY)
    shop.edit("tidegate.yaml", "sensitivity: normal", "sensitivity: off")
    assert [batch.partition for batch in shop.run().quarantined] == [day(11)]
    assert max(shop.totals()) == 10


@pytest.mark.parametrize(("answer", "label"), [("once", "good"), ("fault", "suspect")])
def test_an_answer_to_a_warning_changes_the_label(shop, answer, label):
    land(shop, 10, rows=36)
    shop.run()
    assert shop.labels()[10] == "provisional"
    shop.cli("monitor", answer, "receipts", *WHY)
    assert shop.labels()[10] == label


def test_a_fault_in_a_model_is_stopped_at_its_product(shop):
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "100 * sum(amount)")
    land(shop, 10)
    assert refused(shop.run()) == {("takings", 10): ["monitor.total.level"], ("two_day_takings", 10): ["upstream"]}
    assert [cause.table for cause in current_causes(shop.context())] == ["takings"]
    shop.cli("monitor", "normal", "takings", *WHY)
    assert not shop.run().data_said_no
    assert shop.labels("two_day_takings")[10] == "good"


def test_when_every_partition_is_stopped_the_alert_names_what_readers_have(shop):
    context, every = shop.context(), tuple(map(day, range(1, 10)))
    with context.ledger.read() as tx:
        alerting = AlertContext(tx, context, read_state(tx))
        cause = partial(alerting.cause, AlertKind.BLOCKED_RULE, "takings", "", clock.now(), partitions=every)
        assert cause(blocking=True).last_good.startswith(day(9))
        assert cause(blocking=False).last_good == "none"


def test_without_the_setting_they_only_record_and_replay_shows_what_one_would_do(shop):
    shop.edit("tidegate.yaml", "monitors: {sensitivity: normal}\n", "")
    land(shop, 10, 100)
    assert not shop.run().data_said_no
    assert (shop.labels()[10], current_causes(shop.context())) == ("good", [])
    assert ("receipts", day(10), "recorded") in effects(shop)
    assert shop.json("replay", "receipts", "--from", day(9))["breaches"] == []
    (breach,) = shop.json("replay", "receipts", "--from", day(9), "--sensitivity", "low")["breaches"]
    assert (breach["partition"], breach["results"][0]["rule"]) == (day(10), "monitor.amount.level")


def test_a_feed_that_is_later_than_usual_warns_until_it_comes(empty_shop, intake):
    shop = empty_shop
    shop.edit("tidegate.yaml", "sensitivity: off", "sensitivity: normal")
    for number in range(1, 9):
        with at(f"{number + 1:02} 06:00"):
            shop.land(number, number)
            intake(shop)
    with at("10 09:00"):
        assert [miss.kind for miss in shop.run().misses] == ["unusually late"]
        assert [cause.title for cause in current_causes(shop.context())] == [
            "receipts (2026-05-09) is later than usual"
        ]
        shop.land(9, 9)
        assert shop.run().misses == []


def test_a_repeated_load_is_stopped_after_init_alone(tmp_path):
    shop = Shop(shutil.copytree(shared("cases/repeated-load"), tmp_path / "case"))
    assert shop.cli("init").status == 0
    assert not shop.run().data_said_no
    shop.append("data/lines.csv", "a,10\na,20\nb,5\n")
    assert len(shop.run().quarantined) == 1
    assert "loaded" in shop.cli("quarantine", "list").out
    assert shop.rows("select sum(revenue)::int from rev") == [(35,)]
    shop.edit("tidegate.yaml", "sensitivity: normal", "sensitivity: normal, overrides: {lines.amuont: off}")
    assert "lines.amuont, which is no table or column" in shop.cli("validate").out
