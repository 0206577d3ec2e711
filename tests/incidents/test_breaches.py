import csv

import pytest

from tests.conftest import copy_of
from tests.harness import at
from tests.incidents.support import declare, do, left, record
from tidegate.pipeline.aftermath import follow_up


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
        assert "notified after the 72 hours" in touched.cli("breach", "show", 1).out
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
