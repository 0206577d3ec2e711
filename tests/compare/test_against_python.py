"""Random tables, compared once by Tidegate and once by plain Python."""

import random
from collections import Counter, defaultdict

import pytest

from tidegate import sql
from tidegate.compare import matching
from tidegate.compare.comparing import Options, compare
from tidegate.engine import database
from tidegate.project.comparison_settings import Leeway

# Few and alike, so that keys collide and values shift between columns.
TEXTS = [None, "", "a", "b", "ab", " ", "NULL"]
NUMBERS = [None, 0, 1, 2, -1, 2**53, 2**53 + 1]
COLUMNS = {"k": "VARCHAR", "n": "BIGINT", "a": "VARCHAR", "b": "VARCHAR", "x": "BIGINT"}


def random_row(rng: random.Random) -> tuple:
    return tuple(rng.choice(TEXTS if type == "VARCHAR" else NUMBERS) for type in COLUMNS.values())


def random_sides(rng: random.Random) -> list[list[tuple]]:
    left = list({row[:2]: row for row in (random_row(rng) for _ in range(rng.randrange(12)))}.values())
    edits = [
        lambda row: [],
        lambda row: [row, row],
        lambda row: [row, random_row(rng)],
        lambda row: [(*row[:2], row[3], row[2], row[4])],
        lambda row: [(*row[:2], *({None: "", "": None}.get(text, text) for text in row[2:4]), row[4])],
        lambda row: [(*row[:4], rng.choice(NUMBERS))],
    ]
    chosen = rng.sample(edits, rng.randrange(4))
    right = [new for row in left for new in (rng.choice(chosen)(row) if chosen and rng.random() < 0.4 else [row])]
    shared = [random_row(rng)] * rng.choice([0, 0, 0, 2])
    sides = [rng.sample(side + shared, len(side + shared)) for side in rng.sample([left, right], 2)]
    # A side in order of key takes a way of its own.
    in_order = [sorted(side, key=lambda row: [(value is None, value) for value in row[:2]]) for side in sides]
    return rng.choice([sides, in_order])


def relation(rows: list[tuple], number_type: str) -> str:
    def select(row: tuple) -> str:
        return "select " + ", ".join(
            f"{'null' if value is None else sql.text(str(value))}::{type.replace('BIGINT', number_type)} as {name}"
            for value, (name, type) in zip(row, COLUMNS.items(), strict=True)
        )

    return f"({' union all '.join([select((None,) * 5) + ' where false', *map(select, rows)])})"


def by_key(left: list[tuple], right: list[tuple], tolerance: int) -> dict[str, object]:
    groups: dict[tuple, tuple[list, list]] = defaultdict(lambda: ([], []))
    for index, side in enumerate((left, right)):
        for row in side:
            groups[row[:2]][index].append(row[2:])

    def differs(first: object, second: object) -> bool:
        return abs(first - second) > tolerance if type(first) is type(second) is int else first != second

    changes = [list(map(differs, a[0], b[0])) for a, b in groups.values() if len(a) == len(b) == 1]
    repeated = [(a, b) for a, b in groups.values() if len(a) > 1 or len(b) > 1]
    return {
        "missing": sum(not b for _, b in groups.values()),
        "extra": sum(not a for a, _ in groups.values()),
        "changed": sum(map(any, changes)),
        "duplicate_keys": len(repeated),
        "unequal_duplicates": sum(Counter(a) != Counter(b) for a, b in repeated),
        "by_column": [sum(change[index] for change in changes) for index in range(3)],
    }


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_python(seed: int, monkeypatch: pytest.MonkeyPatch) -> None:
    rng = random.Random(seed)
    if seed % 2:
        monkeypatch.setattr(matching, "_SLICE_BYTES", 500)
    with database.scratch() as scratch:
        for _ in range(12):
            left, right = random_sides(rng)
            scratch.run(f"create or replace table a as {relation(left, 'BIGINT')}")
            scratch.run(f"create or replace table b as {relation(right, rng.choice(['BIGINT', 'DECIMAL(38,2)']))}")
            tolerance = rng.choice([0, 0, 1])
            found = compare(scratch, "a", "b", ["k", "n"], Options(numbers=Leeway(tolerance=tolerance), samples=0))
            expected = by_key(left, right, tolerance)
            assert [found.column(name).changed for name in "abx"] == expected.pop("by_column")
            assert {name: getattr(found, name) for name in expected} == expected
            assert (found.left_rows, found.right_rows) == (len(left), len(right))
            assert found.column("x").right_sum == sum(row[4] or 0 for row in right)
            assert tolerance or found.equal == (Counter(left) == Counter(right))

            keyless = compare(scratch, "a", "b", [], Options(samples=0))
            assert keyless.missing == (Counter(left) - Counter(right)).total()
            assert keyless.extra == (Counter(right) - Counter(left)).total()


def test_texts_that_duckdb_gives_one_hash_still_differ() -> None:
    texts = "select printf('aaaaaaa%cbbbbbbb%ccc', a, b) as v from range(65, 91) t(a), range(65, 91) u(b)"
    with database.scratch() as scratch:
        scratch.run(
            f"create table pairs as select min(v) as l, max(v) as r from ({texts}) group by hash(v) having l < r"
        )
        count = scratch.value("select count(*) from pairs")
        found = compare(scratch, "(select l as k, l as v from pairs)", "(select l as k, r as v from pairs)", ["k"])
        assert found.changed == count > 0
