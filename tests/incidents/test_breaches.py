import csv

import pytest

from tests.conftest import copy_of
from tests.harness import at
from tests.incidents.support import declare, do, left, record
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.operations.follow_up import follow_up
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import EntryKind, Topic


@pytest.fixture(scope="module")
def opened(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("personal"))
    shop.edit("contracts/receipts.odcs.yaml", "primaryKey: true}", "primaryKey: true, classification: pii}")
    shop.context()
    with at("05 09:00"):
        declare(shop, "wrong-value", "receipts", 1, 2)
    return shop.root


@pytest.fixture
def touched(opened, tmp_path):
    """Incident 1, opened on 5 May at 09:00, on three receipts whose numbers are personal."""
    with at("05 10:00"):
        yield copy_of(opened, tmp_path)


def breach(shop, *arguments, status=0):
    ran = shop.cli("breach", *arguments, "--json")
    assert ran.status == status, ran.err
    return ran.json


def asked(shop):
    return {what for condition, what in left(shop) if condition == "personal data"}


def test_it_starts_by_itself_counts_from_the_data_and_stands_in_the_way_of_closing(touched):
    check = breach(touched, "show", 1)
    assert (check["people"], check["columns"], check["deadline"]) == (
        3,
        ["receipts.receipt"],
        "2026-05-08T09:00:00+00:00",
    )
    assert asked(touched) == {"whether it is a breach"}
    do(touched, "dismiss", 1, "--reason", "x", status=1)
    breach(touched, "assess", 1, "--not-a-breach", "--reason", "=1+1, only amounts were wrong")
    assert asked(touched) == set()
    breach(touched, "register", "--export", touched.root / "register.csv")
    [row] = csv.DictReader((touched.root / "register.csv").read_text("utf-8-sig").splitlines())
    assert (row["is_breach"], row["reason"], row["people"]) == ("False", "'=1+1, only amounts were wrong", "3")


def test_an_incident_without_personal_columns_gets_none(shop):
    declare(shop)
    assert (breach(shop, "register"), asked(shop)) == ([], set())


@pytest.mark.long
def test_a_breach_is_sev1_and_its_decisions_have_to_fit_its_risk(touched):
    assessed = ("assess", 1, "--kind", "integrity", "--person", "branch", "--reason", "mixed up")
    assert breach(touched, *assessed)["people"] == 1
    before = record(touched)
    assert (before["severity"], breach(touched, *assessed) and record(touched)) == ("SEV1", before)
    do(touched, "update", 1, "--severity", "SEV3", "--reason", "small", status=1)
    assert len(asked(touched)) == 5
    assert (
        "Art. 33"
        in breach(touched, "decide", 1, "--risk", "likely", "--no-authority", "--reason", "x", status=1)["error"]
    )
    breach(touched, "decide", 1, "--risk", "unlikely", "--no-authority", "--no-people", "--reason", "two staff")
    breach(touched, "decide", 1, "--processor-notice", "There is no processor", "--record-current")
    assert asked(touched) == set()
    breach(touched, "decide", 1, "--risk", "high", "--reason", "it went further")
    assert asked(touched) == {"risk"}
    with at("08 09:30"):
        breach(touched, "decide", 1, "--authority", "--no-people", "--exemption", "risk-removed", "--reason", "deleted")
        assert "notified at a time that is not recorded: deleted" in touched.cli("breach", "show", 1).out
        assert asked(touched) == set()


def test_the_clock_runs_from_awareness_and_reminds_until_the_authority_is_decided(touched, capsys):
    def reminders(moment):
        with at(moment):
            follow_up(touched.context())
        return [line.split(", ")[-1] for line in capsys.readouterr().err.splitlines() if "check is open" in line]

    assert [reminders(moment) for moment in ("06 08:59", "06 09:00", "06 20:00", "08 03:00", "08 09:00")] == [
        *([], ["48 h left"], [], ["6 h left"], ["the 72 hours are over"])
    ]
    check = breach(touched, "assess", 1, "--kind", "availability", "--aware-at", "2026-05-05T07:00", "--reason", "x")
    assert check["deadline"] == "2026-05-08T07:00:00+00:00"
    breach(touched, "decide", 1, "--authority", "--reason", "by its form")
    assert reminders("08 08:00") == []


@pytest.fixture
def assessed(touched):
    """A breach whose 72 hours end on 8 May at 09:00, typed up on 10 May."""
    breach(touched, "assess", 1, "--kind", "confidentiality", "--reason", "sent to the wrong branch")
    with at("10 12:00"):
        yield touched


def notified(check):
    return check["authority_at"], check["authority_late"]


def test_the_register_has_the_real_times_and_the_remedial_action(assessed):
    times = ("--authority-at", "2026-05-06T11:00+02:00", "--people-at", "2026-05-07 08:15")
    breach(assessed, "decide", 1, *times, "--remedial-action", "Recalled the file", "--reason", "by its form")
    assert "notified at 2026-05-06 09:00 UTC, within the 72 hours" in assessed.cli("breach", "show", 1).out
    assert "Recalled the file" in assessed.cli("breach", "register", "--export", assessed.root / "all.csv").out
    [row] = csv.DictReader((assessed.root / "all.csv").read_text("utf-8-sig").splitlines())
    assert notified(row) == ("2026-05-06T09:00:00+00:00", "False")
    assert (row["people_at"], row["remedial_action"]) == ("2026-05-07T08:15:00+00:00", "Recalled the file")
    undone = breach(assessed, "decide", 1, "--risk", "unlikely", "--no-authority", "--reason", "it was only a draft")
    assert notified(undone) == (None, None)


def test_a_late_notification_needs_its_reason_and_a_late_entry_does_not(assessed):
    late = "why the authority was notified late"
    untimed = breach(assessed, "decide", 1, "--authority", "--reason", "by its form")
    assert (notified(untimed), late in untimed["lacking"]) == ((None, None), False)
    assert "when the authority was notified" in untimed["unrecorded"]
    breach(assessed, "decide", 1, "--delay-reason", "a holiday", status=2)
    assert breach(assessed, "decide", 1, "--authority-at", "2026-05-08T09:01")["authority_late"] is True
    assert late in asked(assessed)
    assert late not in breach(assessed, "decide", 1, "--delay-reason", "a holiday")["lacking"]


def test_impossible_times_are_refused(assessed):
    for wrong, why in (
        (("--authority-at", "2026-05-10T12:01"), "has not come yet"),
        (("--people-at", "2026-05-10T12:00-01:00"), "has not come yet"),
        (("--people-at", "2026-05-05T08:59"), "before the breach became known"),
        (("--no-authority", "--authority-at", "2026-05-06T09:00"), "Drop one"),
    ):
        assert why in breach(assessed, "decide", 1, *wrong, "--reason", "x", status=2)["error"]
    assert breach(assessed, "show", 1)["notify_authority"] is None
    breach(assessed, "decide", 1, "--authority-at", "2026-05-06T09:00", "--reason", "x")
    again = ("assess", 1, "--kind", "integrity", "--reason", "x", "--aware-at")
    assert "before the breach became known" in breach(assessed, *again, "2026-05-07T09:00", status=2)["error"]
    assert "Aware since: 2026-05-05 11:00 UTC" in assessed.cli("breach", *again, "2026-05-05T07:00-04:00").out


def test_a_time_of_typing_that_the_first_release_stored_is_no_time_of_notification(assessed):
    context, typed = assessed.context(), "2026-05-10T12:00:00+00:00"
    with context.ledger.write() as tx:
        incidents.write(
            tx, context, 1, EntryKind.DECISION, Topic.BREACH, "x", notify_authority=True, authority_at=typed
        )
    [check] = breach(assessed, "register")
    assert (notified(check), check["authority_recorded_at"]) == ((None, None), typed)


def test_the_job_takes_the_same(assessed):
    form = {"incident": 1, "reason": "x", "authority_at": "2026-05-09T10:00", "people_at": "2026-05-09T11:00"}
    form |= {"delay_reason": "a holiday", "remedial_action": "Recalled the file"}
    job = build_definitions(assessed.root).resolve_job_def("decide_breach")
    assert job.execute_in_process({"ops": {"decide_breach_form": {"config": form}}}).success
    check = breach(assessed, "show", 1)
    assert (notified(check), check["unrecorded"]) == (("2026-05-09T10:00:00+00:00", True), [])
