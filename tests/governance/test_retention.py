import os
import threading

import pytest

from tests.governance.support import assert_no_orphans, open_incident
from tests.harness import at, day, refused
from tidegate.storage import leases


def retain(shop, contract, days):
    shop.append(
        f"contracts/{contract}.odcs.yaml", f"slaProperties: [{{property: retention, value: {days}, unit: d}}]\n"
    )


def stored(shop):
    store = shop.context().store
    return {each.key: store.path(each.key) for each in store.listing()}


def age(shop):
    for path in stored(shop).values():
        os.utime(path, (0, 0))


@pytest.mark.long
def test_expired_batches_go_and_their_partitions_are_sealed(shop):
    retain(shop, "receipts", 10)
    before, files = shop.totals(), stored(shop)
    with at("13 12:00"):
        plan = shop.cli("retention", "--plan")
        assert "Would remove 2 batches of receipts 2026-05-01 to 2026-05-02: 3 rows." in plan.out
        assert stored(shop).keys() >= files.keys()
        assert shop.json("retention")["files"] >= 4
        assert not any(b"R1-1" in path.read_bytes() for path in stored(shop).values())
        assert shop.json("retention")["removed"] == []
        assert [(e["action"], e["rows"]) for e in shop.json("audit", "show", "--action", "expired")] == [("expired", 3)]

        shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount * 2)")
        assert refused(shop.backfill("takings", day(2), day(3)))["takings", 2] == ["sealed"]
        assert not shop.backfill("takings", outdated=True).data_said_no
        shop.land(1, 99, suffix="-late")
        shop.land(4, 40)
        assert not shop.run().data_said_no
        assert shop.totals() == before | {3: 60, 4: 80}
        verified = shop.cli("verify", "--rebuild")
    assert verified.status == 0, verified.out
    assert "2 partitions" in next(line for line in verified.out.splitlines() if "sealed" in line and "takings" in line)


def test_what_is_still_needed_stays_and_the_preview_says_why(shop):
    for contract in ("receipts", "branches", "takings"):
        retain(shop, contract, 1)
    shop.edit("contracts/takings.odcs.yaml", "{before: 0, after: 0}", "{before: 1}")
    shop.land(2, 1, suffix="-bad", state="void")
    with at("20 06:00"):
        shop.run()
        kept = {(each["table"], each["why"]) for each in shop.json("retention", "--plan")["kept"]}
    assert kept >= {
        ("receipts", "takings has yet to be built from it"),
        ("takings", "published"),
    }
    shop.edit("contracts/takings.odcs.yaml", "inputWindow, value: {before: 1}", "tier, value: 2")
    assert "3 batches of receipts: takings reads all history, having no inputWindow" in shop.cli("retention").out


def test_old_versions_and_abandoned_candidates_go_unless_an_incident_pins_them(shop):
    retain(shop, "takings", 5)
    with at("04 06:00"):
        arguments = ("--product", "takings", "--class", "wrong-value", "--from", day(3), "--to", day(3))
        shop.cli("incident", "open", *arguments, "--title", "too low")
        assert shop.cli("incident", "dismiss", 1, "--reason", "it was right").status == 0
        shop.cli("hold", "takings", "--reason", "a check")
        shop.land(3, 31)
        shop.run()
        shop.cli("resume", "takings", "--reason", "checked")
        for number in (1, 2, 3):
            shop.land(number, 11 * number)
        shop.run()
    with at("20 06:00"):
        done = shop.json("retention")
        assert {(each["table"], each["what"], each["partitions"]) for each in done["removed"]} >= {
            ("takings", "1 replaced version", day(1)),
            ("takings", "1 abandoned candidate", day(3)),
        }
        assert any(each["why"] == "pinned by incident 1" for each in done["kept"])
        assert shop.totals() == {1: 11, 2: 22, 3: 33}
        assert "have expired" in shop.cli("query", "from takings", "--release", 1).err
        assert "retention has removed" in shop.cli("rollback", "takings", "--to", 1, "--reason", "r").err
        assert "Nothing needs attention" in shop.cli("status").out


def test_an_orphan_goes_once_it_is_old_and_nobody_is_using_the_store(shop):
    shop.append("tidegate.yaml", "governance: {wait_seconds: 0}\n")
    store = (context := shop.context()).store
    orphan = store.path(store.put_json("evidence", "left by a killed run"))
    (foreign := store.root / "evidence/notes.txt").write_text("not Tidegate's")
    assert shop.json("retention")["orphans"] == 0
    age(shop)
    began, may_end = threading.Event(), threading.Event()

    def run():
        with leases.building(context):
            began.set()
            may_end.wait()

    (thread := threading.Thread(target=run)).start()
    began.wait()
    ran = shop.cli("retention")
    may_end.set()
    thread.join()
    assert (ran.status, "still using the store" in ran.err, orphan.exists()) == (1, True, True)
    assert shop.json("retention")["files"] == 1
    assert (orphan.exists(), foreign.exists()) == (False, True)


def test_no_file_of_a_story_is_taken_for_an_orphan(club):
    open_incident(club)
    club.rows("from member_visits")
    club.cli("verify")
    assert_no_orphans(club)


@pytest.mark.parametrize("tampered", [False, True])
def test_the_audit_log_is_kept_seven_years(shop, monkeypatch, tampered):
    entries = shop.json("audit", "show")
    if tampered:
        with shop.context().ledger.write() as tx:
            tx.exec_driver_sql("update audit_log set actor = 'x' where id = 1")
    year = int(entries[-1]["at"][:4])
    monkeypatch.setenv("TIDEGATE_NOW", f"{year + 7}-01-01T00:00:00Z")
    assert shop.json("retention")["audit_entries"] == 0
    monkeypatch.setenv("TIDEGATE_NOW", f"{year + 8}-02-01T00:00:00Z")
    assert shop.json("retention")["audit_entries"] == (0 if tampered else len(entries))
    assert shop.cli("audit", "verify").status == tampered
