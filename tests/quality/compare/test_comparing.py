from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import pytest

from tidegate.engines.compare.comparison import compare
from tidegate.engines.compare.options import CompareOptions, PeriodFilter
from tidegate.engines.compare.results import Comparison, DifferenceKind, DifferenceSample, ValueChange
from tidegate.engines.local import workspace
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import TidegateError
from tidegate.project.contracts.comparison_settings import Tolerance


@pytest.fixture(scope="module")
def scratch() -> Iterator[LocalWorkspace]:
    with workspace.open_workspace() as space:
        yield space


def rows(values: str, columns: str = "id, amount") -> str:
    return f"(from (values {values}) t({columns}))"


def counts(found: Comparison) -> tuple[int, ...]:
    return found.left_rows, found.right_rows, found.missing, found.extra, found.changed, found.duplicate_keys


@pytest.mark.parametrize(
    ("left", "right", "expected", "equal"),
    [
        ("(1, null)", "(1, null)", (1, 1, 0, 0, 0, 0), True),
        ("(null, 1)", "(null, 1)", (1, 1, 0, 0, 0, 0), True),
        ("(null, null), (1, 1)", "(1, 1)", (2, 1, 1, 0, 0, 0), False),
        ("(0, 1), (1, 1), (2, 1)", "(1, 1)", (3, 1, 2, 0, 0, 0), False),
        ("(1, 10), (2, 20)", "(1, 20), (2, 10)", (2, 2, 0, 0, 2, 0), False),
        ("(1, 10), (2, 20)", "(2, null)", (2, 1, 1, 0, 1, 0), False),
        ("(1, 5)", "(1, 5), (1, 5)", (1, 2, 0, 0, 0, 1), False),
        ("(1, 5), (1, 6)", "(1, 6), (1, 5)", (2, 2, 0, 0, 0, 1), True),
        ("(1, 5)", "(1, 5), (2, 5), (2, 5)", (1, 3, 0, 1, 0, 1), False),
    ],
)
def test_keys(scratch: LocalWorkspace, left: str, right: str, expected: tuple[int, ...], equal: bool) -> None:
    found = compare(scratch, rows(left), rows(right), ["id"])
    assert (counts(found), found.equal) == (expected, equal)


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ("''", "null::varchar", False),
        ("'1.0'", "'1'", False),
        ("'15.5'", "15.50", True),
        ("'15.504'", "15.50", False),
        ("'007'", "7", False),
        ("'n/a'", "null::int", False),
        ("1", "1.00", True),
        ("1", "1.4", False),
        ("0.1::float", "0.1::double", True),
        ("0.1::double", "0.10", True),
        ("0.1::double + 0.2", "0.30", False),
        ("'-0.0'::double", "0", True),
        ("'-0.0'::double", "0::double", True),
        ("'nan'::double", "'nan'::double", True),
        ("9007199254740993", "9007199254740992::double", False),
        (f"{10**37}::hugeint", "0.5::decimal(38, 20)", False),
        (f"{10**37}::hugeint", f"{10**37 + 1}::hugeint", False),
        ("true", "1", True),
        ("true", "2", False),
        ("date '2026-03-01'", "timestamp '2026-03-01'", True),
        ("date '2026-03-01'", "timestamp '2026-03-01 00:00:01'", False),
        ("timestamptz '2026-03-01 12:00:00+02'", "'2026-03-01T10:00:00Z'", True),
        ("timestamp_ns '2026-03-01 00:00:00.000000001'", "timestamp '2026-03-01'", False),
        ("[1, null]", "[1, null]", True),
        ("{a: 1}", "{a: 2}", False),
        ("'\"a\"'::json", "'\"a\"'", True),
        ("date '2026-03-01'", "5", False),
    ],
)
def test_values_meet_across_types(scratch: LocalWorkspace, left: str, right: str, equal: bool) -> None:
    for key in (["id"], ["amount"], []):
        assert compare(scratch, rows(f"(1, {left})"), rows(f"(1, {right})"), key).equal is equal


@pytest.mark.parametrize(
    ("left", "right", "leeway", "equal"),
    [
        ("1.00::double", "1.01::double", {"tolerance": "0.01"}, True),
        ("1.00", "1.011", {"tolerance": "0.01"}, False),
        ("1", "'1.004'", {"tolerance": "0.01"}, True),
        ("0", "null::int", {"tolerance": "5"}, False),
        ("1::double", "'nan'::double", {"tolerance": "5", "relative_tolerance": "5"}, False),
        ("'inf'::double", "1::double", {"relative_tolerance": "5"}, False),
        ("1.00", "1.01", {"relative_tolerance": "0.01"}, True),
        ("1e-30", "2e-30", {"relative_tolerance": "0.01"}, False),
        ("1.005::double", "1.01", {"round": 2}, True),
        ("1.004", "1.006", {"round": 2}, False),
        ("1240", "1160", {"round": -2}, True),
        ("15.50", "1550", {"factor": "0.01"}, True),
        ("15.50", "15.50", {"factor": "0.01"}, False),
        ("1e30", "1e30", {"factor": "100"}, False),
        ("15.50", "'1551'", {"factor": "0.01", "tolerance": "0.01"}, True),
    ],
)
def test_leeway(scratch: LocalWorkspace, left: str, right: str, leeway: dict[str, object], equal: bool) -> None:
    options = CompareOptions(tolerance={"amount": Tolerance.model_validate(leeway)})
    assert compare(scratch, rows(f"(1, {left})"), rows(f"(1, {right})"), ["id"], options).equal is equal


def test_columns_samples_and_export(scratch: LocalWorkspace, tmp_path: Path) -> None:
    left = rows("(1, 1.50, '', 0), (2, 2.00, 'b', 0), (10, 3.00, 'c', 0)", 'k0, "a""; --", n, gone')
    right = rows("(1, 2, null, 0), (3, 4, 'd', 0), (3, 4, 'd', 0)", 'k0, "a""; --", n, new')
    found = compare(scratch, left, right, ["k0"], CompareOptions(samples=1, export=tmp_path / "it's [1].csv"))
    assert (found.missing_columns, found.extra_columns, found.retyped_columns) == (("gone",), ("new",), ('a"; --',))
    amount = found.column('a"; --')
    assert (amount.changed, amount.left_sum, amount.right_sum) == (1, Decimal("6.50"), 10)
    assert (found.column("n").left_nulls, found.column("n").right_nulls) == (0, 1)
    assert found.samples == (
        DifferenceSample(DifferenceKind.MISSING, {"k0": "2"}, 1, 0),
        DifferenceSample(DifferenceKind.EXTRA, {"k0": "3"}, 0, 2),
        DifferenceSample(
            DifferenceKind.CHANGED, {"k0": "1"}, 1, 1, (ValueChange('a"; --', "1.50", "2"), ValueChange("n", "", None))
        ),
        DifferenceSample(DifferenceKind.DUPLICATE, {"k0": "3"}, 0, 2),
    )
    assert (tmp_path / "it's [1].csv").read_text().splitlines() == [
        "difference,k0,column,left,right,left_rows,right_rows",
        'changed,1,"a""; --",1.50,2,1,1',
        'changed,1,n,"",,1,1',
        "duplicate,3,,,,0,2",
        "extra,3,,,,0,2",
        "missing,2,,,,1,0",
        "missing,10,,,,1,0",
    ]


def test_wall_times_are_in_the_given_zone(scratch: LocalWorkspace) -> None:
    sides = rows("(1, timestamp '2026-03-01 13:00:00')"), rows("(1, timestamptz '2026-03-01 12:00:00+00')")
    assert not compare(scratch, *sides, ["id"]).equal
    assert compare(scratch, *sides, ["id"], CompareOptions(timezone="Europe/Berlin")).equal


@pytest.mark.parametrize(
    ("inside", "outside"),
    [
        ("date '2026-04-01'", "date '2026-03-31'"),
        ("timestamptz '2026-03-31 22:00:00+00'", "timestamptz '2026-04-30 22:00:00+00'"),
        ("'2026-04-30'", "'2026-05-01'"),
        ("'2026-04'", "'2026-03'"),
        ("'2026-Q2'", "'2026-Q1'"),
        ("'2026-03-31T22'", "'2026-03-31T21'"),
        ("'soon'", "'2026-03-31T21:59:59Z'"),
    ],
)
def test_period(scratch: LocalWorkspace, inside: str, outside: str) -> None:
    options = CompareOptions(period=PeriodFilter("day", "2026-04", "2026-04", "Europe/Berlin"))
    left, right = rows(f"(1, {inside}), (2, {outside})", "id, day"), rows(f"(1, {inside})", "id, day")
    assert counts(compare(scratch, left, right, ["id"], options)) == (1, 1, 0, 0, 0, 0)


def test_a_sum_too_large_is_left_out(scratch: LocalWorkspace) -> None:
    side = rows(", ".join(f"({index}, {9 * 10**37}::decimal(38, 0), 1)" for index in range(3)), "id, vast, small")
    found = compare(scratch, side, side, ["id"])
    assert (found.equal, found.column("vast").left_sum, found.column("small").left_sum) == (True, None, 3)


@pytest.mark.parametrize(
    ("key", "options", "message"),
    [
        (["idd"], CompareOptions(), "The left side has no key column idd. Did you mean id?"),
        (["id"], CompareOptions(columns=("amont",)), "Did you mean amount?"),
        (["id"], CompareOptions(tolerance={"id": Tolerance(round=1)}), "id is part of the key"),
        ([], CompareOptions(numbers=Tolerance(tolerance=Decimal(1))), "A tolerance needs a key"),
        (["id"], CompareOptions(period=PeriodFilter("amount", "2026-03")), "Name a date or time column"),
        (["id"], CompareOptions(export=Path("out.pdf")), "Name a .csv or .parquet file"),
    ],
)
def test_mistakes_are_named(scratch: LocalWorkspace, key: list[str], options: CompareOptions, message: str) -> None:
    with pytest.raises(TidegateError) as raised:
        compare(scratch, rows("(1, 1)"), rows("(1, 1)"), key, options)
    assert message in str(raised.value)


def test_sides_larger_than_memory() -> None:
    side = "(select i as id, repeat(md5(i::varchar), 8) || {} as note from range(400000) t(i))"
    with workspace.open_workspace("80MB") as small:
        small.run("set threads = 2")
        found = compare(small, side.format("''"), side.format("if(i % 2 = 0, '', '!')"), ["id"])
    assert counts(found) == (400_000, 400_000, 0, 0, 200_000, 0)
