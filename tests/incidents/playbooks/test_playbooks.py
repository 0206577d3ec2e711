"""Each class of incident, from its opening to its closure, by its own playbook."""

import pytest

from tests.harness import at, day
from tests.incidents.support import MODEL, declare, do, left, notices, record, settle
from tests.pipeline.delivery.consumers import totals_in
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.incidents.playbooks.definition import playbook_for
from tidegate.project.settings.incidents import IncidentClass
from tidegate.project.settings.settings_file import find_project

SHEET = "exports/takings.csv"


def stops_at(shop, *options):
    ran = shop.cli("incident", "run", 1, *options, "--json")
    assert ran.status == 0, ran.err
    return ran.json["next"] and ran.json["next"]["step"]


def finish(shop):
    settle(shop)
    assert (stops_at(shop), record(shop)["state"], shop.json("status")["holds"]) == (None, "closed", [])


def test_the_five_defaults_differ(shop):
    books = [playbook_for(find_project(shop.root), failure) for failure in IncidentClass]
    assert [problems for _, problems in books] == [[]] * 5
    assert len({(book.steps[0].action, book.steps[0].choose) for book, _ in books}) == 5


@pytest.mark.long
def test_wrong_value_serves_an_earlier_release_and_restates(shop):
    shop.land(2, 200)
    shop.run()
    declare(shop)
    assert "Nothing was changed" in do(shop, "run", 1, "--plan").out
    assert (stops_at(shop), shop.totals()[2]) == ("contain", 200)
    assert stops_at(shop, "--choose", "serve-earlier") == "cause"
    assert (shop.totals()[2], shop.labels()[2], totals_in(shop, SHEET)[2]) == (20, "stale", 20)
    assert ("correction", "takings") in left(shop)
    do(shop, "cause", 1, "A till sent pence")
    shop.land(2, 22)
    do(shop, "done", 1, "fix")
    assert (stops_at(shop, "--approve", "publish"), shop.totals()[2]) == ("publish", 20)
    planned = shop.json("incident", "run", 1, "--approve", "publish", "--plan")["effect"]
    assert shop.json("publish", "--plan")["effect"][:3] == planned[:3]
    assert "Would publish restatement 1" in planned[0]
    assert "Would lift the hold on takings" in "\n".join(planned)
    assert (stops_at(shop, "--approve", "publish"), shop.totals()[2]) == ("agree", 22)
    finish(shop)


@pytest.mark.long
def test_duplicate_quarantines_the_file_that_came_twice(shop):
    shop.land(2, 20, suffix="-again")
    shop.run()
    declare(shop, "duplicate", "receipts")
    assert (stops_at(shop), shop.labels()[2]) == ("grain", "suspect")
    for batch in shop.json("quarantine", "list"):
        shop.cli("quarantine", "reject" if "again" in batch["name"] else "release", batch["id"], "--reason", "x")
    do(shop, "cause", 1, "The till sent it twice")
    do(shop, "done", 1, "deduplicate")
    assert stops_at(shop) == "publish"
    assert (stops_at(shop, "--approve", "publish"), shop.totals()[2]) == ("acted-twice", 20)
    do(shop, "done", 1, "acted-twice")
    finish(shop)
    assert len(shop.json("incident", "list", "--all")) == 1


@pytest.mark.long
def test_a_bad_batch_can_stay_if_the_restated_model_copes_with_it(shop):
    shop.land(2, 20, suffix="-again")
    shop.run()
    declare(shop, "duplicate", "receipts")
    shop.edit("dbt_project/models/paid_receipts.sql", "state = 'paid'", "state = 'paid' and receipt not like '%again%'")
    assert ("correction", "receipts") in left(shop)
    shop.restate("takings", day(2), day(2), incident=1)
    assert (shop.cli("publish", "--incident", 1).status, shop.totals()[2]) == (0, 20)
    settle(shop)
    assert left(shop) == set()


@pytest.mark.long
def test_missing_partition_pauses_nothing_and_waits_for_the_data(shop):
    declare(shop, "missing-partition", "takings", 4)
    assert (stops_at(shop), shop.json("status")["holds"]) == ("warn", [])
    do(shop, "done", 1, "warn")
    do(shop, "done", 1, "ask")
    assert f"takings {day(4)} is not published" in do(shop, "run", 1, status=1).err
    shop.land(4, 40)
    assert (stops_at(shop), totals_in(shop, SHEET)[4]) == ("agree", 40)
    assert notices(shop) == ["Notice of correction to finance, for ledger_sheet."]
    finish(shop)


@pytest.mark.long
def test_stale_stops_one_delivery_and_catches_up(shop):
    shop.append("contracts/receipts.odcs.yaml", "slaProperties: [{property: freshness, value: 30, unit: h}]\n")
    with at("05 09:00"):
        shop.run()
    with at("05 11:00"):
        declare(shop, "stale", "takings", 3)
        assert record(shop)["signalled_at"] < record(shop)["opened_at"]
        do(shop, "contain", 1, "stop-delivery", "--copy", "ledger_sheet")
        assert stops_at(shop) == "machinery"
        assert ("correction", "takings") in left(shop)
        shop.land(4, 40)
        shop.run()
        assert 4 not in totals_in(shop, SHEET)
        assert (stops_at(shop), totals_in(shop, SHEET)[4]) == ("agree", 40)
        finish(shop)


@pytest.mark.long
def test_exposure_withdraws_at_once(shop):
    shop.edit(MODEL, "day, town,", "day, town || ' (PIN 4711)' as town,")
    shop.backfill("takings", day(2), day(2))
    declare(shop, "exposure")
    assert stops_at(shop) == "privacy"
    assert ("4711" in shop.read(SHEET), shop.labels()[2]) == (False, "withdrawn")
    shop.edit(MODEL, "town || ' (PIN 4711)' as town", "town")
    for step in ("privacy", "recall", "remove"):
        do(shop, "done", 1, step)
    assert stops_at(shop) == "publish"
    assert stops_at(shop, "--approve", "publish") == "agree"
    assert shop.rows("select distinct town from takings") == [("Ely",)]
    assert shop.cli("breach", "assess", 1, "--not-a-breach", "--reason", "It is a door's code").status == 0
    finish(shop)


@pytest.mark.parametrize(
    ("steps", "says"),
    [
        ("[{id: a, action: paws}]", "mine.yaml:2: steps.0.action is not valid"),
        ("[{id: a}]", "exactly one of"),
        ("[{id: a, task: x}, {id: a, task: y}]", "Two steps are named a"),
    ],
)
def test_a_broken_playbook_fails_validate_and_the_default_stands_in(shop, steps, says):
    shop.write("incident_playbooks/mine.yaml", f"class: wrong-value\nsteps: {steps}\n")
    declare(shop)
    advice = do(shop, "next", 1).out
    assert (says in advice, "Contain it" in advice) == (True, True)
    validated = shop.cli("validate")
    assert (validated.status, says in validated.err) == (2, True)


@pytest.mark.long
def test_a_projects_own_playbook_runs_as_a_dagster_job(shop):
    steps = "[{id: stop, action: pause}, {id: ring, task: 'Ring {table} {0}'}, {id: end, action: close}]"
    shop.write("incident_playbooks/mine.yaml", f"class: duplicate\nsteps: {steps}\n")
    definitions = build_definitions(shop.root)

    def launch(job, **form):
        config = {"ops": {f"{job}_form": {"config": form}}}
        return definitions.resolve_job_def(job).execute_in_process(config, raise_on_error=False).success

    assert launch("open_incident", product="takings", first=day(2), failure="duplicate", title="Twice", actor="tills")
    assert (launch("run_playbook", incident=1), record(shop)["holds"]) == (True, [])
    assert launch("run_playbook", incident=1, preview=False)
    assert "Ring takings {0}" in do(shop, "next", 1).out
    assert launch("note_incident", incident=1, text="A replay?", kind="hypothesis")
    assert not launch("close_incident", incident=1)
    assert not launch("sign_off", incident=1, consumer="ledger_sheet")
    assert launch("dismiss_incident", incident=1, reason="It is right")
    assert launch("reopen_incident", incident=1, reason="It is not")
    assert (record(shop)["state"], record(shop)["timeline"][0]["actor"]) == ("open", "tills")
