import pytest

from tests.harness import day, refused
from tests.pipeline.release.restated import BEFORE, MODEL, open_incident, publish, restate
from tidegate.errors import Refusal, TidegateError
from tidegate.operations.runs import pipeline_run, requests
from tidegate.pipeline.release import publication
from tidegate.storage.records import restatements
from tidegate.storage.records.differences import Total


def test_a_restatement_waits_and_passes_only_the_holds_that_its_incident_adopted(shop):
    incident = open_incident(shop, "takings")
    shop.cli("hold", "takings", "--reason", "wrong")
    shop.cli("suspect", "takings", "--reason", "the model", "--incident", incident)
    shop.land(2, 25)
    waiting = restate(shop, 1, 2, incident=incident).waiting
    assert (waiting.first, waiting.last, shop.totals()) == (day(1), day(2), BEFORE)
    assert [(d.product, d.partition, d.changed, d.totals) for d in waiting.differences if d.changes_rows] == [
        ("takings", day(2), 1, (Total("total", 20, 25),)),
        # A running total is not summed.
        ("two_day_takings", day(2), 1, ()),
        ("two_day_takings", day(3), 1, ()),
    ]

    shop.cli("hold", "receipts", "--reason", "another matter")
    assert refused(publish(shop, incident=incident))["takings", 2] == ["hold"]
    shop.cli("resume", "receipts", "--reason", "settled")
    assert publish(shop, incident=incident).decision.release.reason == f"incident {incident}: Takings are off"
    assert (shop.totals()[2], shop.totals("two_day_takings")) == (25, {1: 15, 2: 40, 3: 55})
    # The first day is confirmed, the second replaced, and the third was not restated.
    assert shop.labels() == {1: "good", 2: "good", 3: "suspect"}
    assert [hold["subject"] for hold in shop.json("status")["holds"]] == ["takings"]
    with shop.context().ledger.read() as tx:
        (done,) = restatements.of_incident(tx, incident)
    assert (done.state, done.release, done.differences) == ("published", 2, waiting.differences)
    with pytest.raises(Refusal, match="No restatement is waiting"):
        publish(shop, incident=incident)
    assert shop.releases() == ["publication", "restatement"]


def test_no_run_releases_what_waits_until_it_is_discarded(shop):
    shop.land(3, 33)
    restate(shop, 3, 3)
    context = shop.context()
    assert pipeline_run.find_work(context, requests.everything(context.project), thorough=False).partition_ids == []
    assert refused(shop.run())["takings", 3] == ["restatement"]
    assert "To release it all at once: tidegate publish takings" in shop.cli("status").out
    assert shop.totals() == BEFORE
    assert shop.cli("publish", "--discard").status == 2
    assert shop.cli("publish", "--discard", "--reason", "not needed").status == 0
    shop.run()
    assert shop.totals()[3] == 33


@pytest.mark.long
@pytest.mark.parametrize(
    ("move_on", "said"),
    [
        (lambda shop: (shop.land(3, 31), shop.run()), "its inputs changed after it was built"),
        (lambda shop: shop.edit(MODEL, "* 2", "* 3"), "its code or contract changed after it was built"),
        (lambda shop: (shop.land(4, 40), shop.run()), f"two_day_takings {day(4)} has since been published"),
    ],
)
def test_publish_refuses_all_of_it_once_anything_has_moved_on(shop, move_on, said):
    shop.edit(MODEL, "sum(amount)", "sum(amount) * 2")
    restate(shop, 2, 3)
    move_on(shop)
    verdicts = publish(shop).decision.verdicts
    assert any(said in objection.message for objection in verdicts["takings", day(3)].objections)
    assert BEFORE.items() <= shop.totals().items()


def test_a_late_hold_and_a_crash_both_leave_all_of_it_waiting(shop, monkeypatch):
    shop.land(2, 25)
    restate(shop, 2, 2)
    audit = publication.audit
    with monkeypatch.context() as patch:
        patch.setattr(
            publication, "audit", lambda *a: (audit(*a), shop.cli("hold", "two_day_takings", "--reason", "x"))[0]
        )
        assert publish(shop).decision.release is None
    shop.cli("resume", "two_day_takings", "--reason", "x")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(publication.emitting, "released", lambda *_: 1 / 0)
        publish(shop)
    assert shop.totals() == BEFORE
    assert publish(shop).decision.release.id == 2


def test_what_fails_its_audit_never_waits(shop):
    shop.land(2, -1)
    assert restate(shop, 2, 2).waiting is None
    with pytest.raises(Refusal):
        publish(shop)
    with pytest.raises(TidegateError, match="There is no incident 7"):
        restate(shop, 2, 2, incident=7)


@pytest.mark.long
def test_only_its_own_incident_replaces_a_restatement(shop):
    incident = open_incident(shop)
    shop.land(2, 25)
    first = restate(shop, 2, 2, incident=incident).waiting
    assert restate(shop, 2, 2, incident=incident).waiting == first
    assert refused(shop.backfill("takings", day(2), day(2)))["takings", 2] == ["restatement"]
    wider = restate(shop, 1, 2, incident=incident).decision.restatements
    assert [each.state for each in wider] == ["replaced", "waiting"]


@pytest.mark.long
def test_the_inputs_and_the_code_of_an_earlier_release(shop):
    shop.land(2, 25)
    shop.edit(MODEL, "sum(amount)", "sum(amount) * 2")
    shop.land(4, 40)
    shop.run()
    plan = shop.json("backfill", "takings", "--from", day(2), "--to", day(2), "--inputs-of", 1, "--plan")
    assert plan["downstream"] == ["two_day_takings"]
    assert {batch["id"] for batch in plan["inputs"]["batches"]} == {1, 3}
    for options, total in (({"inputs_of": 1}, 40), ({"code_of": 1}, 25), ({"inputs_of": 1, "code_of": 1}, 20)):
        restate(shop, 2, 2, **options)
        assert not publish(shop).data_said_no
        assert shop.run().decision.release is None
        assert (shop.totals()[2], shop.totals("two_day_takings")[3]) == (total, total + 30)
    found = shop.json("verify", "--rebuild")["findings"]
    assert [each for each in found if each["outcome"] == "gap"] == []
    with pytest.raises(Refusal, match=f"Release 1 did not hold takings {day(4)}"):
        restate(shop, 3, 4, inputs_of=1)


@pytest.mark.long
def test_the_commands_show_the_difference_and_publish_it(shop):
    incident = open_incident(shop, "takings")
    shop.land(2, 25)
    ran = shop.cli("backfill", "takings", "--from", day(2), "--to", day(3), "--incident", incident)
    assert (ran.status, shop.totals()) == (0, BEFORE)
    assert "total: 50 -> 55, change +5 (+10.00%)" in ran.out
    assert f'such as day "{day(2)}", town "Ely": total "20.00" -> "25.00"' in ran.out
    published = shop.json("publish")
    assert (published["release"], published["restatements"][0]["state"]) == (2, "published")
    assert shop.cli("publish").status == 1
