"""Rows in several files give the answers that they give in one."""

import json
import shutil

import pytest
from sqlalchemy import select, update

from tests.governance.support import ANN, assert_no_orphans, erase, ours, traces
from tests.harness import at, day
from tests.storage.test_parts import in_parts
from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.incidents import pins
from tidegate.storage.store.files import PARTS

pytestmark = pytest.mark.long

ROWS = (schema.batches.c.rows, schema.versions.c.rows, schema.versions.c.adjusted, schema.results.c.failing)


def split(project, columns=ROWS):
    """Leave the store as a run on a cluster would."""
    context = project.context()
    store, wholes = context.store, {}
    with context.ledger.write() as tx, open_workspace() as space:
        for column in columns:
            for key in set(tx.scalars(select(column).where(column.like("%.parquet")))):
                rows = sql.read_parquet([store.path(key)])
                new = in_parts(store, key.partition("/")[0], rows, space.value(f"select count(*) from {rows}"))
                tx.execute(update(column.table).where(column == key).values({column.name: new}))
                wholes[key] = new
        for number, files in tx.execute(select(pins.c.id, pins.c.files)).all():
            tx.execute(update(pins).where(pins.c.id == number).values(files=[wholes.get(key, key) for key in files]))
    parts = {part for each in store.listing() for part, _ in store.parts(each.key)}
    store.remove(list(wholes.keys() - parts))
    return store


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
