"""Every mistake is named with its file, its line and its remedy."""

import pytest

from tests.harness import shared, tidegate
from tidegate.errors import InvalidProject
from tidegate.project import documents
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import read_contract

RECEIPTS, TAKINGS = "contracts/receipts.odcs.yaml", "contracts/takings.odcs.yaml"
MODEL, SCHEMA = "dbt_project/models/takings.sql", "dbt_project/models/schema.yml"
QUERY = "select count(*) from {object} where total < 0"

MISTAKES = [
    ("tidegate.yaml", "start: 2026-05-01", "start: 01/05/2026", 1, "Write a date like"),
    ("tidegate.yaml", "settle_seconds", "setle_seconds", 2, "Did you mean settle_seconds?"),
    ("tidegate.yaml", "settle_seconds: 0", "timezone: Europe/Berln", 2, "Did you mean Europe/Berlin?"),
    ("tidegate.yaml", "settle_seconds: 0", "ledger: ${NO_SUCH_LEDGER}", 2, "NO_SUCH_LEDGER is not set"),
    ("tidegate.yaml", "  finance:", "\tfinance:", 6, "Indent with spaces"),
    (RECEIPTS, "v3.2.0", "v2.2.0", 1, "Use one of v3.0.0"),
    (RECEIPTS, "version: 1.0.0", "version: 1.0", 4, "as text, in quotes"),
    (RECEIPTS, "        required: true", "        requierd: true", 17, "Did you mean required?"),
    (RECEIPTS, "logicalType: date", "logicalType: dat", 13, "Did you mean date?"),
    (RECEIPTS, "name: state", "name: state\n        name: status", 16, "already set on line 15"),
    (RECEIPTS, "name: amount", "name: Branch", 19, "already names the column branch"),
    (RECEIPTS, "branches.branch", "branches.brunch", 14, "Did you mean branch?"),
    (RECEIPTS, "branches.branch", "branchs.branch", 14, "Did you mean branches?"),
    (RECEIPTS, "{partition}*", "{partition:%Y-%m}", 7, "which day a file belongs to"),
    (RECEIPTS, "{partition}*", "{date}", 7, "{date} is no placeholder"),
    (RECEIPTS, "format: csv", "format: cvs", 7, "Did you mean csv?"),
    (RECEIPTS, "primaryKey: true", "logicalTypeOptions: {pattern: '(?=R)'}", 12, "Patterns are RE2"),
    (RECEIPTS, "partitioned: true", "logicalTypeOptions: {minimum: May}", 13, "May is no date value"),
    (TAKINGS, "- name: takings", "- name: taking", 7, "Did you mean takings?"),
    (TAKINGS, "before: 0", "befor: 0", 9, "Did you mean before?"),
    (TAKINGS, "mustBe: 0", "mustBe: 0, severity: fatal", 15, "fatal is no severity"),
    (TAKINGS, ", mustBe: 0", "", 15, "exactly one comparison"),
    (TAKINGS, QUERY, "delete from {object}", 15, "A rule may only read"),
    (TAKINGS, QUERY, "select 1; drop table takings", 15, "A rule may only read"),
    (TAKINGS, QUERY, "select count(*) from read_csv('x.csv')", 15, "can read outside the project"),
    (TAKINGS, QUERY, "select count(*) from 'x.csv'", 15, "No contract describes a table x.csv"),
    (TAKINGS, f'type: sql, query: "{QUERY}", mustBe: 0', "type: custom, engine: soda, implementation: x", 15, "soda"),
    (TAKINGS, "name: town", "name: city", 12, "gives no column city"),
    (TAKINGS, "where total", "where totl", 15, "totl"),
    (MODEL, "ref('paid_receipts')", "ref('payed_receipts')", 3, "payed_receipts"),
    (MODEL, "sum(amount)", "sum(amout)", 2, "amout"),
    (MODEL, "'table'", "'ephemeral'", 1, "Make it a view or a table"),
    (SCHEMA, "copy: exports", "cpy: exports", 14, "Did you mean copy?"),
]


@pytest.mark.parametrize(("file", "old", "new", "line", "says"), MISTAKES, ids=[case[4] for case in MISTAKES])
def test_a_mistake_is_placed_and_explained(empty_shop, file, old, new, line, says):
    empty_shop.edit(file, old, new)
    ran = empty_shop.cli("validate", "--json")
    found = [(p["file"], p["line"]) for p in ran.json["problems"] if says in f"{p['message']} {p['remedy']}"]
    assert (ran.status, found[:1]) == (2, [(file, line)]), ran.err


def test_mistakes_in_several_files_are_reported_together(empty_shop):
    empty_shop.edit(RECEIPTS, "primaryKey", "primarykey")
    empty_shop.edit(TAKINGS, "mustBe: 0", "mustBe: none")
    empty_shop.edit(MODEL, "paid_receipts", "nothing")
    assert [problem["file"] for problem in empty_shop.json("validate")["problems"]] == [RECEIPTS, TAKINGS, MODEL]


def test_a_source_without_a_contract_is_refused(empty_shop):
    (empty_shop.root / RECEIPTS).unlink()
    assert f"{SCHEMA}:4: A product reads the source tills.receipts" in empty_shop.cli("validate").err


def test_a_valid_project_passes_with_its_warnings(empty_shop):
    empty_shop.edit(TAKINGS, "inputWindow", "inputWindows")
    ran = empty_shop.cli("validate")
    assert (ran.status, ran.out.splitlines()[0].endswith("Did you mean inputWindow?")) == (0, True)


def test_nested_rules_block_only_under_strict_contracts(empty_shop):
    empty_shop.append(
        "contracts/branches.odcs.yaml",
        "      - {name: site, logicalType: object, properties: [{name: items, required: true}]}\n",
    )

    def nested_rule():
        rule = empty_shop.context().project.tables["branches"].rules[-1]
        return rule.id, rule.test.path, rule.severity

    assert "set `strict_contracts: true`" in empty_shop.cli("validate").out
    assert nested_rule() == ("site.items.required", (("items",),), "info")
    empty_shop.append("tidegate.yaml", "strict_contracts: true\n")
    assert nested_rule() == ("site.items.required", (("items",),), "error")


def test_a_folder_without_a_project_is_named(tmp_path):
    assert f"no tidegate.yaml in {tmp_path}" in tidegate("status", "--project", tmp_path).err


def test_yaml_is_read_as_version_1_2():
    assert documents.parse(b"[NO, 010, 10:30, 2026-05-01, 1e3, ~]", "x").value == [
        "NO",
        10,
        "10:30",
        "2026-05-01",
        1000,
        None,
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_as_windows_saves_it(encoding):
    assert documents.parse("a: é\r\nb: 1\r\n".encode(encoding), "x").value == {"a": "é", "b": 1}


@pytest.mark.parametrize(
    "content",
    [
        "a: &a [*a]",
        "[" * 5000,
        "l0: &l0 [1, 1]\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}, *l{n}]\n" for n in range(40)),
    ],
    ids=["a loop", "depth", "aliases"],
)
def test_yaml_past_the_limits_is_refused(content):
    with pytest.raises(InvalidProject, match=r"levels|deep"):
        documents.parse(content.encode(), "x")


def test_the_standards_own_examples_load_with_a_rule_for_every_quality_entry():
    files = sorted(shared("data/odcs").rglob("*.odcs.yaml"))
    assert len(files) > 60
    for path in files:
        problems, document = Problems(), documents.parse(path.read_bytes(), path.name)
        contract = read_contract(path.read_bytes(), path.name, problems)
        errors = [problem for problem in problems if not problem.warning]
        assert (errors, len(contract.tables)) == ([], len(list(document["schema"]))), path
        for node, table in zip(document["schema"], contract.tables, strict=True):
            entries = {entry.line for owner in (node, *node["properties"]) for entry in owner["quality"]}
            assert entries <= {rule.line for rule in table.rules}, path
