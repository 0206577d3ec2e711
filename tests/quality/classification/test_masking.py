"""Each place that shows data, given values that only their class keeps out."""

import pytest

from tests.harness import day, tidegate
from tests.pipeline.delivery.consumers import declare, deliver
from tests.quality.classification.support import BUYERS, RECEIPTS, VISITS, land, leaks
from tidegate.quality.classification.masking import WITHHELD, Masker
from tidegate.storage.records import audit_log


def said(shop, *commands):
    """Return all that some commands print, as text and as JSON."""
    ran = [shop.cli(*words, *more) for words in commands for more in ((), ("--json",))]
    assert not [each.err for each in ran if each.status == 2]
    return " ".join(each.out + each.err for each in ran)


def kept(shop):
    """Return all that leaves the store: the ledger with its alerts and lineage events, logs, and Dagster's storage."""
    files = (path for path in (shop.root / ".tidegate").rglob("*") if path.is_file())
    return " ".join(path.read_bytes().decode("latin-1") for path in files if not {"store", "cache"} & set(path.parts))


@pytest.mark.long
def test_a_quarantined_batch_everywhere(visits, tmp_path):
    visits.edit(RECEIPTS, "{name: buyer,", "{name: buyer, unique: true,")
    land(visits, 2, [BUYERS[1]] * 2, years="7341 or so", note="see caller@example.com")
    run = visits.cli("run")
    assert 'buyer has 2 duplicates, such as "***" (line 2 of' in run.out
    export = tmp_path / "failing.csv"
    shown = said(
        visits,
        ("status",),
        ("quarantine", "list"),
        ("quarantine", "show", 3, "--export", export),
        ("replay",),
        ("alert", "show", 1),
        ("incident", "show", 1),
    )
    refusal = visits.cli("quarantine", "release", 3, "--without-failing-rows", "--reason", "try")
    checked = tidegate("check", visits.root / RECEIPTS, visits.root / f"landing/receipts/{day(2)}.csv", "--json")
    assert "R2-2" in shown
    assert leaks(run.out, run.err, shown, export.read_text(), refusal.err, checked.out, kept(visits)) == []
    assert "caller@" not in shown + kept(visits)

    assert leaks(visits.cli("quarantine", "show", 3, "--unmasked").out) == ["Quirk", "7341 "]
    with visits.context().ledger.read() as tx:
        assert [each.tables for each in audit_log.entries(tx) if "unmasked" in each.action] == [["receipts"]]


@pytest.mark.long
def test_dbt_tests_and_errors_on_the_way_to_a_product(visits):
    # On the way, `town` holds the buyer, though the feed of branches has a harmless column of that name.
    visits.write("dbt_project/tests/no_q.sql", "select receipt, town, buyer as who from {{ ref('named') }}")
    visits.write("dbt_project/tests/a_cast.sql", "select * from {{ ref('named') }} where buyer::int > 0")
    visits.append(VISITS, "    quality: [{id: oldest, type: sql, query: 'select max(age) from {object}', mustBe: 1}]\n")
    land(visits, 2)
    run = visits.cli("run")
    shown = said(visits, ("status",), ("status", "visits", day(2)), ("alert", "show", 1))
    assert all(part in shown for part in ("R2-1", "Conversion Error", "oldest failed"))
    assert leaks(run.out, run.err, shown, kept(visits)) == []
    assert "Quill" in visits.cli("status", "visits", day(2), "--unmasked").out


@pytest.mark.long
def test_differences_and_explanations(visits, tmp_path):
    declare(visits, "visits", sheet={"copy": "out/sheet.csv"})
    deliver(visits)
    land(visits, 1, [buyer + "s" for buyer in BUYERS[:2]], years=73410)
    prepared = visits.cli("backfill", "visits", "--from", day(1), "--to", day(1), "--no-publish")
    assert 'guest "***" -> "***"' in prepared.out
    published = visits.cli("publish", "visits", "--json")
    visits.edit("out/sheet.csv", "Quills", "Quillz")
    figure = ("explain", "visits", "age", "--where", "receipt=R1-1")
    shown = said(
        visits,
        ("diff", "visits@1", "visits@published", "--export", tmp_path / "diff.csv"),
        ("verify", "--copy", "sheet"),
        figure,
        (*figure, "--since", 1),
        ("history",),
    )
    assert visits.cli(*figure, "--export", tmp_path / "rows").status == 0
    exported = [(tmp_path / name).read_text() for name in ("diff.csv", "rows/receipts.csv")]
    assert all("R1-1" in text for text in (shown, *exported))
    everything = " ".join((prepared.out, published.out, shown, *exported))
    assert leaks(everything, kept(visits)) == []
    # Nor a sum of them.
    assert not any(figure in everything for figure in ("73410", "146820", "146,820", "22023", "22,023"))
    for words in (("diff", "visits@1", "visits@published"), ("verify", "--copy", "sheet")):
        assert "Quill" in visits.cli(*words, "--unmasked").out
    assert "is 73410" in visits.cli(*figure, "--unmasked").out


@pytest.mark.parametrize(
    ("words", "masked"),
    [
        (
            "Runtime Error in model a: Conversion Error: not 'Zed'",
            f"Runtime Error in model a: Conversion Error. The rest is {WITHHELD}",
        ),
        ('Binder Error: no column "buyr"', 'Binder Error: no column "buyr"'),
        ("Python model failed: 'Zed'", f"Python model failed. The rest is {WITHHELD}"),
        (
            'a.json has "Zed \\" Error" at line 3. See the contract\'s',
            'a.json has "***" at line 3. See the contract\'s',
        ),
        ('a.json has "Zed Error" at line 3', f"a.json has . The rest is {WITHHELD}"),
    ],
)
def test_an_errors_own_words(words, masked):
    assert Masker(classified=frozenset({"buyer"})).error(words) == masked
