"""Random tables, compared once by Tidegate and once by plain Python."""

import random
from collections import Counter, defaultdict
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegate import sql
from tidegate.engines.compare import hash_filter, matching
from tidegate.engines.compare.comparison import compare
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.local import workspace
from tidegate.project.contracts.comparison_settings import Tolerance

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


@pytest.fixture
def narrowed(monkeypatch: pytest.MonkeyPatch) -> CompareOptions:
    """Any side is narrowed, and its few keys share buckets."""
    for name, value in {"FROM_ROWS": 1, "BUCKETS": 4, "MOST_SHARE": 1}.items():
        monkeypatch.setattr(hash_filter, name, value)
    return CompareOptions(may_narrow=True, samples=0)


@pytest.mark.parametrize("seed", range(8))
def test_agrees_with_python(seed: int, narrowed: CompareOptions, monkeypatch: pytest.MonkeyPatch) -> None:
    rng, options = random.Random(seed), replace(narrowed, may_narrow=seed >= 4)
    if seed % 2:
        monkeypatch.setattr(matching, "_SLICE_BYTES", 500)
    with workspace.open_workspace() as space:
        for _ in range(12):
            left, right = random_sides(rng)
            space.run(f"create or replace table a as {relation(left, 'BIGINT')}")
            space.run(f"create or replace table b as {relation(right, rng.choice(['BIGINT', 'DECIMAL(38,2)']))}")
            tolerance = rng.choice([0, 0, 1])
            found = compare(space, "a", "b", ["k", "n"], replace(options, numbers=Tolerance(tolerance=tolerance)))
            expected = by_key(left, right, tolerance)
            assert [found.column(name).changed for name in "abx"] == expected.pop("by_column")
            assert {name: getattr(found, name) for name in expected} == expected
            assert (found.left_rows, found.right_rows) == (len(left), len(right))
            assert found.column("x").right_sum == sum(row[4] or 0 for row in right)
            assert tolerance or found.equal == (Counter(left) == Counter(right))

            keyless = compare(space, "a", "b", [], options)
            assert keyless.missing == (Counter(left) - Counter(right)).total()
            assert keyless.extra == (Counter(right) - Counter(left)).total()


def test_texts_that_duckdb_gives_one_hash_still_differ(narrowed: CompareOptions) -> None:
    texts = "select printf('aaaaaaa%cbbbbbbb%ccc', a, b) as v from range(65, 91) t(a), range(65, 91) u(b)"
    with workspace.open_workspace() as space:
        space.run(f"create table pairs as select min(v) as l, max(v) as r from ({texts}) group by hash(v) having l < r")
        count = space.value("select count(*) from pairs")
        left = "(select l as k, l as v from pairs)"
        assert compare(space, left, "(select l as k, r as v from pairs)", ["k"], narrowed).changed == count > 0
        assert compare(space, left, "(select r as k, l as v from pairs)", ["k"], narrowed).missing == count


@pytest.mark.parametrize("letter", ["a", "é"])
def test_texts_that_differ_in_any_two_places_have_hashes_of_their_own(letter: str) -> None:
    def run(length: str) -> str:
        return f"repeat('{letter}', {length})"

    texts = (
        f"select distinct {run('i')} || chr(a::INT) || {run('j - i')} || chr(b::INT) || {run('24 - j')} as v "
        "from range(24) p(i), range(24) q(j), range(48, 123, 3) t(a), range(48, 123, 3) u(b) where i <= j"
    )
    with workspace.open_workspace() as space:
        hashed = hash_filter.row_hash({"v": "VARCHAR"}, salt=0)
        rows, own, plain = space.row(
            f"select count(*), count(distinct {hashed}), count(distinct hash(v)) from ({texts})"
        )
    assert own == rows > plain


@pytest.mark.parametrize(
    ("type", "first", "second"),
    [
        *((type, "0", "-1") for type in ("BIGINT", "HUGEINT", "DECIMAL(18,0)", "DECIMAL(38,0)", "DOUBLE")),
        *((type, "0", "null") for type in ("BIGINT", "BOOLEAN", "FLOAT", "UBIGINT")),
        ("UUID", f"'{'0' * 31}1'", f"'{'0' * 15}1{'0' * 16}'"),
        ("TIMESTAMP_NS", "'2026-07-01 00:00:00.000000001'", "'2026-07-01 00:00:00.000000002'"),
        ("VARCHAR[]", "[null]", "['NULL']"),
        ("BLOB", "'aaaaaaa0bbbbbbb0'", "'aaaaaaa1bbbbbbb1'"),
    ],
)
def test_hashes_hide_no_change_in_any_type(type: str, first: str, second: str, narrowed: CompareOptions) -> None:
    with workspace.open_workspace() as space:
        left, right = (f"(select 1 as k, ({value})::{type} as v)" for value in (first, second))
        assert compare(space, left, right, ["k"], narrowed).changed == 1


def test_hashes_never_miss_swapped_columns_null_for_empty_text_or_repeated_rows(
    narrowed: CompareOptions, monkeypatch: pytest.MonkeyPatch
) -> None:
    # In one bucket, no other difference can bring an overlooked one to light.
    monkeypatch.setattr(hash_filter, "BUCKETS", 1)
    text = st.none() | st.just("") | st.text("ab é", max_size=20)
    edits = {
        "swapped": lambda one, two: [(*one[:2], one[3], one[2], one[4]), two],
        "traded": lambda one, two: [(*one[:4], two[4]), (*two[:4], one[4])],
        "emptied": lambda one, two: [(*one[:2], {None: "", "": None}.get(one[2], one[2]), *one[3:]), two],
        "shifted": lambda one, two: [(*one[:2], f"{one[2]}{one[3]}", "", one[4]), two],
        "doubled": lambda one, two: [one, one],
        "tripled": lambda one, two: [one, one, one, two],
    }

    @settings(max_examples=100, deadline=None, database=None, derandomize=True)
    @given(st.tuples(text, text, text, text), st.sampled_from(list(edits)), st.booleans())
    def check(texts: tuple, edit: str, keyed: bool) -> None:
        left = [("k", 1, *texts[:2], 1), ("k", 2, *texts[2:], 2)]
        right = edits[edit](*left)
        sides = (relation(rows, "BIGINT") for rows in (left, right))
        assert compare(space, *sides, ["k", "n"] if keyed else [], narrowed).equal == (left == right)

    with workspace.open_workspace() as space:
        check()


def test_rows_are_set_aside_only_if_the_caller_allows_it(
    narrowed: CompareOptions, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(hash_filter, "row_hash", lambda shape, salt: "0")
    with workspace.open_workspace() as space:
        sides = "(select 1 as k, 1 as v)", "(select 1 as k, 2 as v)"
        assert compare(space, *sides, ["k"], narrowed).equal
        assert not compare(space, *sides, ["k"]).equal
