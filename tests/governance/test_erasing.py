import json
import shutil

import pytest

from tests.governance.support import ANN, MEMBERS, VISITS, erase, open_incident, ours, traces
from tidegate.governance.privacy import file_replacement
from tidegate.governance.retention import removal

pytestmark = pytest.mark.long

TOTALS = "select town, count(distinct member), sum(paid)::int from member_visits group by 1 order by 1"


def test_an_erasure_leaves_no_trace_and_changes_nothing_else(club):
    open_incident(club)
    club.rows("select * from member_visits where email = 'Ann.Lee@example.com'", "--reason", "for Ann Lee-Orr")
    club.cli("hold", "sheet", "--reason", "M00001 complained")
    before = club.rows(TOTALS), club.rows(TOTALS, "--release", 1), club.releases(), club.read("sent.log")
    assert len(traces(ANN, *ours(club))) > 15
    assert (
        "member_visits, version: 2 files, 2 rows (email, member)"
        in club.cli("privacy", "erase", "members", "M00001", "--plan").out
    )
    assert club.json("privacy", "list")["requests"] == []

    ran = erase(club, "email=ANN1990@example.org")
    assert ran.status == 0, ran.err
    assert traces(ANN, *ours(club)) == []
    assert ran.json["left"] == ["members.born"]
    assert {(task["place"], task["owner"]) for task in ran.json["tasks"]} >= {
        ("own_sheet", "marketing"),
        ("mailer", "marketing"),
        ("members", "desk"),
        ("visits", "desk"),
    }
    assert not {task["place"] for task in ran.json["tasks"]} & {"sheet", "lake", "cube", "permissions", "the warehouse"}
    assert club.rows("select member, email from member_visits where visit in ('V2', 'V4') order by visit") == [
        ("M00002", "jo.ann.lee@example.com"),
        ("M00003", "cy@example.com"),
    ]
    assert club.rows("select distinct member from member_visits where visit in ('V1', 'V3')") == [(ran.json["token"],)]
    assert (club.rows(TOTALS), club.rows(TOTALS, "--release", 1), club.releases(), club.read("sent.log")) == before
    shutil.copy(club.root / "exports/visits.csv", club.root / "theirs/visits.csv")
    verified = club.cli("verify", "--rebuild")
    assert verified.status == 0, verified.out
    assert club.cli("audit", "verify").status == 0
    assert erase(club).json["erasure"] == ran.json["erasure"]


def test_neither_a_backfill_nor_a_file_that_lands_again_brings_the_person_back(club):
    token, releases = erase(club).json["token"], club.releases()
    assert club.run().taken == []
    assert not club.backfill("member_visits", "2026-05-02", "2026-05-02").data_said_no
    assert club.releases() == releases
    club.write(
        "landing/members.csv", MEMBERS.replace("Ann.Lee@", "new.ann@") + "M00004,di@example.com,Ann Lee-Orr,,Rye,\n"
    )
    club.write("landing/visits/2026-05-03.csv", VISITS[3].replace("ask ann.lee@example.com,", "3,ann.lee@example.com"))
    assert not club.run().data_said_no
    assert club.rows("select member from member_visits where visit = 'V5'") == [(token,)]
    assert traces(("new.ann@example.com", *ANN[:3]), *ours(club)) == []
    # A namesake who joins later is somebody else.
    assert traces(["Ann Lee-Orr"], club.root / ".tidegate/store/batches")

    (club.root / ".tidegate/store/.erasure-key").unlink()
    club.write("landing/members.csv", MEMBERS)
    assert "The erasure key is not the one that earlier erasures used" in club.cli("run").err


class Killed(BaseException):
    pass


@pytest.mark.parametrize(
    ("owner", "step", "by_a_run"),
    [
        (file_replacement.FileReplacement, "commit", True),
        (removal, "remove", False),
    ],
)
def test_an_erasure_that_is_killed_leaves_releases_readable_and_is_finished(club, monkeypatch, owner, step, by_a_run):
    def kill(*arguments):
        raise Killed

    before = club.rows(TOTALS), club.rows(TOTALS, "--release", 1)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, kill)
        erase(club)
    assert (club.rows(TOTALS), club.rows(TOTALS, "--release", 1)) == before
    assert "unfinished" in club.cli("privacy", "list").out
    club.run() if by_a_run else erase(club)
    assert [each["state"] for each in club.json("privacy", "list")["requests"]] == ["done"]
    assert traces(ANN, *ours(club)) == []


def test_evidence_under_a_legal_hold_is_reported_and_erased_when_it_is_lifted(club):
    incident = open_incident(club)
    assert club.cli("privacy", "legal-hold", incident, "--reason", "a claim").status == 0
    ran = erase(club)
    assert (ran.status, ran.json["state"], ran.json["held"][0]["incident"]) == (1, "held", incident)
    left = [path for path in traces(ANN, *ours(club)) if path.parent.name != ".erasing"]
    assert len(left) == ran.json["held"][0]["files"]
    assert club.rows("from member_visits where member = 'M00001'") == []
    assert erase(club).json["erasure"] == ran.json["erasure"]
    club.cli("privacy", "legal-hold", incident, "--lift", "--reason", "settled")
    assert traces(ANN, *ours(club)) == []


def test_a_name_that_two_people_have_is_swapped_for_one(club):
    assert erase(club, "M00003").status == 0
    (latest,) = [
        b for b in club.json("quarantine", "list", "--all") if (b["feed"], b["state"]) == ("members", "accepted")
    ]
    original = club.read(club.json("quarantine", "show", latest["id"])["original"]).splitlines()
    assert original[:3] == MEMBERS.splitlines()[:3]
    assert [cell.startswith("erased-") for cell in original[3].split(",")] == [True, True, True, False, False, False]


def test_an_export_has_the_persons_rows_from_every_place_and_nobody_elses(club):
    club.cli("hold", "sheet", "--reason", "M00001 complained")
    file = club.root / "ann.json"
    ran = club.cli("privacy", "export", "members", "email=ann.lee@example.com", "--output", file, "--reason", "asked")
    assert "for marketing: The copy own_sheet holds 2 rows of the person" in ran.out
    export = json.loads(file.read_text())
    assert export["person"] == {"member_id": ["M00001"], "email": ["ann.lee@example.com", "ann1990@example.org"]}
    assert {place["form"] for place in export["places"]} == {
        "original bytes",
        "typed rows",
        "failing rows",
        "version",
        "copy",
    }
    assert {place["of"][0] for place in export["places"] if place["form"] == "copy"} == {
        "the warehouse",
        "sheet",
        "lake",
        "cube",
        "mailer",
        "own_sheet",
    }
    rows = [row for place in export["places"] for row in place["rows"]]
    assert {"visit": "V5", "guest": "M00001", "paid": "ask ann.lee@example.com", "note": ""} in rows
    assert {"note": "came with M00001"} in rows
    assert "M00002" not in file.read_text()
    assert "M00001 complained" in export["mentions"]
    assert club.json("audit", "show", "--action", "exported a person")[0]["rows"] == len(rows)
    club.cli("privacy", "done", 1, "--reason", "sent")
    assert "Task 1" not in club.cli("privacy", "list").out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (("member", "M00001"), 2, "Did you mean members?"),
        (("permissions", "M00001"), 2, "Name the feed that lists the people"),
        (("members", "emial=a@b.c"), 2, "Did you mean email?"),
        (("members", " "), 2, "names nobody"),
        (("members", "M0000"), 1, "No batch holds that member_id"),
        (("members", "name=Jo"), 1, "2 people have had that name"),
    ],
)
def test_a_request_that_names_no_one_person_changes_nothing(club, arguments, status, message):
    ran = club.cli("privacy", "erase", *arguments, "--reason", "asked")
    assert (ran.status, message in ran.err) == (status, True), ran.err
    assert club.json("privacy", "list")["requests"] == []
