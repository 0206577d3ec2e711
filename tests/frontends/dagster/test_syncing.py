"""Dagster shows what the ledger holds, whichever command changed it."""

import shutil

import dagster as dg
import pytest

from tests.frontends.dagster.pages import RECEIPTS, SHEET, TAKINGS, WAREHOUSE, Pages
from tests.harness import day
from tests.incidents.support import declare
from tests.pipeline.delivery.consumers import declare as declare_copies

GREEN, MATCHES = dict.fromkeys((1, 2, 3), "green"), "matches_published"


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def pages(shop, instance):
    # The fixture's folder has moved, so its copies are due again.
    assert shop.cli("deliver").status == 0
    return Pages(shop, instance)


def act(shop, *words):
    ran = shop.cli(*words, "--reason", "it is doubled")
    assert ran.status == 0, ran.err


def test_a_backfill_from_a_products_page_fails_with_the_bad_day_red_and_its_rows_shown(shop, pages):
    shop.land(4, 40)
    shop.land(5, 50, state="lost")
    assert not pages.materialize([TAKINGS], 4, 6).success
    assert pages.days(RECEIPTS) == pages.days(TAKINGS) == GREEN | {4: "green", 5: "red"}
    assert "is in quarantine" in pages.facts(TAKINGS, 5)["reason"]
    for key, check in ((RECEIPTS, "values"), (TAKINGS, "gate")):
        assert pages.check(key, check) == "failed"
        assert [row["state"] for row in pages.listed(key, check, "failing rows")] == ["lost"]


def test_a_check_stays_failed_while_an_earlier_day_is_quarantined_and_fails_no_later_run(shop, pages):
    shop.land(4, 40, state="lost")
    assert not pages.materialize([RECEIPTS], 4).success
    shop.land(5, 50)
    assert pages.materialize([RECEIPTS], 5).success
    assert pages.check(RECEIPTS, "values") == "failed"
    assert pages.evaluation(RECEIPTS, "values").description.endswith(f"broken on {day(4)}")
    act(shop, "quarantine", "reject", shop.json("quarantine", "list")[0]["id"])
    pages.tick()
    assert (pages.check(RECEIPTS, "values"), pages.days(RECEIPTS)) == ("succeeded", GREEN | {5: "green"})


def test_each_quarantined_day_shows_rows_however_many_another_has(shop, pages):
    shop.land(4, 40, state="lost")
    shop.land(5, *range(40), state="lost")
    shop.run()
    pages.tick()
    files = [row["file"] for row in pages.listed(RECEIPTS, "values", "failing rows")]
    assert (files.count(f"{day(4)}.csv"), files.count(f"{day(5)}.csv")) == (1, 12)


@pytest.mark.parametrize(
    ("words", "red", "label"),
    [
        (["withdraw", "takings", "--from", day(2), "--to", day(2)], {2}, "withdrawn"),
        (["suspect", "takings", "--from", day(2), "--to", day(2)], {2}, "suspect"),
        (["quarantine", "add", 3], {2}, "suspect"),
        (["hold", "takings"], {1, 2, 3}, "good"),
    ],
)
def test_what_a_command_finds_wrong_is_red_with_its_label_and_reason(shop, pages, words, red, label):
    assert pages.materialize([TAKINGS], 1, 3).success
    act(shop, *words)
    assert pages.launch("retention", preview=True).success
    assert {n for n, colour in pages.days(TAKINGS).items() if colour == "red"} >= red
    assert (pages.facts(TAKINGS, 2)["label"], pages.check(TAKINGS, "gate")) == (label, "failed")
    assert ("found bad" if "quarantine" in words else "it is doubled") in pages.facts(TAKINGS, 2)["reason"]
    assert pages.tick() == "Nothing has changed."
    (marking,) = pages.instance.get_runs(dg.RunsFilter(job_name="not_fit_to_read"))
    assert f"takings {day(2)}: " in pages.instance.all_logs(marking.run_id)[0].message


def test_materialising_a_withdrawn_day_fails_and_a_resumed_one_is_green_again(shop, pages):
    pages.tick()
    act(shop, "withdraw", "takings", "--from", day(3), "--to", day(3))
    assert not pages.materialize([TAKINGS], 3).success
    assert pages.days(TAKINGS)[3] == "red"
    act(shop, "resume", "takings")
    shop.land(3, 33)
    shop.run()
    pages.tick()
    assert (pages.days(TAKINGS), pages.check(TAKINGS, "gate")) == (GREEN, "succeeded")
    assert pages.facts(TAKINGS, 3) == {"dagster/partition_row_count": 1, "release": 3, "label": "good"}


def test_a_day_that_a_playbook_publishes_is_materialised_by_its_run(shop, pages):
    steps = "[{id: again, action: backfill}, {id: out, action: publish}]"
    shop.write("incident_playbooks/mine.yaml", f"class: missing-partition\nsteps: {steps}\n")
    form = {"product": "takings", "first": day(4), "failure": "missing-partition", "title": "No takings"}
    assert pages.launch("open_incident", **form).success
    shop.land(4, 40)
    ran = pages.launch("run_playbook", incident=1, preview=False)
    assert (ran.success, shop.totals().get(4), pages.days(TAKINGS).get(4)) == (True, 40, "green")
    assert pages.materializations(TAKINGS)[0].run_id == ran.run_id


def test_a_bad_file_leaves_correct_copies_green_and_records_no_write(shop, pages):
    shop.land(4, 40)
    assert pages.materialize(None, 4).success
    shop.land(5, 50, state="lost")
    ran = pages.materialize(None, 5)
    assert (ran.success, pages.colour(SHEET), pages.check(SHEET, MATCHES)) == (False, "green", "succeeded")
    written, before = shop.root / "exports/takings.csv", len(pages.materializations(SHEET))
    stamp = written.stat().st_mtime_ns
    assert pages.materialize(None, 2).success
    assert (written.stat().st_mtime_ns, len(pages.materializations(SHEET))) == (stamp, before)


def test_a_copy_that_a_failed_run_wrote_needs_one_event_for_its_next_delivery(shop, pages):
    shop.land(4, 40)
    shop.land(5, 50, state="lost")
    assert not pages.materialize(None, 4, 5).success
    act(shop, "suspect", "takings", "--from", day(2), "--to", day(2))
    pages.tick()
    assert (pages.colour(SHEET), pages.tick()) == ("green", "Nothing has changed.")


def test_a_gap_that_closing_finds_shows_on_that_copy_alone(shop, instance):
    declare_copies(shop, other={"copy": "exports/other.csv"})
    shop.run()
    pages = Pages(shop, instance)
    incident = declare(shop)
    shop.edit("exports/takings.csv", "30", "31")
    assert not pages.launch("close_incident", incident=incident).success
    assert (pages.colour(SHEET), pages.check(SHEET, MATCHES)) == ("red", "failed")
    assert "differs from release 1" in pages.listed(SHEET, MATCHES, "findings")[0]["finding"]
    assert pages.check(dg.AssetKey(["copies", "other"]), MATCHES) == "succeeded"


@pytest.mark.parametrize("chosen", [[SHEET], None])
def test_materialising_an_edited_copy_writes_it_again(shop, pages, chosen):
    right = shop.read("exports/takings.csv")
    shop.edit("exports/takings.csv", "30", "31")
    ran = pages.materialize(chosen, 3)
    assert (ran.success, shop.read("exports/takings.csv"), pages.check(SHEET, MATCHES)) == (True, right, "succeeded")
    assert pages.materializations(SHEET)[0].run_id == ran.run_id != pages.materializations(WAREHOUSE)[0].run_id


def test_materialising_a_file_that_has_just_landed_takes_it_in_or_fails(shop, pages):
    shop.edit("tidegate.yaml", "settle_seconds: 0", "settle_seconds: 3600")
    shop.land(4, 40)
    assert pages.materialize([RECEIPTS], 4).success
    assert pages.days(RECEIPTS).get(4) == "green"
    landed = shop.land(5, 50)
    assert not pages.materialize([RECEIPTS], 5, **{"dagster/schedule_name": "theirs"}).success
    with landed.open("a"):
        assert not pages.materialize([RECEIPTS], 5).success
    assert 5 not in pages.days(RECEIPTS)


def test_a_wiped_asset_is_shown_again_a_few_partitions_at_a_time(shop, pages, instance, monkeypatch):
    act(shop, "suspect", "takings", "--from", day(2), "--to", day(2))
    pages.tick()
    instance.wipe_assets([TAKINGS])
    monkeypatch.setattr("tidegate.frontends.dagster.automation.triggers._MOST_A_TICK", 2)
    pages.tick()
    assert pages.days(TAKINGS) == {2: "red", 3: "green"}
    pages.tick()
    assert (pages.days(TAKINGS), pages.check(TAKINGS, "gate")) == (GREEN | {2: "red"}, "failed")
    assert pages.tick() == "Nothing has changed."


def test_an_instance_with_events_of_its_own_is_told_only_what_differs(shop, pages, instance):
    for number in (1, 2, 7):
        facts = {"dagster/partition_row_count": 1, "release": 1, "label": "good"}
        instance.report_runless_asset_event(dg.AssetMaterialization(TAKINGS, partition=day(number), metadata=facts))
    act(shop, "suspect", "takings", "--from", day(2), "--to", day(2))
    pages.tick()
    assert pages.days(TAKINGS) == GREEN | {2: "red", 7: "red"}
    assert [each.partition_key for each in pages.materializations(TAKINGS)] == [day(n) for n in (3, 7, 2, 1)]


def test_a_run_that_crashes_leaves_what_is_published_green(shop, pages, monkeypatch):
    pages.tick()
    monkeypatch.setattr("tidegate.operations.runs.pipeline_run.take_in", lambda *_: 1 / 0)
    ran = pages.materialize(None, 3, 4)
    assert (ran.success, ran.get_asset_materialization_events()) == (False, [])
    assert (pages.days(TAKINGS), pages.colour(SHEET), pages.check(TAKINGS, "gate")) == (GREEN, "green", "succeeded")


@pytest.mark.long
def test_a_run_with_nothing_to_do_shows_what_commands_changed_and_otherwise_loads_no_dagster(shop):
    folder = shop.root / ".tidegate/dagster"

    def shown_after_a_run():
        shop.cli("run")
        with dg.DagsterInstance.from_config(str(folder)) as instance:
            return Pages(shop, instance).days(TAKINGS)

    shop.land(4, 40)
    assert shop.cli("run").status == 0
    code = (
        "import sys; from tidegate.frontends.cli.main import execute; execute(['run'])\n"
        "print('dagster' in sys.modules or 'sqlglot' in sys.modules)"
    )
    assert shop.start(code=code).communicate()[0].endswith("False\n")
    act(shop, "suspect", "takings", "--from", day(2), "--to", day(2))
    assert shown_after_a_run() == GREEN | {2: "red", 4: "green"}
    shutil.rmtree(folder)
    assert shown_after_a_run() == GREEN | {2: "red", 4: "green"}
