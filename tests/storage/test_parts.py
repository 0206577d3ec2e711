"""A list of parts stands for one file."""

import pickle

import pytest

from tests.storage.parts import in_parts
from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.storage.store.files import DamagedFile, MissingFile, Store


def test_a_row_knows_its_list_and_its_place_there(tmp_path):
    store = Store(tmp_path / "a [store]")
    with open_workspace() as space:
        plain = store.put("versions", space.write_parquet("select 'p' as a"), ".parquet")
        listed = in_parts(store, "versions", "(values ('x'), ('x'), ('y')) t(a)", 3)
        paths = pickle.loads(pickle.dumps(store.paths([listed, plain, listed])))
        found = space.rows(f"select a, {sql.file_place(paths)}, {sql.row_place(paths)} from {sql.read_parquet(paths)}")
    assert found == [("x", 0, 0), ("x", 0, 1), ("y", 0, 2), ("p", 1, 0), ("x", 2, 0), ("x", 2, 1), ("y", 2, 2)]


def test_a_list_is_only_as_whole_as_its_parts(tmp_path):
    store = Store(tmp_path)
    key = in_parts(store, "batches", "range(2)", 2)
    last = store.parts(key)[-1][0]
    assert (store.is_whole(key), store.is_unchanged(key)) == (True, True)
    store.file(last).write_text("changed")
    assert (store.is_whole(key), store.is_unchanged(key)) == (False, False)
    store.remove([last])
    for reading in (store.path, store.is_unchanged):
        with pytest.raises(MissingFile, match=last):
            reading(key)
    store.file(key).write_text("[]")
    with pytest.raises(DamagedFile):
        store.path(key)
    assert not store.is_whole(key)
