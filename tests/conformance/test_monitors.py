"""Monitors and the scan for personal data find the same on each engine, however many parts the rows lie in."""

from dataclasses import replace

import pytest

from tests.quality.monitors.test_judging import FAULTS, NORMAL, SALES, TODAY, WHOLE_SALES, Loads, changed, sold, up_to
from tidegate.engines.factory import in_process
from tidegate.engines.profiles.profiling import Profiled, take_profile
from tidegate.engines.profiles.stored_rows import as_stored
from tidegate.project.contracts.tables import Column
from tidegate.quality.classification.scanning import scan_stored
from tidegate.quality.monitors import definitions
from tidegate.quality.monitors.history import History
from tidegate.quality.monitors.judging import Monitors
from tidegate.storage.store.files import Store

TIMED_SALES = replace(SALES, columns=(*SALES.columns, Column("sold_at", "TIMESTAMP")))
OPEN_HOURS = "8 * 3600 + abs(id) % 10000 * 7919 % 43200"
# Each finding takes a job, and other faults bring out the same monitors as these.
ALIKE = ("nothing", "swapped", "constant", "renamed", "merged")
NAMED = {name: fault for name, fault in FAULTS.items() if name not in ALIKE}
# With the second of the day of each sale.
CASES = {
    **{name: (query, OPEN_HOURS) for name, (query, _, _) in NAMED.items()},
    "small": (changed("amount", "amount / 1000", "id % 10 = 0"), OPEN_HOURS),
    "spread": (changed("amount", "round(amount * amount / 20, 2)"), OPEN_HOURS),
    "a default": (changed("amount", 19.99, "id % 4 = 0"), OPEN_HOURS),
    "capitals": (changed("region", "upper(region[1]) || region[2:]"), OPEN_HOURS),
    "padded": (changed("shop's code", "\"shop's code\" || ' '"), OPEN_HOURS),
    "a new code": (changed("region", "'coast'", "id % 3 = 0"), OPEN_HOURS),
    "a share": (changed("region", "'south'", "id % 3 = 0"), OPEN_HOURS),
    "midnight": ("from t", "0"),
    "another zone": ("from t", f"{OPEN_HOURS} + 4 * 3600 - 1"),
    "an early end": ("from t", f"least({OPEN_HOURS}, 16 * 3600 - id % 1000)"),
}


@pytest.fixture
def jobs(space, monkeypatch):
    """The number of tasks in each job."""
    sizes, run = [], space.near_the_files
    monkeypatch.setattr(space, "near_the_files", lambda work, items: sizes.append(len(items)) or run(work, items))
    return sizes


def timed(query, second=OPEN_HOURS):
    return f"select *, day + to_seconds({second}) as sold_at from ({query})"


def in_parts(space, store, query, parts=3):
    """Return the same rows as one file, and as several."""
    whole = space.local.write_parquet(query)
    rows = space.local.files([whole])
    count, listed = space.local.value(f"select count(*) from {rows}"), []
    for place in range(parts):
        first, last = count * place // parts, count * (place + 1) // parts
        part = space.local.write_parquet(f"from {rows} limit {last - first} offset {first}")
        listed.append((store.put("batches", part, ".parquet"), last - first))
    return store.put("batches", whole, ".parquet"), store.put_parts("batches", listed)


def test_each_kind_of_monitor_finds_its_fault_in_the_same_words(space, tmp_path):
    engines = {"own": space} | ({} if space.capabilities.rows_are_local else {"plain": in_process(space.local)})
    results = {}
    for name, engine in engines.items():
        loads = Loads(space.local, Store(tmp_path / name, cache=tmp_path / f"derived {name}"))
        earlier = tuple(loads.stored(timed(f"from {sold(number)}"), number) for number in range(TODAY - 15, TODAY))
        faulty = [loads.stored(timed(f"with t as {sold(TODAY)} {query}", at), TODAY) for query, at in CASES.values()]
        daily, whole = (Monitors(engine, loads.store, table, lambda _: False) for table in (TIMED_SALES, WHOLE_SALES))
        daily.profile_ahead([each.rows for each in (*earlier, *faulty)])
        results[name] = [daily.judge(each, History(NORMAL, earlier)).result for each in faulty]

        grown = tuple(loads.stored(f"from {up_to(days)}") for days in range(1, 9))
        replaced = loads.stored(f"from {up_to(9)} where id % 3 > 0 union all from {sold(9, 1500)}")
        results[name].append(whole.judge(replaced, History(NORMAL, grown, whole=True)).result)

    assert results["own"] == results.get("plain", results["own"])
    assert all(words in each.message for each, (_, _, words) in zip(results["own"], NAMED.values(), strict=False))
    assert all(each.is_finding for each in results["own"])
    kinds = {each.name for each in vars(definitions).values() if isinstance(each, definitions.Monitor)}
    assert {each.rule.rpartition(".")[2] for each in results["own"]} == kinds


def test_rows_in_parts_have_the_profile_that_one_file_has(space, tmp_path, jobs):
    store = Store(tmp_path)
    before = f"from {sold(1, 9000)}"
    # Its first 500 rows come again in the last part, 100 are changed, and 200 are gone.
    now = (
        f"with t as {sold(1, 8800)} select * replace (units + (id % 88 = 0)::int as units) from t "
        f"union all select * replace (-id as id) from {sold(1, 500)}"
    )
    (whole, parted), (whole_before, parted_before) = (
        store.paths(in_parts(space, store, each)) for each in (now, before)
    )
    profiled, local = Profiled(WHOLE_SALES, whole=True), space.local
    expected = take_profile(local, as_stored(local, profiled, whole), local.files([whole]), local.files([whole_before]))
    assert space.profile(profiled, [(parted, parted_before), (whole, whole_before)]) == [expected] * 2
    assert (expected.change.added, expected.change.changed, expected.change.removed) == (500, 100, 200)
    assert expected.sampled < expected.rows == 9300
    assert jobs[:3] == ([2] if space.capabilities.rows_are_local else [1, 3, 3])


@pytest.mark.parametrize("others", [1, 2])
def test_rows_in_parts_have_the_findings_that_one_file_has(space, tmp_path, jobs, others):
    """One card's number is in every part, and counts once against the numbers that only look like one."""
    store, lookalike = Store(tmp_path), "(4111111111111112 + i)::text"
    number = f"if(i < {others}, {lookalike}, '4111111111111111')"
    query = f"select {number} as number, if(i % 2 = 0, 'ann@example.com', 'nobody') as \"it's\", i from range(12) t(i)"
    whole, parted = store.paths(in_parts(space, store, query))
    (broken := tmp_path / "broken.parquet").write_text("not Parquet")
    expected = {"it's": {"email": 6}} | ({"number": {"card": 11}} if others == 1 else {})
    found = scan_stored(space, {"whole": whole, "parted": parted, "broken": broken})
    assert found == {"whole": expected, "parted": expected}
    assert jobs[:2] == ([2] if space.capabilities.rows_are_local else [1, 3])
