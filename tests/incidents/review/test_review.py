import subprocess
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from sqlalchemy import insert
from sqlalchemy.exc import IntegrityError

from tests.harness import at
from tests.incidents.support import MODEL, declare, do
from tidegate.incidents.review.across_incidents import months_before
from tidegate.incidents.review.blame import named_in
from tidegate.operations.follow_up import follow_up
from tidegate.pipeline.service_levels.budgets import Budget
from tidegate.storage.ledger.schema.reviews import findings


def plan(shop, finding, text, kind="prevent", owner="finance", due="2026-05-20"):
    return shop.json("finding", "action", finding, text, "--kind", kind, "--owner", owner, "--due", due)["id"]


def test_the_record_proposes_findings_and_accepting_them_twice_changes_nothing(closed):
    listed = closed.json("finding", "list", 1)
    assert [(each["control"], each["failure_mode"]) for each in listed["proposed"]] == [
        ("publish_gate", "did_not_fire"),
        ("alert_routing", "not_routed"),
        ("consumer_notice", "missing"),
    ]
    assert "Nobody had acknowledged it after 31 h 35 min" in listed["proposed"][1]["text"]
    assert (listed["findings"], listed["review"]["due"]) == ([], "2026-05-13")
    assert [len(closed.json("finding", "accept", 1)) for _ in range(2)] == [3, 0]
    closed.cli("finding", "drop", 1, "--reason", "meant")
    listed = closed.json("finding", "list", 1)
    assert ([each["id"] for each in listed["findings"]], listed["proposed"]) == ([2, 3], [])


@pytest.mark.parametrize(
    "wrong",
    [{"control": "human_error"}, {"failure_mode": "careless"}, {"action": "Be careful"}, {"action_kind": "hope"}],
)
def test_the_database_itself_refuses_other_words_and_an_action_without_an_owner(closed, wrong):
    row = {"incident_id": 1, "control": "load_check", "failure_mode": "missing", "text": "x"}
    with pytest.raises(IntegrityError), closed.context().ledger.write() as tx:
        tx.execute(insert(findings).values(row | wrong))


def test_a_review_counts_incidents_once_and_open_actions_over_all_time(closed):
    closed.cli("finding", "accept", 1)
    assert [plan(closed, 2, text) for text in ("Route it", "Escalate it", "Route it")] == [2, 4, 2]
    closed.cli("finding", "done", plan(closed, 1, "Block on it"))
    with at("08 06:00"):
        declare(closed, "stale", "takings", 3, 3, "--detected-by", "alert")
        closed.cli("finding", "add", 2, "Unheard", "--control", "alert_routing", "--failure-mode", "not_routed")
        review = closed.json("review")
    leading = ("incidents", "found_by_consumers", "not_routed", "open_actions")
    assert [review[name] for name in leading] == [2, 1, 2, 2]
    landed = closed.rows("select epoch(detected_at - landed_at) / 3600 from ops_data_incidents where incident_id = 1")
    assert landed == [(pytest.approx(31 + 35 / 60),)]
    assert list(review["controls"][0].values()) == ["alert_routing", "not_routed", 2, 1, 31.6, 1.0, 1, 2]
    assert closed.rows(
        "select action_done, action_owner from ops_incident_findings where control = 'publish_gate'"
    ) == [(True, "finance")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TIDEGATE_NOW", "2026-08-09T00:00:00Z")
        later = closed.json("review")
    assert [later[name] for name in leading] == [0, 0, 0, 2]
    assert [(each["incidents"], each["open_actions"]) for each in later["controls"]] == [(0, 2)]


def test_three_months_back_from_a_long_month():
    assert months_before(datetime(2026, 5, 31, tzinfo=UTC), 3) == datetime(2026, 2, 28, tzinfo=UTC)


def test_overdue_reviews_are_chased_once_and_overdue_actions_weekly(closed, capsys):
    closed.cli("finding", "accept", 1)
    plan(closed, 1, "Block on it", owner="r.steward")

    def chased(moment):
        with at(moment):
            follow_up(closed.context())
        return [line for line in capsys.readouterr().err.splitlines() if "was due" in line]

    assert chased("13 23:00") == []
    assert chased("14 09:00") == ["[to finance] The review of incident 1 was due by 2026-05-13"]
    assert chased("21 09:00") == chased("28 09:00") == ["[to finance] Action 1 of incident 1 was due by 2026-05-20"]
    assert chased("29 09:00") == []


def test_one_that_the_gate_caught_gets_one_finding_and_no_review(shop):
    shop.land(4, 40, state="lost")
    shop.run()
    shop.land(4, 40)
    shop.run()
    listed = shop.json("finding", "list", 1)
    assert [(each["control"], each["action"]) for each in listed["findings"]] == [("source_contract", None)]
    assert (listed["proposed"], listed["review"]["excused"]) == ([], "the gate caught it")
    made = shop.json("postmortem", 1)
    assert (made["short"], made["status"]) == (True, "Actions complete")
    declare(shop)
    assert shop.json("finding", "list", 2)["review"]["excused"] == "its data has a single consumer"


@pytest.mark.parametrize(
    ("text", "person", "named"),
    [
        ("Steward changed the join", "data.steward@example.com", True),
        ("a change by D.Steward", "d.steward", True),
        ("the bill was sent twice", "bill", False),
        ("Billing was late", "bill", False),
    ],
)
def test_a_known_name_among_the_causes(text, person, named):
    assert bool(list(named_in(text, [person]))) is named


def test_naming_a_person_as_the_cause_is_warned_of(closed):
    do(closed, "assign", 1, "operations", "r.steward")
    assert "a cause names r.steward" in do(closed, "cause", 1, "Steward forgot the float").out
    assert "Warning" not in do(closed, "cause", 1, "finance had no rule on the float").out


@pytest.mark.parametrize(
    ("target", "window", "bad", "used", "spent"),
    [
        (99, 90, 2, 222, True),
        (99, 90, 0, 0, False),
        (95, 90, 4, 89, False),
        (99, 100, 1, 100, True),
        (100, 9, 1, None, True),
    ],
)
def test_budgets(target, window, bad, used, spent):
    budget = Budget("takings", target, window, ("2026-05-01",) * bad, freezes=False)
    assert (budget.used_percent, budget.is_spent) == (used, spent)
    assert budget.allowed == Decimal(window * (100 - target)) / 100


def test_a_spent_budget_shows_and_freezes_changes_that_cite_nothing(closed):
    def git(*arguments):
        identity = ["-c", "user.name=finance", "-c", "user.email=finance@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=closed.root, check=True, capture_output=True)

    assert "takings has used 111% of its error budget" in closed.cli("status").out
    window = "      - {property: inputWindow"
    closed.edit("contracts/takings.odcs.yaml", window, f"      - {{property: budgetFreeze, value: true}}\n{window}")
    git("init")
    git("add", "contracts", "dbt_project")
    git("commit", "-m", "Start")
    git("tag", "base")
    closed.append("dbt_project/models/two_day_takings.sql", "-- Another product.\n")
    closed.append(MODEL, "order by day\n")
    git("commit", "-am", "Sort takings, for incident 9")
    refused = closed.cli("validate", "--against", "base")
    assert (refused.status, f"It is frozen, and {MODEL} changed" in refused.out) == (1, True)
    git("commit", "--amend", "-m", "Sort takings, for incident 1")
    assert closed.cli("validate", "--against", "base").status == 0
