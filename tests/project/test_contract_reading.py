"""Contracts as other tools' users write them are read, and none of their promises is dropped without a word."""

# One case to a line.
# ruff: noqa: E501

import json
from datetime import time, timedelta

import pytest

from tests.quality.rules.support import contract, judged, written
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import InvalidProject
from tidegate.project.contracts.rules import Reference
from tidegate.project.contracts.service_levels import Deadline
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import ReadingMode, read_contract

DATED = "{name: day, logicalType: date, partitioned: true}, {name: seen, logicalType: timestamp}, {name: mail}"
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
HIGHEST = "select coalesce(n::int, 0) from {object} order by n desc limit 1"
SERVERS = {
    "bigquery": "project: p, dataset: d",
    "postgres": "host: h, port: 1, database: d, schema: s",
    "snowflake": "account: a, database: d, schema: s",
    "sqlserver": "host: h, database: d, schema: s",
    "local": "path: x.csv, format: csv",
    "kafka": "host: h",
}


@pytest.fixture(scope="module")
def outcomes():
    def outcomes(rule, *servers, version="v3.2.0", mode=None):
        listed = ", ".join(f"{{server: {each}, type: {each}, {SERVERS[each]}}}" for each in servers)
        columns = f"{{name: code, physicalName: cd, quality: [{{id: q, {rule}}}]}}, {{name: n, required: true}}"
        table, _ = contract(columns, "physicalName: raw.t_1,", f"servers: [{listed}],", version, mode)
        results = judged(space, table, written(space, ".csv", "code,n\nab,1\nb,\nabc,1\n"))[1]
        assert results.pop("n.required").blocks
        return {rule: (result.outcome, result.blocks) for rule, result in results.items()}

    with open_workspace() as space:
        yield outcomes


@pytest.mark.parametrize(
    ("servers", "query", "gives"),
    [
        (["bigquery"], 'select countif(regexp_contains({property}, r"^a")) from `{project}.{dataset}.{object}`', 2),
        (["bigquery"], 'select count(*) from `p.d.t_1` where t_1.cd = "b"', 1),
        (["sqlserver"], "select top 1 len([{property}]) from dbo.[t] order by 1 desc", 3),
        (["kafka", "snowflake", "local"], "select sum(iff(code = 'b', 1, 0)) from ${table};", 1),
        # Both accept it, and only PostgreSQL sorts NULL first here.
        (["postgres"], HIGHEST, 0),
        (["postgres", "local"], HIGHEST, 1),
        (["postgres"], "select count(*) / 2 + count(*) / 2.0 from t", 2.5),
        (["postgres"], "select count(*) from t where code.starts_with('a')", 2),
    ],
)
def test_a_query_is_translated_from_its_servers_dialect(outcomes, servers, query, gives):
    assert outcomes(f"type: sql, query: '{query.replace(chr(39), chr(39) * 2)}', mustBe: {gives}", *servers) == {}


@pytest.mark.parametrize("mode", [ReadingMode(strict=False), ReadingMode(translates=False)])
def test_a_query_that_ran_as_written_still_does(outcomes, mode):
    assert outcomes(f"type: sql, query: '{HIGHEST}', mustBe: 1", "postgres", mode=mode) == {}


@pytest.mark.parametrize(
    ("rule", "servers", "blocks"),
    [
        ("type: sql, query: 'select top 1 n from t', mustBe: 0", ["kafka"], True),
        ("type: sql, query: 'select top 1 n from t', mustBe: 0, severity: medium", [], False),
        ("type: sql, query: 'exec count_faults', mustBe: 0", ["sqlserver"], True),
        ("type: sql, query: \"select count(*) from read_csv('x')\", mustBe: 0", ["postgres"], True),
        ("metric: invalidValues, arguments: {pattern: '^(?!x)'}, mustBe: 0", [], True),
    ],
)
def test_a_rule_that_cannot_be_run_is_errored_and_the_rest_run(outcomes, rule, servers, blocks):
    assert outcomes(rule, *servers) == {"q": ("errored", blocks)}


@pytest.mark.parametrize("rule", ["rule: rowCount", "metric: rowCount", "type: sql, query: 'select count(*) from t'"])
def test_every_operator_of_a_rule_holds(outcomes, rule):
    found = [outcomes(f"{rule}, mustBeGreaterThan: 1, mustBeLessThan: {limit}", version="v3.0.2") for limit in (3, 4)]
    assert found == [{"q": ("failed", True)}, {}]


def test_a_rules_own_key_in_3_0_is_reported_unless_it_is_a_slip(outcomes):
    assert outcomes("rule: duplicateCount, columns: [n]", version="v3.0.0") == {"q.columns": ("skipped", False)}
    with pytest.raises(InvalidProject, match="Did you mean mustBeLessThan"):
        outcomes("rule: duplicateCount, mustBeLesThan: 3", version="v3.0.0")


@pytest.mark.parametrize(
    ("version", "top", "warnings"),
    [
        ("v3.0.0", "team: [{username: sales, comment: x}], support: [{channel: c, url: u, hours: 9}], roles: [{role: r, name: n}]", []),
        ("v3.0.1", "customProperties: [{property: p, value: 1, note: x}], slaProperties: [{property: latency, value: 1, unit: d, note: x}]", ["Tidegate does not read a service level's key note."]),
        ("v3.0.2", "slaProperties: [{property: retention, value: 1, unit: d, column: t.a}]", ["This retention is for a, which does not date the partitions of t."]),
        ("v3.1.0", "servers: [{server: s, type: snowflake, role: r}]", []),
        ("v3.1.0", "servers: [{server: s, type: local, path: x, format: csv, port: 1}]", ["Tidegate does not read a server's key port."]),
        ("v3.2.0", "description: , tags: , servers: , team: {name: }", []),
    ],
)  # fmt: skip
def test_what_promises_nothing_is_no_reason_to_refuse(version, top, warnings):
    assert contract("{name: a, quality: }", top=f"{top},", version=version)[1] == warnings


def test_half_a_rule_is_refused():
    with pytest.raises(InvalidProject, match="maximum has the wrong type"):
        contract("{name: a, logicalType: number, logicalTypeOptions: {maximum: }}")


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_a_contract_that_a_program_wrote_as_json(indent):
    column = {"name": "😀", "description": None, "logicalType": "string", "logicalTypeOptions": {"maxLength": 2.0}}
    table = {"name": "t", "properties": [column], "quality": [{"metric": "rowCount", "mustBe": "3"}]}
    document = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "t", "version": "1", "schema": [table]}
    (read,) = read_contract(json.dumps(document, indent=indent).encode(), "t.json", Problems()).tables
    rules = {rule.id: rule for rule in read.rules}
    assert (read.columns[0].description, rules["😀.maxLength"].test.limit, str(rules["rowCount"].threshold)) == (
        "",
        "2",
        "3",
    )


def test_a_relationship_of_several_columns():
    table, _ = contract(DATED, "relationships: [{from: [t.day, t.mail], to: [u.a, u.b]}],")
    assert table.rules[-1].test == Reference(("day", "mail"), "u", ("a", "b"))


@pytest.mark.parametrize(
    ("entries", "expected", "warning"),
    [
        ("{property: latency, value: 500, unit: ms}", {"freshness": timedelta(seconds=0.5)}, ""),
        ("{property: latency, value: 1, unit: month}", {"freshness": 30 * DAY}, ""),
        ("{property: latency, value: PT4H}", {"freshness": 4 * HOUR}, ""),
        ("{property: latency, value: P1M}", {"freshness": 30 * DAY}, ""),
        ("{property: latency, value: 60, unit: M}", {"freshness": HOUR}, "M could mean months or minutes"),
        ("{property: latency, value: 1h}, {property: latency, value: 2d}", {"freshness": HOUR}, ""),
        ("{property: latencyP95, value: 1h}, {property: latencyP95, value: 2d}", {"latency": {95: HOUR}}, ""),
        ("{property: availability, value: 99}, {property: availability, value: 90}", {"availability": 99}, ""),
        ("{property: quality, value: 99}, {property: quality, value: 90}", {"quality": 99}, ""),
        ("{property: timeOfAvailability, value: '6:00', valueExt: 2}", {"deadlines": (Deadline(time(6), 2),)}, ""),
        ("{property: latency, value: 1h, element: 't.seen, t.day'}", {"age_column": "seen"}, "freshness of day is not measured"),
        ("{property: latency, value: 2d, element: day}, {property: latency, value: 1h, element: raw.t_1.seen}", {"freshness": HOUR, "age_column": "seen"}, "freshness of day is not measured"),
        ("{property: retention, value: 3, unit: d, element: t.day}", {"retention": 3 * DAY}, ""),
        ("{property: retention, value: 3, unit: d, element: t.mail}", {"retention": None}, "retention is for mail"),
        ("{property: retention, value: 3, unit: d, element: seen}", {"retention": None}, "retention is for seen"),
        ("{property: retention, value: 3d}, {property: retention, value: 2d}", {"retention": 3 * DAY}, "only the longer"),
        ("{property: frequency, value: 1, unit: d}", {"freshness": None}, "frequency is not measured"),
    ],
)  # fmt: skip
def test_a_service_level_is_measured_or_reported(entries, expected, warning):
    table, warnings = contract(DATED, "physicalName: raw.t_1,", f"slaProperties: [{entries}],")
    assert {name: getattr(table.service, name) for name in expected} == expected
    assert [warning in each for each in warnings] == [True] * bool(warning)


def test_a_product_demands_of_each_feed_what_its_entry_says():
    entries = "{property: latency, value: 2d}, {property: latency, value: 1h, element: 'b.x,c'}"
    levels = contract(DATED, top=f"slaDefaultElement: a, slaProperties: [{entries}],")[0].service
    assert [levels.demanded_of(feed, True) for feed in "abcd"] == [2 * DAY, HOUR, HOUR, None]


def test_a_mistaken_service_level_refuses_a_project_and_no_file_check():
    top = "slaProperties: [{property: latency, value: daily}],"
    assert contract(DATED, top=top, mode=ReadingMode(measures=False))[1] == ["This is not a length of time."]
    with pytest.raises(InvalidProject, match="not a length of time"):
        contract(DATED, top=top)


def test_a_contract_keeps_the_digest_that_0_1_gave_it():
    column = "{name: a, logicalType: string, physicalType: varchar(2), quality: [{metric: nullValues, mustBe: 0}]}"
    assert contract(column, mode=ReadingMode(strict=False))[0].digest.startswith("14f14265a3a4d177")
