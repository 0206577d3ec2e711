"""`drill --all`."""

import textwrap
from dataclasses import replace

import pytest

from tests.harness import at, day
from tidegate.operations.drills.alterations import alterations
from tidegate.operations.drills.faults import ROWS, Fault
from tidegate.operations.drills.samples import sample
from tidegate.operations.drills.trials import Selection
from tidegate.operations.drills.trials import sweep as try_all
from tidegate.pipeline.build.builder import Builder
from tidegate.storage.records import batches

RECEIPTS = "contracts/receipts.odcs.yaml"
AMOUNT = '      - {name: amount, logicalType: number, physicalType: "decimal(10,2)", required: true}\n'
DRIFT = "- {id: usual, type: custom, engine: tidegate, implementation: {drift: mean, tolerance: 1, baseline: 3}"


def sweep(shop, *faults, status=0):
    """Return each fault's last trial."""
    chosen = (word for fault in faults for word in ("--fault", fault))
    ran = shop.cli("drill", "--all", "--feed", "receipts", *chosen, "--json")
    assert ran.status == status, ran.out + ran.err
    return {trial["fault"]: trial for trial in ran.json["trials"]}


def guard_amount(shop, rule):
    column = '- name: amount\n  logicalType: number\n  physicalType: "decimal(10,2)"\n  required: true\n  quality:\n'
    shop.edit(RECEIPTS, AMOUNT, textwrap.indent(column + textwrap.indent(rule, "    ") + "\n", " " * 6))


def test_a_miss_is_measured_and_its_proposal_stops_it(busy_shop):
    missed = sweep(busy_shop, "unit", status=1)["unit"]
    assert (missed["outcome"], missed["partition"], missed["columns"]) == ("reached", day(5), ["amount"])
    assert [(m["product"], float(m["clean"]), float(m["altered"])) for m in missed["moves"]] == [
        ("two_day_takings", 315, 15907.5),
        ("takings", 157.5, 15750),
    ]
    proposal = missed["proposal"]
    assert (proposal["under"], proposal["earlier"], proposal["false_alarms"]) == ("quality of receipts.amount", 4, 0)
    guard_amount(busy_shop, proposal["yaml"])
    assert sweep(busy_shop, "unit")["unit"]["stopped_by"] == [{"table": "receipts", "rule": "amount-unit"}]
    assert busy_shop.releases() == ["publication"]
    assert not list((busy_shop.root / ".tidegate/drills").iterdir())


@pytest.mark.long
def test_faults_on_a_feed_with_few_rules(busy_shop):
    busy_shop.cli("hold", "takings", "--reason", "a hold is no defence")
    busy_shop.cli("lock", "takings", "--through", day(5), "--reason", "nor is a lock")
    trials = sweep(busy_shop, "code", "replay", "missing", "late", "swap", "unit", "type", "personal-data", status=1)
    moved = {fault: (t["outcome"], *(float(m["altered"]) for m in t["moves"][-1:])) for fault, t in trials.items()}
    assert moved == {
        "code": ("reached", 210),
        "replay": ("reached", 178.5),
        "missing": ("stopped",),
        "late": ("unnoticed",),
        "swap": ("reached", 52.5),
        "unit": ("reached", 15750),
        "type": ("reached", 150),
        "personal-data": ("flagged",),
    }
    assert trials["personal-data"]["columns"] == ["note"]
    assert trials["personal-data"]["flagged_by"] == [{"table": "receipts", "rule": "scan.note"}]
    assert "tolerance: 0.2\n" in trials["code"]["proposal"]["yaml"]
    assert all(t["proposal"]["checked"] for fault, t in trials.items() if t["moves"])


@pytest.mark.long
def test_warnings_and_service_levels_flag_and_totals_stop_a_replay(busy_shop):
    busy_shop.append(RECEIPTS, "    quality:\n      - {id: totals, type: custom, engine: tidegate, implementation: ")
    busy_shop.append(RECEIPTS, '{reconcile: {file: "absent/{partition}.csv"}, sums: [amount]}}\n')
    guard_amount(busy_shop, DRIFT + ", severity: major}")
    busy_shop.append(RECEIPTS, "slaProperties:\n" + sweep(busy_shop, "late")["late"]["proposal"]["yaml"])
    trials = sweep(busy_shop, "late", "unit", "replay", status=1)
    assert [trial["outcome"] for trial in trials.values()] == ["flagged", "flagged", "stopped"]
    assert trials["unit"]["proposal"]["yaml"] == "severity: error"
    assert trials["replay"]["stopped_by"] == [{"table": "receipts", "rule": "totals"}]


def test_each_chosen_column_is_tried_and_a_quarantine_spares_the_build(busy_shop, monkeypatch):
    built, said, build_all = [], [], Builder.build_all
    monkeypatch.setattr(Builder, "build_all", lambda builder: (built.append(1), build_all(builder)))
    context = replace(busy_shop.context(), progress=said.append)
    found = try_all(context, Selection(faults=(Fault.EMPTY, Fault.SIGN), columns=("receipt", "state")))
    assert [(t.feed, t.fault, t.columns, t.fate) for t in found] == [
        ("receipts", "empty", ("state",), "stopped"),
        ("receipts", "empty", ("receipt",), "stopped"),
        ("receipts", "sign", (), "inapplicable"),
    ]
    assert (said[-1], len(built)) == ("Trying empty on receipts.receipt (2 of 2)", 1)


def test_an_old_batch_is_the_partition_before_under_the_new_date(busy_shop):
    context = busy_shop.context()
    with context.ledger.read() as tx:
        accepted = batches.accepted(tx, "receipts")
    with sample(context, accepted[-1:]) as rows:
        [old] = alterations(Fault.OLD_BATCH, rows.profile(accepted))
        assert rows.space.row(f"select min(receipt), min(day)::text, count(*) from {rows.rows(old)}") == (
            "R4-0-2",
            day(5),
            20,
        )
        unchanged = replace(old, query=f"from {ROWS}")
        assert (rows.is_changed_by(old), rows.is_changed_by(unchanged)) == (True, False)


def test_a_rule_that_stops_the_clean_batch_too_gets_no_credit(busy_shop):
    guard_amount(busy_shop, "- {id: never, type: sql, query: select 1, mustBe: 0}")
    trials = sweep(busy_shop, "unit", status=2)
    assert (trials["unit"]["outcome"], trials["unit"]["change"]) == (
        "untried",
        "today's contract stops the clean batch too (never)",
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--all", "--feed", "reciepts"], "Did you mean receipts?"),
        (["--fault", "units"], "Did you mean unit?"),
        (["--all", "--column", "amont"], "amont is no column of any feed. Did you mean amount?"),
        (["--feed", "branches", "--column", "amount"], "amount is no column of branches."),
        (["--incident", 1, "--feed", "receipts"], "Leave out --feed"),
        (["--all"], "Start with: tidegate run"),
        (["give-up"], "No drill is under way"),
    ],
)
def test_mistakes_name_their_remedy(empty_shop, arguments, message):
    with at("06 05:00"):
        ran = empty_shop.cli("drill", *arguments)
    assert (ran.status, message in ran.err) == (2, True), ran.err
