"""A contract's text and a file's text in, outcomes out."""

# One case to a line.
# ruff: noqa: E501

from dataclasses import replace

import pytest

from tidegate.engines.factory import in_process
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.files import read_file
from tidegate.project.contracts.rules import Drift, Rule
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import read_contract
from tidegate.project.odcs.links import link
from tidegate.quality.rules.drift_rules import evaluate_drift
from tidegate.quality.rules.runner import RuleRunner


def judge(space, column, content, table="", version="v3.2.0", only=None):
    """Hold `content` to a contract of a text column `a` and a column `b`, and return what did not pass."""
    text = f"""{{apiVersion: {version}, kind: DataContract, id: t, version: '1', schema: [{{name: t, {table}
        properties: [{{name: a, logicalType: string}}, {{name: b, {column}}}]}}]}}"""
    problems = Problems()
    (found,) = link([read_contract(text.encode(), "t.yaml", problems)], problems).values()
    assert problems == []
    path = space.new_file(".csv")
    path.write_text(content if "\n" in content else "a,b\n" + "".join(f"x,{value}\n" for value in content.split("|")))
    read = read_file(space, path, found, name="t.csv")
    if only:
        read = replace(read, relation=f"(from {read.relation} where {only})")
    results = RuleRunner(in_process(space)).results(RowsUnderTest(found, read, "t.csv"))
    return {result.rule: result for result in results if result.outcome != "passed"}


def counts(results):
    return {
        rule: result.failed_rows if result.outcome == "failed" else result.outcome for rule, result in results.items()
    }


def options(kind, text):
    return f"logicalType: {kind}, logicalTypeOptions: {{{text}}}"


def quality(kind, text):
    return f"logicalType: {kind}, quality: [{{id: q, {text}}}]"


@pytest.mark.parametrize(
    ("column", "values", "expected"),
    [
        ("logicalType: integer, required: true", "1||1.5", {"b.required": 1, "b.type": 1}),
        ("logicalType: integer, primaryKey: true", "1|1|", {"primary_key": 1, "b.required": 1}),
        ("logicalType: integer, primaryKey: true, required: false", "1||", {"primary_key": 1}),
        ("logicalType: integer, unique: true", "1|1|1||", {"b.unique": 2}),
        ("logicalType: string, enum: [{value: NO}, {value: 010}, {value: it's}]", "NO|010|10|it's|", {"b.enum": 1}),
        ("logicalType: integer, enum: [{value: 1}]", "1|2", {"b.enum": 1}),
        (options("integer", "minimum: 0.5, maximum: 3"), "0|1|3|4", {"b.minimum": 1, "b.maximum": 1}),
        (options("number", "exclusiveMinimum: -1, exclusiveMaximum: 0.3"), "-1|0|0.3", {"b.exclusiveMinimum": 1, "b.exclusiveMaximum": 1}),
        (options("number", "multipleOf: 0.1"), "0.3|0.7|0.35", {"b.multipleOf": 1}),
        (options("integer", "multipleOf: 5"), "10|-15|7", {"b.multipleOf": 1}),
        (options("date", "minimum: 2026-01-01, format: dd/MM/yyyy"), "31/12/2025|02/01/2026", {"b.minimum": 1}),
        (options("string", "minLength: 2, maxLength: 2"), "é|éé|abc", {"b.minLength": 1, "b.maxLength": 1}),
        (options("string", "pattern: '^R[0-9]+$'"), "R1|xR1|", {"b.pattern": 1}),
        (options("string", "format: email"), "a@example.com|nobody", {"b.format": 1}),
        (options("array", "maxItems: 1"), "[1]|[]", {}),
        (quality("string", "metric: nullValues, mustBeLessThan: 50, unit: percent"), "a|", {"q": 1}),
        (quality("string", "metric: nullValues, mustBeLessOrEqualTo: 50, unit: percent"), "a|", {}),
        (quality("string", "metric: missingValues, arguments: {missingValues: [null, N/A]}, mustBe: 0"), "a||N/A", {"q": 2}),
        (quality("string", "metric: invalidValues, arguments: {validValues: [a]}, mustBe: 0"), "a|b|", {"q": 1}),
        (quality("string", "metric: invalidValues, arguments: {pattern: '^a'}, mustBe: 0"), "a|b", {"q": 1}),
        (quality("string", "metric: duplicateValues, mustBeLessThan: 25, unit: percent"), "a|a|b|c", {"q": 1}),
        (quality("integer", "type: sql, query: 'select max(${column}) from {model};', mustBeLessThan: 3"), "1|3", {"q": 0}),
        (quality("integer", "type: sql, query: 'with x as (from t) select count(*) from x -- all', mustBe: 2"), "1|3", {}),
        (quality("integer", "type: sql, query: 'select b from {object}', mustBe: 1"), "1|1", {"q": "errored"}),
        (quality("integer", "type: custom, engine: soda, implementation: x"), "1", {"q": "skipped"}),
        ("logicalType: string, relationships: [{to: t.a}]", "x|y|", {"b.in.t": 1}),
    ],
)  # fmt: skip
def test_a_rule_counts_its_failing_rows(space, column, values, expected):
    assert counts(judge(space, column, values)) == expected


@pytest.mark.parametrize(
    ("comparison", "passing"),
    [
        ("mustBe: 2", [2]),
        ("mustNotBe: 2", [1, 3]),
        ("mustBeGreaterThan: 2", [3]),
        ("mustBeGreaterOrEqualTo: 2", [2, 3]),
        ("mustBeLessThan: 2", [1]),
        ("mustBeLessOrEqualTo: 2", [1, 2]),
        ("mustBeBetween: [1, 3]", [2]),
        ("mustNotBeBetween: [1, 3]", [1, 3]),
    ],
)
def test_the_eight_operators(space, comparison, passing):
    table = f"quality: [{{metric: rowCount, {comparison}}}],"
    assert [n for n in (1, 2, 3) if not judge(space, "logicalType: string", "|".join("x" * n), table)] == passing


def test_an_absent_column_is_reported_as_absent(space):
    found = judge(space, "logicalType: integer, required: true", "a,c\nx,1\n")
    assert counts(found) == {"b.present": 0, "b.type": "skipped", "b.required": "skipped", "no_new_columns": 0}
    assert [rule for rule, result in found.items() if result.outcome == "failed" and result.blocks] == ["b.present"]
    assert not any(result.blocks for result in judge(space, "logicalType: integer", "a\nx\n").values())


def test_a_file_without_rows_divides_by_nothing(space):
    column = quality("integer", "metric: nullValues, mustBeLessThan: 1, unit: percent")
    assert list(judge(space, column, "a,b\n", "quality: [{metric: rowCount, mustBeGreaterThan: 0}],")) == ["rowCount"]


def test_a_failing_row_is_named_by_its_line(space):
    found = judge(space, "logicalType: integer, required: true", 'a,b\n"two\nlines",1\nx,\n')
    assert found["b.required"].message == "b has 1 empty value (line 4 of t.csv)"


def test_duplicates_over_several_columns(space):
    table = "quality: [{metric: duplicateValues, arguments: {properties: [a, b]}, mustBe: 0}],"
    assert counts(judge(space, "logicalType: integer", "a,b\nx,1\nx,1\ny,1\n", table)) == {"duplicateValues": 1}


def test_the_spellings_of_version_3_0(space):
    column = (
        options("integer", "minimum: 1, exclusiveMinimum: true") + ", quality: [{rule: validValues, validValues: [1]}]"
    )
    assert counts(judge(space, column, "1|2", version="v3.0.2")) == {"b.minimum": 1, "b.validValues": 1}


def test_more_row_rules_read_no_more_rows(space):
    def rows_read(column):
        counter = space.new_name("counter")
        space.run(f"create sequence {counter}")
        assert judge(space, column, "1|1|1", only=f"nextval('{counter}') > 0") == {}
        return space.value(f"select currval('{counter}')")

    many = options("integer", "minimum: 0, maximum: 9") + ", required: true, enum: [{value: 1}]"
    assert rows_read(many) == rows_read("logicalType: integer") == 3


@pytest.mark.parametrize(
    ("statistic", "earlier", "now", "outcome"),
    [
        ("rows", [100, 101, 99, 100], 125, "failed"),
        ("rows", [100, 101, 99, 100], 120, "passed"),
        ("rows", [100, 9000, 100], 125, "failed"),
        ("rows", [100, 100], 900, "passed"),
        ("mean", [0, 0, 0], 0.01, "failed"),
        ("mean", [-10, -10, -10], -11, "passed"),
        ("nulls", [0.1, 0.1, 0.1], 0.3, "passed"),
        ("nulls", [0.1, 0.1, 0.1], 0.31, "failed"),
        ("shares", [{"a": 0.5, "b": 0.5}] * 3, {"a": 0.6, "b": 0.4}, "passed"),
        ("shares", [{"a": 0.7, "b": 0.3}] * 3, {"a": 0.85, "c": 0.15}, "failed"),
    ],
)
def test_drift_against_the_median(statistic, earlier, now, outcome):
    measures = [each if isinstance(each, dict) else {"": each} for each in (now, *earlier)]
    finding = evaluate_drift(Rule("d", Drift(statistic, 0.2, 4), "b"), measures[0], measures[1:])
    assert (finding.outcome, "warming up" in finding.message) == (outcome, len(earlier) < 3)
