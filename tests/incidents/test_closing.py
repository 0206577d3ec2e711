"""Promise 8: an incident closes on proof, never on a green run."""

import shutil

import dagster as dg
import pytest

from tests.harness import day
from tests.incidents.support import MODEL, declare, do, left, notices, record, refresh, settle
from tests.pipeline.delivery.consumers import declare as declare_copies
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.incidents.lifecycle import relapses

BOTH = ("ledger_sheet", "own_sheet")


@pytest.fixture
def closed(restated):
    shutil.copy(restated.root / "own.csv", restated.root / "old.csv")
    refresh(restated)
    settle(restated, *BOTH)
    assert left(restated) == set()
    return restated


def test_a_green_rerun_of_the_same_rows_is_no_correction(shop):
    declare(shop)
    shop.append(MODEL, "-- fixed\n")
    assert not shop.backfill("takings", day(2), day(2)).data_said_no
    assert ("correction", "takings") in left(shop)
    assert "no correction to agree to" in do(shop, "sign-off", 1, "ledger_sheet", status=1).err


@pytest.mark.long
def test_it_lists_all_that_is_left_and_closes_when_nothing_is(restated):
    do(restated, "irreversible", 1, "A report was sent", "--owner", "finance")
    do(restated, "unknown", 1, "Did April have it too?")
    assert "tidegate incident review 1 coverage --reason" in do(restated, "close", 1, status=1).out
    assert left(restated) == {
        ("proof", "own_sheet"),
        *((condition, name) for condition in ("task", "agreement") for name in BOTH),
        ("irreversible", "irreversible-1"),
        *(("unknown", key) for key in ("coverage", "cause", "unknown-1")),
    }
    settle(restated, *BOTH)
    do(restated, "review", 1, "irreversible-1", "--reason", "It was sent again")
    assert "It holds release 1." in do(restated, "close", 1, status=1).out
    (restated.root / "own.csv").unlink()
    assert left(restated) == {("proof", "own_sheet")}
    refresh(restated)
    assert left(restated) == set()
    assert (record(restated)["state"], restated.json("status")["holds"]) == ("closed", [])


def test_a_managed_copy_is_read_and_not_taken_on_its_record(restated):
    refresh(restated)
    settle(restated, *BOTH)
    restated.cli("deliver")
    restated.edit("exports/takings.csv", "16.00", "20.00")
    assert left(restated) == {("proof", "ledger_sheet")}


def test_each_owner_is_told_once_at_each_moment_how_far_the_figures_were_off(closed):
    closed.cli("deliver")
    assert left(closed) == set()
    assert sorted(notices(closed)) == sorted(
        f"Notice of {moment} to {owner}, for {name}."
        for name, owner, own in zip(BOTH, ("finance", "tills"), ("correction", "pending correction"), strict=True)
        for moment in ("containment", own, "closure")
    )
    told = closed.read("notices.txt")
    assert f"ledger_sheet had wrong rows of takings {day(2)}, from " in told
    assert "total was overstated by GBP 4 (25.00%): GBP 20, where GBP 16 is right" in told
    assert "Refresh your data from it" in told
    assert "ledger_sheet: incident 1 is corrected" in told
    assert "own_sheet: incident 1 has a correction, and you still have the bad rows" in told
    # The correction measures the error, and calls nobody out.
    levels = [record(closed)[name] for name in ("error_percent", "severity", "peak_severity")]
    assert (levels, "SEV1" in told) == (["25.0000", "SEV3", "SEV1"], False)


def test_a_query_stands_in_for_the_retry_and_a_notice_for_a_small_incident(shop):
    declare_copies(shop, board={"query": "select sum(total) as total from takings", "expect": "total < 65"})
    shop.append("tidegate.yaml", "incidents: {notice_is_enough: true, severity: {}}\n")
    shop.context()
    declare(shop)
    shop.land(2, 21)
    shop.run()
    do(shop, "unknown", 1, "--owner", "finance", "--next-check", "2099-01-01")
    assert left(shop) == {("proof", "board"), ("task", "ledger_sheet")}
    do(shop, "update", 1, "--severity", "SEV2")
    assert {("agreement", "board"), ("agreement", "ledger_sheet")} < left(shop)


def test_an_agreement_does_not_cover_a_later_correction(restated):
    settle(restated, *BOTH)
    restated.cli("resume", "takings", "--reason", "x")
    restated.land(2, 17)
    restated.run()
    refresh(restated)
    assert {condition for condition, _ in left(restated)} == {"task", "agreement"}


def test_the_sensor_reopens_it_when_a_copy_goes_back(closed):
    definitions = build_definitions(closed.root)

    def tick():
        context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), definitions=definitions)
        [request] = definitions.resolve_sensor_def("incident_watch").evaluate_tick(context).run_requests
        assert definitions.resolve_job_def("recheck_incidents").execute_in_process().success
        return request.run_key

    quiet = tick()
    assert record(closed)["state"] == "closed"
    shutil.copy(closed.root / "old.csv", closed.root / "own.csv")
    assert tick() != quiet
    assert "Reopened: own_sheet has gone back to release 1." in do(closed, "show", 1).out
    refresh(closed)
    assert {condition for condition, _ in left(closed)} == {"task", "agreement"}


def test_a_copy_that_only_lags_does_not_reopen_it_and_a_gap_does(closed):
    closed.land(4, 40)
    closed.run()
    relapses.read_copies(closed.context())
    assert relapses.reopen_if_relapsed(closed.context(), 1) == []
    closed.edit("own.csv", "16.00", "61.00")
    relapses.read_copies(closed.context())
    assert "found a gap in own_sheet" in relapses.reopen_if_relapsed(closed.context(), 1)[0]


def test_another_affected_reader_reopens_it(closed):
    added = closed.cli("lineage", "add-reader", "bids", "--reads", "takings", "--owner", "tills", "--reason", "x")
    assert "Incident 1 is reopened. bids was affected too." in added.out


def test_one_that_was_corrected_cannot_be_dismissed(restated):
    assert "closes on proof" in do(restated, "dismiss", 1, "--reason", "x", status=1).err


@pytest.mark.parametrize("by_hand", [False, True])
def test_reopening_tells_nobody_that_it_is_corrected(closed, by_hand):
    shutil.copy(closed.root / "old.csv", closed.root / "own.csv")
    ran = do(closed, "reopen", 1, "--reason", "too high") if by_hand else closed.cli("verify", "--copy", "own_sheet")
    told = ran.err + closed.cli("deliver").err
    own = "your data is unverified" if by_hand else "you still have the bad rows"
    assert ("is corrected" in told, f"own_sheet: incident 1 is reopened, and {own}" in told) == (False, True)
    refresh(closed)
    ran = closed.cli("verify", "--copy", "own_sheet")
    assert "own_sheet: incident 1 is corrected" in ran.err + closed.cli("deliver").err
