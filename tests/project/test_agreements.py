"""`validate --strict`, `validate --against`, and the register of contract versions."""

import subprocess
from pathlib import Path

import pytest

from tidegate.project.contract_changes import changes
from tidegate.project.documents import Problems
from tidegate.project.odcs.links import read_tables
from tidegate.project.strict_checks import strict_problems

RECEIPTS = "contracts/receipts.odcs.yaml"
TEXT = (Path(__file__).parents[1] / "shop" / RECEIPTS).read_text()
AMOUNT = TEXT.splitlines(keepends=True)[-1]


def classed(before, after):
    old, new = (read_tables({"r": text.encode()}, Problems()) for text in (before, after))
    return [(change.breaking, change.message) for change in changes(old, new)]


@pytest.mark.parametrize(
    ("old", "new", "breaking", "message"),
    [
        (AMOUNT, AMOUNT + "      - {name: note}\n", False, "note is a new optional column"),
        (AMOUNT, AMOUNT + "      - {name: note, required: true}\n", True, "note is a new required column"),
        ('2)", required: true', '2)"', False, "amount becomes optional"),
        ("partitioned: true", "partitioned: true, required: true", True, "day becomes required"),
        (AMOUNT, "", True, "amount is removed, without being deprecated"),
        ("(10,2)", "(10,1)", True, "amount changes its type from decimal(10,2) to decimal(10,1)"),
        ("name: branch,", "name: branch, primaryKey: true,", True, "the key changes from receipt to receipt, branch"),
        ("Settled.", "Settled or sent.", True, 'state: paid meant "Settled.", and now means "Settled or sent."'),
        ("[{value: paid", "[{value: lost}, {value: paid", False, "state gains the code lost"),
        ("{value: paid, description: Settled.}, ", "", True, "state loses the code paid"),
        ("name: amount,", "name: amount, logicalTypeOptions: {minimum: 0},", False, "the rule amount.minimum is new"),
    ],
)
def test_each_change_is_classed(old, new, breaking, message):
    assert classed(TEXT, TEXT.replace(old, new)) == [(breaking, message)]


def test_a_deprecated_column_may_go_and_layout_is_no_change():
    deprecated = TEXT.replace("name: amount,", "name: amount, deprecated: true,")
    assert classed(deprecated, TEXT.replace(AMOUNT, "")) == [(False, "amount is removed, after being deprecated")]
    assert classed(TEXT, "# A comment.\n" + TEXT.replace("Settled.", "settled")) == []


def test_a_breaking_change_needs_a_major_version(empty_shop):
    git = ["git", "-c", "user.name=tills", "-c", "user.email=tills@example.com", "-C", empty_shop.root.parent]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *command], check=True)
    empty_shop.edit(RECEIPTS, "Settled.", "Settled or transferred.")
    empty_shop.edit(RECEIPTS, "1.0.0", "1.1.0")
    ran = empty_shop.cli("validate", "--against", "HEAD")
    assert (ran.status, f"{RECEIPTS} has a breaking change" in ran.out) == (1, True)

    empty_shop.cli("contract", "announce", "receipts", "2.0.0", "--reason", "paid will include transfers")
    empty_shop.edit(RECEIPTS, "1.1.0", "2.0.0")
    assert empty_shop.cli("validate", "--against", "HEAD").status == 0
    empty_shop.cli("contract", "approve", "receipts", "2.0.0", "--reason", "agreed")
    listed = empty_shop.json("contract", "list", "receipts")
    assert [(each["version"], each["announced_ahead"], each["approved_by"]) for each in listed] == [
        ("1.0.0", False, None),
        ("1.1.0", False, None),
        ("2.0.0", True, "on-call"),
    ]
    assert (listed[0]["owner"], listed[0]["duties"][0]) == ("tills", "resolves its quarantines")
    assert "git cannot read nowhere" in empty_shop.cli("validate", "--against", "nowhere").err


def test_strict_demands_an_owner_a_route_descriptions_and_meanings(empty_shop):
    empty_shop.edit("contracts/branches.odcs.yaml", "team: {name: tills}\n", "")
    empty_shop.edit("tidegate.yaml", "tills: {notify: [console]}", "tills: {}")
    empty_shop.edit(RECEIPTS, ", description: Settled.", "")
    context = empty_shop.context()
    assert {problem.message for problem in strict_problems(context.project, context.home.settings)} > {
        "The feed branches has no owner.",
        "Nothing can reach tills, the owner of receipts.",
        "takings.total has no description.",
        "receipts.state does not say what these codes mean: paid.",
    }
    assert empty_shop.cli("validate", "--strict").status == 2
