"""Cutting a table's parts, and choosing a baseline among them, against plain lists."""

from dataclasses import replace
from datetime import date

from hypothesis import given
from hypothesis import strategies as st

from tidegate.project.contracts.rules import Drift
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import Grain, KeyRange
from tidegate.quality.rules.parts import Part, Parts
from tidegate.quality.rules.rule_context import _baseline
from tidegate.storage.records.allowances import Allowances

KEYS = st.integers(1, 28).map("2026-05-{:02}".format)
HELD = st.lists(KEYS, max_size=40).map(lambda keys: [Part(key, f"file {n}", "") for n, key in enumerate(sorted(keys))])


@given(HELD, KEYS, KEYS)
def test_cuts_have_the_parts_and_the_fingerprint_of_a_list(held, one, other):
    parts = Parts.of(held)
    without = parts.before(one) + parts.after(one)
    kept = [part for part in held if part.partition != one and part.partition <= other]
    cut = without.within(KeyRange(last=other))
    assert (list(cut), list(reversed(cut)), bool(cut)) == (kept, kept[::-1], bool(kept))
    assert cut == Parts.of(kept)
    assert (cut == parts) == (kept == held)


@given(HELD, KEYS, st.lists(KEYS, max_size=2), st.sets(KEYS, max_size=5), st.booleans(), st.lists(KEYS, min_size=2))
def test_a_baseline_is_what_going_through_all_history_gives(held, today, shifts, skipped, by_weekday, ends):
    table, first, last = replace(Table("sales", ()), grain=Grain.DAY), min(ends), max(ends)
    allowances = Allowances(frozenset(("sales", key) for key in skipped - {today}), {("sales", "drift"): shifts})
    since = allowances.last_shift(table, "drift", today)
    keys = sorted({part.partition for part in held if since <= part.partition < today} - skipped)
    keys = [
        key for key in keys if not by_weekday or (date.fromisoformat(today) - date.fromisoformat(key)).days % 7 == 0
    ]
    pinned = [] if today <= last else keys[:3] if since > first else [key for key in keys if first <= key <= last]
    drift = Drift("rows", 0.1, baseline=3, by_weekday=by_weekday, pinned=(first, last))
    found = _baseline("drift", drift, table, today, Parts.of(held), allowances)
    for chosen, wanted in ((found.recent, keys[-3:]), (found.pinned, pinned)):
        assert list(chosen.items()) == [(key, tuple(p.rows for p in held if p.partition == key)) for key in wanted]
