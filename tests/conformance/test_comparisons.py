"""Each engine finds the differences that are there, and reports them as plain DuckDB does."""

from decimal import Decimal

import pytest

from tests.pipeline.verify.test_boundaries import BY_DAY, PAID, TAKINGS, at, declaring
from tidegate.engines.compare.comparison import compare
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.pipeline.verify.verification import verify
from tidegate.project.contracts.comparison_settings import Tolerance

BIG = 2**63 - 1
NOON = "timestamptz '2026-05-01 12:00:00.5+02'"
COLUMNS = """id, kind, "it's `nl`", "at" """
LEFT = (
    f"(1, {BIG}, 1e10::double, {NOON}), (2, {BIG}, 'nan', null), (null, 0, 1, null), (4, null, 0, null), "
    "(6, 1, 0, null), (7, 1, 1, null), (8, 5, 1, null)"
)
RIGHT = (
    f"(1, {BIG}, 2e10::double, {NOON} + interval 1 day), (2, {BIG}, 'nan', null), (null, 1, 1, null), (4, 1, 0, null), "
    "(6, 1, '-0.0', null), (5, 1, 1, null), (9, 1, 1, null), (8, 5, 1, null)"
)
# One key that both sides repeat alike, one that they repeat unlike, and one that only the left has.
ALIKE = "(20, 1, 1, null), (20, 1, 1, null), (21, 1, 1, null)"
REPEATING = (f"{LEFT}, {ALIKE}, (21, 2, 1, null), (22, 1, 1, null), (22, 1, 1, null)", f"{RIGHT}, {ALIKE}")
FORGIVING = CompareOptions(numbers=Tolerance(tolerance=1))
# The sides, the key, the options; then missing, extra, changed, duplicate keys and unequal duplicates.
CASES = {
    "by key": ((LEFT, RIGHT), ["id"], CompareOptions(samples=2), (1, 2, 3, 0, 0)),
    "duplicates": (REPEATING, ["id"], CompareOptions(), (2, 2, 3, 3, 2)),
    "multisets": (REPEATING, [], CompareOptions(), (7, 5, 0, 0, 0)),
    "a wider type": (("(1, 2, 'é', true)", "(1.0, 2.00, 'é', true)"), ["id", "at"], CompareOptions(), (0, 0, 0, 0, 0)),
    "a tolerance": ((LEFT, RIGHT), ["id"], FORGIVING, (1, 2, 2, 0, 0)),
    "a conversion": (("(1, 2, 'a', true)", "('1', '2.5', 'a', true)"), ["id"], CompareOptions(), (0, 0, 1, 0, 0)),
}


def stored(space, values):
    return space.local.write_parquet(f"from (values {values}) t({COLUMNS})")


@pytest.mark.parametrize("case", CASES)
def test_the_differences_are_found(space, case, monkeypatch):
    sides, key, options, counts = CASES[case]
    files = [stored(space, values) for values in sides]
    expected = compare(space.local, *(space.local.files([file]) for file in files), key, options)
    rows = [space.as_stored(file) for file in files]
    if not space.capabilities.rows_are_local:
        monkeypatch.setattr(LocalWorkspace, "kept", lambda *_: pytest.fail("It was compared in this process."))
    found = space.diff(*rows, key, options)
    assert (found.missing, found.extra, found.changed, found.duplicate_keys, found.unequal_duplicates) == counts
    # NaN equals nothing, but reads the same.
    assert repr(found) == repr(expected)
    if case == "by key":
        assert found.column("kind").left_sum == Decimal(2 * BIG + 7)
        assert [(change.column, change.left, change.right) for change in found.samples[-2].changes] == [
            ("it's `nl`", "10000000000.0", "20000000000.0"),
            ("at", "2026-05-01 10:00:00.5+00", "2026-05-02 10:00:00.5+00"),
        ]


def test_an_export_is_written_on_this_machine(space, tmp_path):
    rows = [space.as_stored(stored(space, f"(1, {kind}, 'a', true)")) for kind in (2, 3)]
    space.diff(*rows, ["id"], CompareOptions(export=tmp_path / "all.csv"))
    assert (tmp_path / "all.csv").read_text().splitlines()[1:] == ["changed,1,kind,2,3,1,1"]


def test_a_product_is_reconciled_with_its_source(engine, shop):
    shop.append("tidegate.yaml", engine)

    def reconciled(*differences):
        context = declaring(shop.context(), TAKINGS | {"differences": [*differences, BY_DAY]})
        (finding,) = at(verify(context, ["takings"]), "accepted to transformed", "takings")
        return finding

    assert reconciled(PAID).message.endswith("became 3, as declared.")
    gap = reconciled({"filter": "amount > 5", "reason": "too small"}).comparison
    assert [(each.key, each.changes[0].left, each.changes[0].right) for each in gap.samples] == [
        ({"day": "2026-05-01"}, "10.00", "15.00")
    ]
