"""Files are ruled out only where that changes no result."""

import random

import pytest

from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.project.contracts.tables import Column, Table
from tidegate.quality.rules import key_index
from tidegate.quality.rules.joins import joined_on
from tidegate.quality.rules.key_index import KeyIndex
from tidegate.storage.store.files import Store

TEXTS = ["aaaaaaa0bbbbbbb0cc", "aaaaaaa1bbbbbbb1cc", "", "a", "B", "é", "😀", "\uffff", "10", "9", None]
VALUES = {"VARCHAR": TEXTS, "BIGINT": [9, 10, -1, 2**40, None], "INTEGER": [9, 10, -1, None], "DOUBLE": [9, 10, 0.5]}
VALUES |= dict.fromkeys(("DATE", "TIMESTAMP"), ("2026-05-01", "0999-01-01", "12026-01-01", "-infinity", None))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store", cache=tmp_path / "keys")


def rows_of(values, type):
    cells = ", ".join("null" if value is None else sql.text(str(value)) for value in values)
    return f"(select unnest([{cells}]::VARCHAR[])::{type} as k)"


def put(space, store, rows):
    return store.put("batches", space.write_parquet(f"from {rows}"), ".parquet")


@pytest.mark.parametrize("types", [["VARCHAR"], ["BIGINT", "INTEGER"], ["BIGINT", "DOUBLE"], ["DATE", "TIMESTAMP"]])
def test_no_file_with_a_key_is_ever_ruled_out(store, types, monkeypatch):
    monkeypatch.setattr(key_index, "_PER_SEGMENT", 3)
    chance, ruled_out = random.Random(1), 0

    def some():
        type = chance.choice(types)
        return chance.sample(VALUES[type], chance.randrange(4)), type

    with open_workspace() as space:
        held = {put(space, store, rows_of(*each)): set(each[0]) for each in (some() for _ in range(30))}
        for values, type in (some() for _ in range(25)):
            left = KeyIndex(space, store).narrowed(list(held), ["k"], rows_of(values, type), ["k"])
            assert {file for file in held if held[file] & set(values) - {None}} <= set(left)
            ruled_out += len(held) - len(left)
    assert ruled_out


@pytest.mark.parametrize("harm", [None, "cut", "removed", "forgotten"])
def test_keys_in_no_order_are_found_by_hash_whatever_became_of_the_cache(store, harm):
    def keys(first, count):
        return f"(select md5(i::VARCHAR) as k from range({first}, {first + count}) t(i))"

    with open_workspace() as space:
        files = [put(space, store, keys(50 * n, 50)) for n in range(32)]
        files[1] = store.put_parts("batches", [(put(space, store, keys(first, 25)), 25) for first in (50, 75)])
        assert KeyIndex(space, store).narrowed(files, ["k"], keys(249, 2), ["k"]) == files[4:6]
        for path in store.derived.iterdir():
            if harm == "cut":
                path.write_bytes(path.read_bytes()[:-20])
            elif harm == "removed" and path.suffix == ".parquet":
                path.unlink()
        if harm == "forgotten":
            key_index.forget(store, files[:1])
            assert not any(files[0].encode() in path.read_bytes() for path in store.derived.iterdir())
        assert set(files[4:6]) <= set(KeyIndex(space, store).narrowed(files, ["k"], keys(249, 2), ["k"]))


@pytest.mark.parametrize(
    ("tables", "pairs"),
    [
        ("lines join orders using (ID)", [("id", "id")]),
        ("orders o join lines l on o.id = l.ref and o.n > 1", [("ref", "id")]),
        ("lines left join orders on lines.ref = orders.id", [("ref", "id")]),
        ("lines anti join orders using (id)", [("id", "id")]),
        ("orders left join lines using (id)", []),
        ("lines right join orders using (id)", []),
        ("lines full join orders using (id)", []),
        ("lines l join orders o on l.id = o.id or l.ref = o.id", []),
        ("lines l join orders o on l.id is not distinct from o.id", []),
        ("lines l join orders o on l.id = lower(o.id)", []),
        ("lines l join orders o on l.id = l.ref", []),
        ("lines asof join orders using (id)", []),
        ("lines join orders o(n, id) using (id)", []),
        ("lines join orders using (id) where n < (select max(n) from orders)", []),
        ("lines join (from orders limit 5) using (id)", []),
        ("lines, orders", []),
        ("lines natural join orders", []),
        ("lines join orders using (id) using sample 5", []),
        ("lines join orders using (id) join (values (1)) on true", []),
        ("lines join orders using (id) where exists (summarize orders)", []),
        ("lines join orders using (id) where [lambda x: x for x in [1]] is null", []),
        ("lines l left outer join orders o on (o.n > 1 and (l.ref = o.id))", [("ref", "id")]),
        ("orders where id = any (select ref from lines)", [("ref", "id")]),
        ("orders where n > 1 and id in (select ref from lines where id > 'a')", [("ref", "id")]),
        ("(from orders where placed::date in (select day from lines))", [("day", "placed")]),
        ("orders where id::date in (select ref from lines)", []),
        ("orders where id not in (select ref from lines)", []),
        ("orders where id in (select ref from lines) or n > 1", []),
        ("orders where id > any (select ref from lines)", []),
        ("orders where id in (select ref from lines union select 'a')", []),
        ("orders where id in (with lines as (select 'a' as ref) select ref from lines)", []),
    ],
)
def test_only_a_plain_equality_narrows_a_sql_rule(tables, pairs):
    lines = Table("lines", (Column("id"), Column("ref"), Column("day", "DATE")))
    orders = Table("orders", (Column("id"), Column("n"), Column("placed", "TIMESTAMP")))
    assert joined_on(f"select count(*) from {tables}", lines, orders) == pairs


def test_a_key_of_long_ago_is_still_found(shop):
    for number in range(4, 14):
        shop.land(number, 1)
    shop.run()
    shop.write("landing/receipts/2026-05-14.csv", "receipt,branch,state,amount\nR14-1,01,paid,1\nR2-1,01,paid,1\n")
    assert "already held by batch 3 (2026-05-02.csv)" in shop.cli("run").out
    assert list((shop.root / ".tidegate/cache/keys").iterdir())
