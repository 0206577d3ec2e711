"""Every field of the standard is enforced, reported as not enforced, or known to promise nothing about the data."""

# One case to a line.
# ruff: noqa: E501

import json
from importlib.resources import files

import pytest

from tests.quality.rules.support import contract, judged, written

SKIPPED = "skipped"
# By field: a column's description, JSON values that pass, and values that each fail or else the word for a report.
CASES = {
    "property.logicalType": [
        ("logicalType: object", ["{}"], ["5", "[]", '"{}"']),
        ("logicalType: array", ["[]"], ['"x"', "{}"]),
    ],
    "property.physicalType": [
        ("logicalType: string, physicalType: VARCHAR(2)", ['"éé"'], ['"abc"']),
        ("logicalType: string, physicalType: uuid", ['"00000000-0000-4000-8000-000000000001"'], ['"x"']),
        ("logicalType: integer, physicalType: tinyint", ["1"], SKIPPED),
    ],
    "property.required": [("logicalType: array, items: {required: true}", ["[0]", "null"], ["[0, null]"])],
    "property.enum enum.value": [("logicalType: array, items: {logicalType: integer, enum: [{value: 1}]}", ["[1.0]"], ["[2]"])],
    "property.unique": [("unique: true", ["1", "null", "null"], ["2", "2"]), ("logicalType: array, items: {unique: true}", ["[]"], SKIPPED)],
    "property.primaryKey": [("primaryKey: true", ["1"], ["null"]), ("logicalType: object, properties: [{name: k, primaryKey: true}]", ['{"k": 1}'], SKIPPED)],
    "property.relationships relationship.to": [("logicalType: array, items: {relationships: [{to: u.k}]}", ["[]"], SKIPPED)],
    "property.classification": [("logicalType: object, properties: [{name: k, classification: pii}]", ["{}"], SKIPPED)],
    "property.properties property.name property.physicalName": [
        ("logicalType: object, properties: [{name: 'a/b.c', physicalName: k, logicalType: string, required: true}]", ['{"a/b.c": ""}', '{"k": "x"}', "null"], ["{}", '{"k": null}', '{"k": 5}']),
        ("properties: [{name: k, required: true}]", ["1"], SKIPPED),
    ],
    "property.items": [
        ("logicalType: array, items: {logicalType: integer}", ["[1, null]"], ['["1"]', "[1.5]", "[[1]]", "[true]"]),
        ("logicalType: array, items: {logicalType: boolean}", ["[true]"], ["[1]"]),
        ("logicalType: array, items: {logicalType: array, items: {logicalType: time}}", ['[["10:00"], []]'], ['[["10:00", "x"]]', "[1]"]),
    ],
    "property.map map.key map.value": [("logicalType: map, map: {key: {logicalType: integer}, value: {logicalType: string}}", ['{"1": "a"}'], ['{"x": "a"}', '{"1": 1}', "[]"])],
    "property.logicalTypeOptions options.minLength options.maxLength": [("logicalType: array, items: {logicalType: string, logicalTypeOptions: {minLength: 1, maxLength: 1}}", ['["é"]'], ['[""]', '["ab"]'])],
    "options.pattern": [(r"logicalType: string, logicalTypeOptions: {pattern: '^(?<all>[\u00C0-\u00FF]|\uD83D\uDE00|\\u0041)$'}", ['"é"', '"😀"', r'"\\u0041"'], ['"A"'])],
    "options.minimum options.maximum": [
        ("logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy, minimum: 02/01/2026, maximum: '2026-01-02T00:00:00Z'}", ['"02/01/2026"'], ['"01/01/2026"', '"03/01/2026"']),
        ("logicalType: number, logicalTypeOptions: {minimum: -1.0e300, maximum: 1}", ["1"], ["-1e301", "2"]),
        ("logicalType: timestamp, logicalTypeOptions: {minimum: '2026-01-01T02:00:00+02:00'}", ['"2026-01-01 00:00:00"'], ['"2025-12-31 23:59:59"']),
    ],
    "options.exclusiveMinimum options.exclusiveMaximum options.multipleOf": [("logicalType: array, items: {logicalType: integer, logicalTypeOptions: {exclusiveMinimum: 0, exclusiveMaximum: 6, multipleOf: 2}}", ["[2, 4]"], ["[0]", "[6]", "[3]"])],
    "options.format": [
        ("logicalType: integer, logicalTypeOptions: {format: i8}", ["-128", "127"], ["-129", "128"]),
        ("logicalType: integer, logicalTypeOptions: {format: u16}", ["0", "65535"], ["-1", "65536"]),
        ("logicalType: number, logicalTypeOptions: {format: f32}", ["3.4e38"], ["3.5e38", "-3.5e38"]),
        ("logicalType: date, logicalTypeOptions: {format: date}", ['"2026-03-04"'], ['"4 Mar 2026"']),
        ("logicalType: date, logicalTypeOptions: {format: yyyy-QQ}", ['"2026-03-04"'], SKIPPED),
        ("logicalType: string, logicalTypeOptions: {format: ipv6}", ['"x"'], SKIPPED),
    ],
    "options.timezone options.defaultTimezone": [
        ("logicalType: timestamp, logicalTypeOptions: {timezone: true, defaultTimezone: Europe/Berlin}", ['"2026-03-29 03:30:00"'], ['"2026-03-29 02:30:00"']),
        ("logicalType: time, logicalTypeOptions: {timezone: true}", ['"10:00"'], SKIPPED),
    ],
    "options.minItems options.maxItems": [("logicalType: array, logicalTypeOptions: {minItems: 1, maxItems: 2}", ["[null]", "[1, 1]"], ["[]", "[1, 2, 3]"])],
    "options.uniqueItems": [("logicalType: array, logicalTypeOptions: {uniqueItems: true}", ['[1, "1", null]'], ["[1, 1.0]", "[null, null]", '[{"a": 1, "b": 2}, {"b": 2, "a": 1}]'])],
    "options.minProperties options.maxProperties": [("logicalType: object, logicalTypeOptions: {minProperties: 1, maxProperties: 1}", ['{"a": 1, "b": null}'], ["{}", '{"a": 1, "b": 2}'])],
    "options.required": [("logicalType: object, logicalTypeOptions: {required: [a]}", ['{"a": 0}'], ['{"b": 1}'])],
    "options.dimensions": [("logicalType: vector, logicalTypeOptions: {dimensions: 2}", ["[1, 0.5]"], ["[1]", '[1, "x"]', "[1, null]", "1"])],
    "options.elementType": [("logicalType: vector, logicalTypeOptions: {dimensions: 1, elementType: int8}", ["[1]"], SKIPPED)],
    "options.normalized": [("logicalType: vector, logicalTypeOptions: {dimensions: 1, normalized: true}", ["[1]"], SKIPPED)],
    "property.quality quality.metric quality.arguments": [
        ("logicalType: array, items: {quality: [{metric: invalidValues, arguments: {validValues: [a]}, mustBe: 0}]}", ['["a"]'], ['["a", "b"]']),
        ("logicalType: array, items: {quality: [{metric: duplicateValues, mustBe: 0}]}", ["[]"], SKIPPED),
    ],
    "quality.type quality.engine quality.implementation": [("quality: [{type: custom, engine: soda, implementation: x}]", ["1"], SKIPPED)],
}  # fmt: skip
# Fields that another file's tests hold to their meaning.
TESTED_IN = {
    "quality/rules/test_rules.py": """table.properties table.quality property.partitioned quality.query quality.unit
        quality.mustBe quality.mustNotBe quality.mustBeGreaterThan quality.mustBeGreaterOrEqualTo quality.mustBeLessThan
        quality.mustBeLessOrEqualTo quality.mustBeBetween quality.mustNotBeBetween quality.rule""",
    "project/test_contract_reading.py": """contract.schema contract.servers contract.slaProperties contract.slaDefaultElement
        table.physicalName table.relationships relationship.from quality.severity sla.property sla.value sla.valueExt
        sla.unit sla.element""",
}
# These name, explain or locate things. So do all fields of the parts that `PARTS` leaves out.
DESCRIPTIVE = {
    "any": "id name description tags customProperties authoritativeDefinitions businessName synonyms deprecated context",
    "contract": "apiVersion kind version status tenant domain dataProduct support price team roles contractCreatedTs",
    "table": "logicalType physicalType dataGranularityDescription",
    "property": """primaryKeyPosition partitionKeyPosition semanticType encryptedName examples criticalDataElement
        transformSourceObjects transformLogic transformDescription""",
    "options": "distanceMetric embeddingModel embeddingModelVersion",
    "enum": "label",
    "relationship": "type",
    "quality": "businessImpact dimension method schedule scheduler",
    "sla": "driver schedule scheduler",
}
PARTS = {
    "contract.schema": "table",
    "contract.slaProperties": "sla",
    **dict.fromkeys(("table.properties", "property.properties", "property.items", "map.key", "map.value"), "property"),
    **dict.fromkeys(("table.quality", "property.quality"), "quality"),
    **dict.fromkeys(("table.relationships", "property.relationships"), "relationship"),
    "property.logicalTypeOptions": "options",
    "property.enum": "enum",
    "property.map": "map",
}


def fields_of_the_standard():
    schema = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_bytes())
    found, seen, waiting = set(), set(), [("contract", schema)]
    while waiting:
        name, part = waiting.pop()
        if (name, id(part)) in seen:
            continue
        seen.add((name, id(part)))
        waiting += [(name, each) for key in ("allOf", "oneOf", "anyOf") for each in part.get(key, ())]
        waiting += [(name, part[key]) for key in ("then", "else", "items") if key in part]
        waiting += [(name, schema["$defs"][part["$ref"].split("/")[-1]])] if "$ref" in part else []
        for key, inner in part.get("properties", {}).items():
            found.add(field := f"{name}.{key}")
            waiting += [(PARTS[field], inner)] if field in PARTS else []
    return found


def test_no_field_of_the_standard_is_unclassified():
    fields = fields_of_the_standard()
    tested = set(" ".join([*CASES, *TESTED_IN.values()]).split())
    descriptive = {f"{part}.{key}" for part, keys in DESCRIPTIVE.items() for key in keys.split() if part != "any"}
    assert tested | descriptive <= fields
    assert {
        field for field in fields - tested - descriptive if field.split(".")[1] not in DESCRIPTIVE["any"].split()
    } == set()


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [pytest.param(*case, id=fields) for fields, cases in CASES.items() for case in cases],
)
def test_a_field_is_enforced_or_reported(space, column, good, bad):
    values = good if bad == SKIPPED else good + bad
    path = written(space, ".jsonl", "".join(f'{{"v": {value}}}\n' for value in values))
    _, results, lines = judged(space, contract(f"{{name: v, {column}}}")[0], path)
    results.pop("same_types", None)
    assert {result.outcome for result in results.values()} == {SKIPPED if bad == SKIPPED else "failed"}
    blocked = {line for rule, found in lines.items() if results[rule].blocks for line in found}
    # Of rows that repeat, the first is not at fault.
    assert blocked == set(range(len(good) + 1 + (column == "unique: true"), len(values) + 1))


def test_a_nested_failure_is_named_and_quoted_unless_it_is_classified(space):
    column = "{name: addr, logicalType: object, properties: [{name: zip, logicalType: integer%s}]}"
    path = written(space, ".jsonl", '{"addr": {"zip": 1}}\n{"addr": {"zip": "N1"}}\n')
    said = [
        judged(space, contract(column % more)[0], path)[1]["addr.zip.type"].message
        for more in ("", ", classification: pii")
    ]
    assert said == [
        'addr.zip has a value that is no bigint in 1 row, "N1" (line 2 of t.jsonl)',
        "addr.zip has a value that is no bigint in 1 row (line 2 of t.jsonl)",
    ]


@pytest.mark.parametrize(
    ("kind", "format", "values"),
    [
        ("date", "dd/MM/yy", {"01/01/70": "2070-01-01", "29/02/96": "2096-02-29", "01/01/00": "2000-01-01"}),
        ("date", "%d/%m/%y", {"01/01/70": "1970-01-01"}),
        ("date", "date-time", {"2026-03-04T10:00:00Z": "2026-03-04 10:00:00"}),
        ("timestamp", "yyMMdd HH:mmXXX", {"000101 00:30+01:00": "1999-12-31 23:30:00", "991231 23:30Z": "2099-12-31 23:30:00"}),
        ("timestamp", "d.M.yyyy H:m[:s[.S]]", {"4.3.2026 1:02:03.4": "2026-03-04 01:02:03.4", "4.3.2026 1:02": "2026-03-04 01:02:00"}),
        ("timestamp", "dd/MM/yyyy HH:mm z", {"04/07/2026 10:00 CEST": "2026-07-04 08:00:00", "04/07/2026 10:00 GMT+01:00": "2026-07-04 09:00:00", "04/07/2026 10:00 BST": None}),
        ("time", "hh 'o''clock' a", {"03 o'clock PM": "15:00:00"}),
    ],
)  # fmt: skip
def test_dates_are_read_as_the_jdk_reads_them(space, kind, format, values):
    table, _ = contract(f'{{name: v, logicalType: {kind}, logicalTypeOptions: {{format: "{format}"}}}}')
    typed, *_ = judged(space, table, written(space, ".csv", "\n".join(["v", *values])))
    assert [value for (value,) in space.rows(f"select v::varchar from {typed.relation}")] == list(values.values())
