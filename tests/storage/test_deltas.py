"""A store with deltas gives what a store of whole files would, whatever is added, removed or damaged."""

import gc
import random
from itertools import count

import pytest

from tests.governance.conftest import club, published_club  # noqa: F401
from tests.governance.support import ANN, MEMBERS, assert_no_orphans, erase, ours, traces
from tidegate.errors import TidegateError
from tidegate.governance.recovery.moving import Files
from tidegate.storage.store import deltas
from tidegate.storage.store.delta_store import DeltaStore
from tidegate.storage.store.files import DELTA, Store
from tidegate.storage.store.remote import RemoteStore

SIZE = 100_000


def opened(folder):
    return DeltaStore.over(Store(folder / "store"), folder / "unpacked")


def put(store, folder, content):
    (folder / "landed").write_bytes(content)
    return store.put("originals", folder / "landed", series="members")


def edited(chance, content):
    place = chance.randrange(len(content))
    return content[:place] + chance.randbytes(chance.choice([0, 50, 3000])) + content[place + chance.randrange(1, 99) :]


def size_of(store):
    return sum(store.sizes([each.key for each in store.listing()]).values())


def play(open_store, folder, steps):
    """Add, repeat and remove files at random, beside a dictionary."""
    chance, wanted = random.Random(1), {}
    content = chance.randbytes(SIZE)
    for step in range(steps):
        store = open_store()
        if step % 4 == 3:
            gone, before = [next(iter(wanted)), *chance.sample(sorted(wanted), step % 8 // 7)], list(store.listing())
            added = store.remove(list(set(gone)))
            assert size_of(store) == sum(each.size for each in before if each.key not in gone) + added
            wanted = {key: each for key, each in wanted.items() if key not in gone}
            assert [store.is_intact(key) for key in gone] == [None] * len(gone)
        else:
            content = chance.choice([*wanted.values()]) if step % 7 == 6 else edited(chance, content)
            wanted[put(store, folder, content)] = content
        keys = [each.key for each in store.listing()]
        assert dict(zip(keys, (path.read_bytes() for path in store.paths(keys)), strict=True)) == wanted
        assert all(store.has(key) and store.is_intact(key) for key in keys)
    assert size_of(store) < sum(map(len, wanted.values())) / 2
    return wanted


@pytest.mark.parametrize("frame", [30_000, 1 << 20])
def test_any_history_reads_back_and_copies_stay_small(tmp_path, monkeypatch, frame):
    monkeypatch.setattr(deltas, "_FRAME_BYTES", frame)
    monkeypatch.setattr(deltas, "_REACH_BYTES", frame // 2)
    wanted, copy = play(lambda: opened(tmp_path), tmp_path, 30), opened(tmp_path / "backup")
    Files(opened(tmp_path), copy, print).copy(set(wanted))
    assert {key: copy.path(key).read_bytes() for key in wanted} == wanted
    assert size_of(copy) < sum(map(len, wanted.values())) / 2
    gc.collect()
    assert [path for path in (tmp_path / "unpacked").rglob("*") if path.is_file()] == []


def test_it_passes_on_all_that_s3_does_in_its_own_way():
    assert {name for name in vars(RemoteStore) if name in vars(Store) and name[0] != "_"} <= vars(DeltaStore).keys()


@pytest.fixture
def three(tmp_path):
    """A store with a base that alone has a secret, and two deltas."""
    store, shared = opened(tmp_path), random.Random(1).randbytes(SIZE)
    contents = [shared + each for each in (b"the secret", b"second", b"third")]
    keys = [put(store, tmp_path, each) for each in contents]
    assert [key for key in keys if (store.root / key).exists()] == keys[:1]
    return store, keys, contents


def test_a_base_goes_without_a_trace_wherever_the_removal_is_cut_short(tmp_path, three, monkeypatch):
    store, keys, contents = three
    for last in count():
        calls = count()

        def unless_killed(real, calls=calls, last=last):
            return lambda *given, **more: real(*given, **more) if next(calls) < last else 1 / 0

        with monkeypatch.context() as patch:
            for name in ("put_as", "write", "remove"):
                patch.setattr(Store, name, unless_killed(getattr(Store, name)))
            try:
                store.remove(keys[:1])
                break
            except ZeroDivisionError:
                pass
            finally:
                assert [opened(tmp_path).path(key).read_bytes() for key in keys[1:]] == contents[1:]
    (tmp_path / "landed").unlink()
    assert (last > 1, traces(["the secret"], tmp_path)) == (True, [])


@pytest.mark.parametrize("damage", [lambda b: b[:-3], lambda b: b"x" + b, lambda b: b[:150] + b[151:], lambda b: b""])
@pytest.mark.parametrize("name", ["base", "delta"])
def test_damage_gives_no_other_bytes_and_storing_the_file_again_repairs_it(tmp_path, three, name, damage):
    store, keys, contents = three
    path = store.root / (keys[0] if name == "base" else keys[1] + DELTA)
    path.write_bytes(damage(path.read_bytes()[:SIZE]))
    assert store.is_intact(keys[1]) is False
    with pytest.raises(TidegateError, match=r"has changed.*state repair"):
        store.path(keys[1])
    assert (put(store, tmp_path, contents[1]), store.path(keys[1]).read_bytes()) == (keys[1], contents[1])


def test_a_base_from_a_backup_brings_back_the_deltas_that_came_after_it(tmp_path, three):
    store, keys, contents = three
    Files(store, backup := opened(tmp_path / "backup"), print).copy(set(keys[:2]))
    (store.root / keys[0]).unlink()
    put(store, tmp_path, contents[0] + b"a new base")
    Files(backup, store, print).copy(set(keys))
    assert [store.path(key).read_bytes() for key in keys] == contents


def test_a_file_unlike_the_last_is_whole_and_so_is_one_that_is_shown(tmp_path, three):
    store, keys, contents = three
    other = put(store, tmp_path, random.Random(2).randbytes(SIZE))
    assert ((store.root / other).exists(), store.place_whole(keys[1]).read_bytes()) == (True, contents[1])


@pytest.mark.long
def test_one_more_row_adds_little_and_erasure_reaches_every_load(club):  # noqa: F811
    chance, store = random.Random(1), club.context().store
    rows = [f"M{n + 10000},{chance.randbytes(12).hex()}@example.net,Jo,1990-01-01,Ely,true\n" for n in range(4000)]
    sizes = [size_of(store)]
    for landed in (MEMBERS + "".join(rows[:1000] + rows[1001:]), MEMBERS + "".join(rows)):
        club.write("landing/members.csv", landed)
        (batch,) = (report := club.run()).taken
        assert report.decision.release
        sizes.append(size_of(store))
    assert sizes[2] - sizes[1] < 0.15 * (sizes[1] - sizes[0])
    assert store.path(batch.original).read_text() == landed

    assert erase(club).status == 0
    files = list(store.listing())
    assert sum(each.is_delta for each in files) >= 2
    assert traces(ANN, *ours(club), *store.paths(each.key for each in files)) == []
    assert all(store.is_intact(each.key) for each in files)
    assert_no_orphans(club)
    shown = club.cli("quarantine", "show", batch.id).out.partition("Original bytes: ")[2].splitlines()[0]
    assert club.read(shown).endswith("".join(rows))
