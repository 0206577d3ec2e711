import json

import pytest

from tests.harness import at, day, refused
from tests.pipeline.release.restated import BEFORE, exported, open_incident, publish, restate


def act(shop, *words):
    return shop.cli(*words, "--reason", "it is wrong")


def test_a_withdrawal_passes_holds_and_reaches_every_reader(shop):
    act(shop, "hold", "takings")
    act(shop, "hold", "ledger_sheet")
    one_day = ("withdraw", "takings", "--from", day(2), "--to", day(2))
    assert (len(shop.json(*one_day, "--plan")["withdrawn"]), shop.totals()) == (3, BEFORE)
    act(shop, *one_day)
    assert f"takings {day(2)} is labelled withdrawn: it is wrong." in shop.cli("status").out
    assert (shop.totals(), shop.totals("two_day_takings")) == ({1: 15, 3: 30}, {1: 15})
    assert shop.labels() == {1: "good", 2: "withdrawn", 3: "good"}
    labels = json.loads(shop.read("exports/takings.csv.labels.json"))["labels"]
    assert (len(exported(shop)), [each["label"] for each in labels]) == (2, ["good", "withdrawn", "good"])
    assert f"withdrawn: takings {day(2)} (it is wrong)" in shop.cli("gate", "takings").out
    assert shop.totals("takings", "--release", 1) == BEFORE
    assert act(shop, *one_day).status == 0
    assert shop.releases() == ["publication", "withdrawal"]
    assert "very rows that were withdrawn" in act(shop, "rollback", "takings", "--to", 1).err

    assert refused(shop.run())["takings", 2] == ["hold", "hold"]
    act(shop, "resume", "takings")
    act(shop, "resume", "ledger_sheet")
    shop.run()
    assert (shop.totals(), set(shop.labels().values()), len(exported(shop))) == (BEFORE, {"good"}, 3)


@pytest.mark.long
def test_a_restatement_brings_back_only_the_withdrawn_rows_that_it_names(shop):
    incident = open_incident(shop, "takings")
    act(shop, "withdraw", "takings", "--to", day(2))
    shop.land(2, 25)
    assert refused(restate(shop, 2, 2, incident=incident))["takings", 1] == ["withdrawn"]
    restate(shop, 1, 2, incident=incident)
    (done,) = publish(shop).decision.restatements
    assert [(each.totals[0].before, each.totals[0].after) for each in done.differences[:2]] == [(15, 15), (20, 25)]
    assert (shop.totals("two_day_takings"), set(shop.labels().values())) == ({1: 15, 2: 40, 3: 55}, {"good"})


def test_suspicion_spreads_downstream_and_lasts_until_it_is_lifted(shop):
    for _ in range(2):
        assert act(shop, "suspect", "takings", "--from", day(2), "--to", day(2)).status == 0
    assert [event["kind"] for event in shop.json("history")["events"]].count("found suspect") == 1
    shop.backfill("takings", day(2), day(2))
    assert shop.labels("two_day_takings") == {1: "good", 2: "suspect", 3: "suspect"}
    act(shop, "suspect", "takings", "--lift")
    assert set(shop.labels("two_day_takings").values()) == {"good"}
    assert act(shop, "suspect", "takings", "--from", day(9)).status == 1


def test_an_earlier_release_is_labelled_and_refused_if_it_is_suspect_too(shop):
    act(shop, "suspect", "takings", "--from", day(2), "--to", day(2))
    shop.land(2, 25)
    shop.land(4, 40)
    shop.run()
    assert set(shop.labels().values()) == {"good"}
    ran = act(shop, "rollback", "takings")
    assert (ran.status, f"takings {day(2)} is suspect there too" in ran.err) == (1, True)

    act(shop, "suspect", "takings", "--lift")
    act(shop, "withdraw", "takings", "--from", day(2), "--to", day(2))
    assert act(shop, "rollback", "takings").status == 0
    assert (shop.totals(), shop.totals("two_day_takings")) == (BEFORE, {1: 15, 2: 35, 3: 50})
    assert shop.labels() == {1: "good", 2: "stale", 3: "stale"}
    act(shop, "resume", "takings")
    assert set(shop.labels().values()) == {"good"}


def test_an_earlier_release_is_refused_if_it_is_too_old(shop):
    shop.append("contracts/takings.odcs.yaml", "slaProperties:\n  - {property: freshness, value: 36, unit: h}\n")
    shop.land(4, 40)
    with at("05 06:00"):
        shop.run()
        assert shop.cli("rollback", "takings", "--plan").status == 0
    with at("05 13:00"):
        assert "would be 1 d 13 h old, and its contract allows 1 d 12 h" in act(shop, "rollback", "takings").err


@pytest.mark.long
def test_the_jobs_need_only_the_ledger(shop):
    from tidegate.frontends.dagster.factory import build_definitions

    shop.write("contracts/takings.odcs.yaml", "half: [edited")
    definitions = build_definitions(shop.root)

    def launch(job, **form):
        config = {"ops": {f"{job}_form": {"config": {"product": "takings", "reason": "it is wrong", **form}}}}
        assert definitions.resolve_job_def(job).execute_in_process(config).success

    launch("label_suspect", last=day(2))
    launch("lift_suspicion", last=day(1))
    launch("withdraw", first=day(3))
    assert shop.labels() == {1: "good", 2: "suspect", 3: "good"}
    launch("withdraw", first=day(3), preview=False)
    launch("lock_period", through=day(1))
    assert (shop.labels()[3], shop.json("status")["locks"]) == ("withdrawn", {"takings": day(1)})
