"""A repeated load is called that, and rows that agree by chance are not."""

from random import Random
from types import SimpleNamespace

import pytest

from tidegate.engines.local.workspace import open_workspace
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.quality.lineage.explain.repeats import repeat_in, worded
from tidegate.storage.ledger.types import Batch

COLUMNS = (Column("id", "INTEGER"), Column("day", "DATE"), Column("shop", "INTEGER"), Column("amount", "INTEGER"))
KEYLESS = Table("lines", COLUMNS[1:], partition_column="day")
KEYED = Table("lines", COLUMNS, key=("id",), partition_column="day")
UPSERT = Table("lines", COLUMNS, key=("id",), partition_column="day", load=Load.UPSERT)


def rows(seed, count=200, amounts=100_000):
    random = Random(seed)
    return [(random.randrange(3), random.randrange(amounts)) for _ in range(count)]


A, B, FEW = rows(1), rows(2), rows(3, amounts=4)
# Each file is its day, its first id, and its rows. The last is the one in question, and may replace the one before.
CASES = {
    "appended to itself": (KEYLESS, [(1, 0, A[:3]), (1, 0, A[:3] * 2)], True, "is a repeated load: all of the 3 rows"),
    "under another name": (KEYLESS, [(1, 0, A), (1, 0, A)], False, "it is the same file as batch 1"),
    "of few values": (KEYLESS, [(1, 0, FEW), (1, 0, FEW[::-1])], False, "all of the 200 rows"),
    "a replayed day": (KEYLESS, [(1, 0, A), (2, 0, B), (3, 0, A)], False, "rows of batch 1 (1.csv), apart from day"),
    "a part": (KEYLESS, [(1, 0, A), (1, 0, B + A[:20])], False, "20 of the 220 rows that it added repeat rows of"),
    "a part of itself": (KEYLESS, [(1, 0, A), (2, 0, B + B[:20])], False, "20 of the 220 rows that it added repeat ot"),
    "with new keys": (KEYED, [(1, 0, A), (1, 500, A[:50] + B)], False, "looks like a repeated load: 50 of the 250"),
    "new keys and dates": (KEYED, [(1, 0, A), (2, 500, A)], False, "apart from id, day"),
    "twice, after a short one": (KEYLESS, [(1, 0, A[:4]), (1, 0, A[:6] * 2)], True, "is a repeated load: 6 of the 12"),
    "twice in the first": (KEYLESS, [(1, 0, A * 2)], False, "200 of the 400"),
    "another day": (KEYED, [(1, 0, A), (2, 500, B)], False, None),
    "chance": (KEYLESS, [(1, 0, FEW), (2, 0, rows(4, amounts=4))], False, None),
    "chance in a large day": (KEYLESS, [(1, 0, rows(5, 50, 900)), (2, 0, rows(6, 2000, 900))], False, None),
    "a corrected file": (KEYLESS, [(1, 0, A), (1, 0, A[5:] + B[:5])], True, None),
    "a default value": (KEYED, [(1, 0, A), (2, 500, [(shop, 0) for shop, _ in B])], False, None),
    "the same every day": (KEYLESS, [(1, 0, A), (2, 0, A), (3, 0, A)], False, None),
    "sent again under upsert": (UPSERT, [(1, 0, A), (2, 0, A)], False, None),
}


@pytest.fixture(scope="module")
def space():
    with open_workspace(None) as opened:
        yield opened


@pytest.mark.parametrize("case", CASES)
def test_repeated_loads(space, case):
    table, files, replaces, said = CASES[case]
    landed = []
    for number, (day, first, held) in enumerate(files, 1):
        values = ", ".join(f"({first + n}, date '2026-05-0{day}', {a}, {b}, {n})" for n, (a, b) in enumerate(held))
        file = space.write_parquet(f"from (values {values}) t(id, day, shop, amount, _tidegate_line)")
        landed.append(Batch(number, "lines", str(day), f"{number}.csv", values, "", "accepted", None, file, len(held)))
    *before, batch = landed
    context = SimpleNamespace(store=SimpleNamespace(paths=list))
    found = repeat_in(context, space, table, batch, *((before[-1:], before[:-1]) if replaces else ([], before)))
    assert said in worded(found) if said else found is None
