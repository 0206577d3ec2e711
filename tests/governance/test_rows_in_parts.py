"""Rows in several files give the answers that they give in one."""

import json
import shutil
from pathlib import Path

import pytest

from tests.governance.support import ANN, assert_no_orphans, erase, ours, traces
from tests.harness import at, day
from tests.storage.parts import split
from tests.storage.test_pairing import age_the_store
from tidegate.storage.store.files import PARTS

pytestmark = pytest.mark.long


def test_a_shop_in_parts_is_read_built_on_restored_repaired_and_expired(shop, tmp_path):
    def answers():
        told = [shop.json("explain", "takings", "total", *where) for where in ((), ("--where", f"day={day(2)}"))]
        return shop.totals(), told

    before, store = answers(), split(shop)
    assert answers() == before
    assert shop.cli("deliver", "--again", "the warehouse").status == 0
    assert shop.cli("verify", "--rebuild").status == 0
    assert shop.cli("state", "backup", tmp_path / "backup").status == 0

    for remedy in (("restore", tmp_path / "backup", "--files-only"), ("repair",)):
        for folder in ("batches", "versions"):
            key = next(each.key for each in store.listing() if each.key.startswith(folder) and each.key.endswith(PARTS))
            store.file(store.parts(key)[-1][0]).write_text("changed")
        assert shop.cli("verify").status != 0
        assert shop.cli("state", *remedy).status == 0
        assert shop.cli("verify").status == 0

    shop.land(2, 5, suffix="-late")
    shop.write(f"landing/receipts/{day(4)}.csv", shop.read(f"landing/receipts/{day(3)}.csv"))
    shop.run()
    assert shop.totals() == before[0] | {2: before[0][2] + 5}

    shop.append("contracts/receipts.odcs.yaml", "slaProperties: [{property: retention, value: 10, unit: d}]\n")
    split(shop)
    with at("13 12:00"):
        assert shop.json("retention")["files"]
        assert shop.cli("verify").status == 0
    assert traces(["R2-late-1"], store.root) == []


@pytest.mark.parametrize("harm", [lambda file: file.write_text("["), Path.unlink], ids=["damaged", "missing"])
def test_retention_keeps_the_parts_of_a_list_that_cannot_be_read(shop, harm):
    store = split(shop)
    key = next(each.key for each in store.listing() if each.key.startswith("versions") and each.key.endswith(PARTS))
    parts = [part for part, _ in store.parts(key)]
    harm(store.file(key))
    age_the_store(shop)
    assert shop.json("retention")["files"] == 0 and all(map(store.has, parts))


def test_a_person_is_exported_and_erased_from_parts(club):
    def answers(file):
        club.cli("privacy", "export", "members", "M00001", "--output", club.root / file, "--reason", "asked")
        places = sorted(json.dumps(place) for place in json.loads(club.read(file))["places"])
        return places, sorted(club.cli("privacy", "erase", "members", "M00001", "--plan").out.splitlines())

    totals = "select town, count(distinct member), sum(paid)::int from member_visits group by 1 order by 1"
    before = answers("whole.json"), club.rows(totals)
    split(club)
    assert answers("parts.json") == before[0]
    ran = erase(club)
    assert ran.status == 0, ran.err
    assert (traces(ANN, *ours(club)), club.rows(totals)) == ([], before[1])
    assert_no_orphans(club)
    shutil.copy(club.root / "exports/visits.csv", club.root / "theirs/visits.csv")
    verified = club.cli("verify", "--rebuild")
    assert verified.status == 0, verified.out


def test_a_damaged_list_stops_an_erasure_until_it_is_repaired(club):
    store = split(club)
    lists = (each.key for each in store.listing() if each.key.startswith("batches") and each.key.endswith(PARTS))
    key = next(key for key in lists if traces(ANN, *(store.file(part) for part, _ in store.parts(key))))
    store.file(key).write_text("[")
    ran = erase(club)
    assert (ran.status, "tidegate state repair" in ran.err) == (2, True)
    assert club.cli("state", "repair").status == 0
    assert erase(club).status == 0
    assert traces(ANN, *ours(club)) == []
