"""Setting aside, by their hashes, the rows that two large sides have in common.

Keys fall into buckets. A bucket is set aside if both sides have as many rows in it, with the same sum of hashes. A sum,
unlike XOR, counts a row that is there twice.
"""

import secrets
from collections.abc import Mapping, Sequence

from tidegate.engines.compare import types
from tidegate.engines.compare.column_pairs import HANDS, SideName

# Below this, comparing every value is as quick.
FROM_ROWS = 1_000_000
BUCKETS = 2**16
# With more rows than this in unlike buckets, picking them out costs what it saves.
MOST_SHARE = 0.5
# With this, DuckDB keeps the buckets in a plain array, which is a fifth quicker.
SETTING = "set perfect_ht_threshold = 17"
_ONE_WORD = ("BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DATE", "TIME")
_ONE_WORD_DIGITS = 18


def bucket(keys: Sequence[str]) -> str:
    return f"(hash({', '.join(keys)}) & {BUCKETS - 1})::USMALLINT"


def unlike_buckets(sides: Mapping[SideName, str], shape: Mapping[str, str], keys: Sequence[str]) -> str | None:
    """Give a query for each unlike `bucket`, and its rows `nl` and `nr`. Return None if hashes cannot be trusted."""
    if not all(map(is_hashable, shape.values())):
        return None
    # Salted anew, so rows that once collide do not do so again.
    hashed = row_hash(shape, secrets.randbits(63))
    left, right = (
        f"(select {bucket(keys)} as bucket, count(*) as n, sum({hashed}) as total from {sides[hand]} group by 1)"
        for hand in HANDS
    )
    return (
        f"select bucket, coalesce(l.n, 0) as nl, coalesce(r.n, 0) as nr from {left} l full join {right} r "
        "using (bucket) where nl <> nr or l.total <> r.total"
    )


def is_hashable(type: str) -> bool:
    return _is_one_word(type) or type in ("VARCHAR", "UUID") or types.digits(type) is not None


def _is_one_word(type: str) -> bool:
    size = types.digits(type) if type.startswith("DECIMAL") else None
    return type in _ONE_WORD or types.is_moment(type) or (size is not None and sum(size) <= _ONE_WORD_DIGITS)


def row_hash(shape: Mapping[str, str], salt: int) -> str:
    """Each value's type has to be hashable."""
    # DuckDB hashes text in words of eight bytes, and changes at the ends of two words often cancel out. Four more
    # bytes in front move those ends to the middle.
    shift, parts = f"{salt % 2**16:04x}", [f"{salt}::BIGINT"]
    for name, type in shape.items():
        # Wider numbers go as text: DuckDB joins their halves by XOR, which gives 0 and -1 one hash.
        parts += [name] if _is_one_word(type) else [f"{name}::VARCHAR", f"concat('{shift}', {name}::VARCHAR)"]
    # The last part is joined by XOR alone, so without the outer hash two rows could trade theirs and keep the sum.
    return f"hash(hash({', '.join(parts)}))"
