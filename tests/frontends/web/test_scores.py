import pytest

from tests.harness import at, day
from tidegate.frontends.web.measures import dimensions, scores
from tidegate.frontends.web.measures.rule_results import PartitionResults
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Group, Rule, Severity
from tidegate.project.project import DbtNode
from tidegate.project.settings.site import Dimension, ScoreSettings
from tidegate.storage.ledger.types import Outcome, Result

WEIGHTS = ScoreSettings().weights


def weigh(weights=WEIGHTS, **values):
    return scores.weigh({dimension: values.get(dimension) for dimension in Dimension}, weights)


def test_the_composite_has_the_documented_weights():
    found = weigh(completeness=100, accuracy=50, timeliness=10, consistency=0, validity=1, uniqueness=1)
    assert (found.composite, found.measured) == (30 + 15 + 2, 1)


def test_a_dimension_without_rules_is_unmeasured_and_lifts_nothing():
    found = weigh(completeness=40, consistency=90)
    assert (found.composite, found.measured, found.dimensions["accuracy"]) == (60, 0.5, None)
    assert weigh(validity=100).composite is None
    assert weigh({Dimension.VALIDITY: 3, Dimension.UNIQUENESS: 1}, validity=100, uniqueness=0).composite == 75


@pytest.mark.parametrize(
    ("rule", "dimension"),
    [
        (Rule("a", rules.Missing()), "completeness"),
        (Rule("a", rules.Drift("rows", 0.1, 7)), "completeness"),
        (Rule("a", rules.Drift("mean", 0.1, 7)), "accuracy"),
        (Rule("a", rules.Reconcile()), "accuracy"),
        (Rule("a", rules.Reference(("a",), "b", ("a",))), "consistency"),
        (Rule("a", rules.Allowed(("x",))), "validity"),
        (Rule("a", rules.Unique(("a",))), "uniqueness"),
        (Rule("a", rules.Query("select 0"), dimension="timeliness"), "timeliness"),
        (Rule("a", rules.Query("select 0"), dimension="conformity"), "validity"),
        (Rule("a", rules.Query("select 0"), dimension="coverage"), "completeness"),
    ],
)
def test_each_rule_has_a_dimension(rule, dimension):
    assert dimensions.of_rule(rule) == dimension


@pytest.mark.parametrize(
    ("name", "dimension"),
    [
        ("not_null_orders_unique_id", "completeness"),
        ("source_unique_shop_orders_id", "uniqueness"),
        ("dbt_utils_source_recency_orders", "timeliness"),
        ("relationships_a_b", "consistency"),
        ("accepted_values_a_b", "validity"),
        ("totals_add_up", "accuracy"),
    ],
)
def test_each_dbt_test_has_a_dimension(name, dimension):
    assert dimensions.of_dbt_node(DbtNode(name, name, "", is_test=True)) == dimension


def test_a_crash_fails_and_what_measured_nothing_is_left_out():
    outcomes = {"ok": "passed", "crashed": "errored", "skipped": "skipped", "warming": "passed", "removed": "failed"}
    results = tuple(
        Result(rule, Group.DRIFT if rule == "warming" else Group.CUSTOM, Severity.ERROR, Outcome(outcome))
        for rule, outcome in outcomes.items()
    )
    marks = scores.rule_marks(
        [PartitionResults("k", 1, results)], dict.fromkeys(list(outcomes)[:-1], Dimension.ACCURACY)
    )
    assert scores.score(marks, WEIGHTS).composite == 50


def test_the_trend_compares_one_window_with_the_one_before():
    marks = [scores.RuleScore(day(n), Dimension.ACCURACY, "a", n not in (1, 5)) for n in range(1, 6)]
    found = scores.quality(marks, ScoreSettings(window=2))
    assert (found.score.composite, found.change, list(found.trend.values())) == (50, -50, [0, 100, 100, 100, 0])
    assert [scores.shown(value) for value in (99.99, 100, None)] == ["99.9", "100", "unmeasured"]


def test_a_quarantine_and_a_missed_deadline_lower_the_score_until_they_are_put_right(shop):
    def receipts():
        return shop.json("scores", "receipts")[0]

    assert (receipts()["composite"], receipts()["dimensions"]["timeliness"]) == (100, None)
    assert "unmeasured" in shop.cli("scores").out
    shop.land(4, 40, branch="09")
    shop.run()
    assert (receipts()["dimensions"]["consistency"], receipts()["composite"]) == (75, 90)
    assert receipts()["trend"] == {day(1): 100, day(2): 100, day(3): 100, day(4): 60}

    shop.append("contracts/receipts.odcs.yaml", "slaProperties: [{property: timeOfAvailability, value: '06:00'}]\n")
    shop.append("tidegate.yaml", "site: {scores: {window: 2}}\n")
    shop.land(4, 40)
    with at("05 05:00"):
        shop.run()
    with at("06 07:00"):
        assert (receipts()["dimensions"]["consistency"], receipts()["dimensions"]["timeliness"]) == (100, 50)


@pytest.mark.parametrize(
    ("weights", "said"), [("{accuracy: 0}", "at least one"), ("{acuracy: 1}", "accuracy"), ("{accuracy: -1}", "0")]
)
def test_bad_weights_are_refused_with_their_line(shop, weights, said):
    shop.append("tidegate.yaml", f"site: {{scores: {{weights: {weights}}}}}\n")
    ran = shop.cli("scores")
    assert (ran.status, ran.err.startswith("tidegate.yaml:7"), said in ran.err) == (2, True, True), ran.err
