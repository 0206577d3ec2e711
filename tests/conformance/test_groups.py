"""Questions about many partitions or files at once, against the same about each by itself."""

from dataclasses import replace

import pytest

from tidegate import sql
from tidegate.engines.profiles.profiling import Profiled, take_profile
from tidegate.engines.profiles.stored_rows import as_stored
from tidegate.engines.queries import groups
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.results import TypedRelation
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.partitions import Grain
from tidegate.quality.classification.scanning import scan_stored
from tidegate.quality.rules import key_groups
from tidegate.quality.rules.key_groups import KeyGroups
from tidegate.quality.rules.parts import Files, Part, Parts
from tidegate.quality.rules.rule_context import RuleContext
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.store.files import Store

ZONE = "Europe/Berlin"
# Every five hours, across the end of March and the change of the clocks.
MOMENT = "timestamptz '2026-03-27 00:00+00' + to_hours(5 * range)"
DAYS = ["2026-03-28", "2026-03-29", "2026-03-31", "2026-04-01"]


@pytest.mark.parametrize(
    ("type", "value", "grain", "partitions"),
    [
        ("TIMESTAMPTZ", MOMENT, Grain.DAY, DAYS),
        ("VARCHAR", f"({MOMENT})::date::varchar", Grain.DAY, DAYS),
        ("DATE", f"({MOMENT})::date", Grain.MONTH, ["2026-03", "2026-04"]),
    ],
)
def test_partitions_are_counted_together_as_they_are_alone(
    space, tmp_path, monkeypatch, type, value, grain, partitions
):
    monkeypatch.setattr(groups, "_MOST_PARTITIONS", 3)
    checks = [Rule("in", rules.InPartition(), "at"), Rule("low", rules.Bound("<", "17"), "n")]
    table = Table("t", (Column("at", type), Column("n", "BIGINT")), grain=grain, partition_column="at")
    whole = space.conform(
        space.as_stored(space.local.write_parquet(f'select {value} "at", range n from range(40)')), table
    )
    found = space.count_partitions(RowsUnderTest(table, whole, timezone=ZONE), checks, partitions)

    assert sorted(found) == partitions and any(each.failing["low"] for each in found.values())
    for key, counts in found.items():
        rows = space.within(table, whole.relation, [(key, key)], ZONE)
        alone = space.evaluate(RowsUnderTest(table, TypedRelation(rows), None, key, ZONE))
        assert (counts.count, counts.failing) == alone.count_failing(checks)
        if space.capabilities.rows_are_local:
            assert counts.sums == space.freeze(rows, Store(tmp_path), "versions", fingerprint=table).sums


KEY = Rule("key", rules.Unique(("a", "b"), nullable=("b",), whole_table=True))
KNOWN = Rule("known", rules.Reference(("b",), "codes", ("b",)))
CODED = Table("t", (Column("a", "INTEGER"), Column("b")), (KEY, KNOWN))
# Each file's rows, and the rules that it passes against all the others.
FILES = [
    ("(1, 'x'), (1, 'y')", {"key", "known"}),
    ("(2, 'x'), (2, 'x')", {"known"}),
    ("(3, null)", {"known"}),
    ("(null, 'x'), (null, 'x'), (4, 'z')", {"key"}),
    ("(5, 'x')", {"known"}),
    ("(5, 'x')", {"known"}),
    ("(6, 'y'), (3, null)", {"known"}),
]


@pytest.mark.parametrize(("most", "extra"), [(200, "file_index"), (4, "c")])
def test_a_group_clears_just_the_files_that_pass_alone(space, tmp_path, monkeypatch, most, extra):
    table = replace(CODED, columns=(*CODED.columns, Column(extra, "INTEGER")))

    def stored(values):
        columns = f"a::integer a, b::varchar b, 0 {extra}, row_number() over () {sql.LINE}"
        typed = f"select {columns} from (values {values}) t(a, b)"
        return store.put("batches", space.local.write_parquet(typed), ".parquet")

    monkeypatch.setattr(key_groups, "_MOST_FILES", most)
    runner = RuleRunner(space, store := Store(tmp_path))
    parts = [Part(str(place), stored(values), "a batch") for place, (values, _) in enumerate(FILES)]
    counts = {part.rows: values.count("(") for part, (values, _) in zip(parts, FILES, strict=True)}
    together, codes = KeyGroups(runner, table, counts), {"codes": (CODED, Files([parts[0].rows]))}

    def cleared(part, others, tables=codes):
        around = RuleContext(peers={"key": Parts.of(others)}, tables=tables)
        found = set(together.counted(part.rows, around).failing)
        if space.capabilities.rows_are_local:
            subject = RowsUnderTest(table, TypedRelation(space.as_stored(store.path(part.rows))))
            assert found == {each.rule for each in runner.results(subject, None, around) if not each.blocks}
        return found

    for part, (_, passed) in zip(parts, FILES, strict=True):
        assert cleared(part, [other for other in parts if other is not part]) == passed
    # What a group has not seen, it does not answer for.
    assert cleared(parts[0], []) == {"key", "known"}
    assert cleared(parts[0], [Part("9", stored("(1, 'y')"), "a later batch")]) == {"known"}
    assert cleared(parts[0], [], {"codes": (CODED, Files([parts[1].rows]))}) == {"key"}


def test_small_files_are_profiled_and_scanned_together_as_they_are_alone(space):
    def stored(rows, text="'c' || range % 7", more=""):
        values = f"range * 1.5 as n, {text} as t, timestamp '2026-05-01' + to_hours(range % 50) as at{more}"
        return space.local.write_parquet(f"select {values} from range({rows})")

    profiled = Profiled(Table("t", (Column("n", "DOUBLE"), Column("t"), Column("at", "TIMESTAMP"))))
    alike, personal = [stored(40), stored(0), stored(3, "null::varchar"), stored(6500)], stored(2, "'ann@example.com'")
    assert space.local.are_alike(alike)
    for odd in (personal, stored(5, "range"), stored(5, more=", 1 as added")):
        files = [*alike, odd]
        alone = [take_profile(space.local, as_stored(space.local, profiled, f), space.local.files([f])) for f in files]
        assert space.profile(profiled, [(file, None) for file in files]) == alone
    for files in (alike, [*alike, personal]):
        found = scan_stored(space, {file.name: file for file in files})
        assert found == {file.name: {"t": {"email": 2}} if file is personal else {} for file in files}
