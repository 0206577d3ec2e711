import csv
import json
from dataclasses import replace

import pytest
from sqlalchemy import delete, update

from tidegate.governance import audit_chain
from tidegate.governance.query_log import tables_in
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.schema.governance import audit_head
from tidegate.storage.ledger.schema.governance import audit_log as log
from tidegate.storage.records import audit_log


def test_it_says_who_did_or_read_what_and_how_many_rows(shop, monkeypatch):
    monkeypatch.setenv("TIDEGATE_ACTOR", "finance")
    shop.rows("select * from takings where total > 15", "--reason", "month end")
    assert shop.cli("query", "select nothing from takings").status == 2
    shop.cli("hold", "takings", "--reason", "=doubled")
    said = [(e["actor"], e["action"], e["subject"], e["reason"], e["rows"]) for e in shop.json("audit", "show")]
    assert ("on-call", "accepted", "receipts 2026-05-01", "", 2) in said
    assert ("on-call", "released", "release 1, publication", "", 6) in said
    assert ("on-call", "delivered", "the warehouse", "release 1", 6) in said
    assert said[-3:] == [
        ("finance", "queried", "takings", "month end", 2),
        ("finance", "tried a query", "takings", "", None),
        ("finance", "held", "takings", "=doubled", None),
    ]
    assert "select * from takings where total > 15" in shop.cli("audit", "show", "--action", "quer").out
    assert shop.json("audit", "show", "--table", "two_day_takings", "--actor", "finance") == []
    assert "Did you mean takings?" in shop.cli("audit", "show", "--table", "taking").err
    with shop.context().ledger.read() as tx:
        assert {name: (use.reads, use.readers) for name, use in audit_log.usage(tx).items()} == {
            "takings": (1, {"finance"})
        }

    shop.cli("audit", "export", shop.root / "log.jsonl")
    assert [json.loads(line)["action"] for line in shop.read("log.jsonl").splitlines()] == [each[1] for each in said]
    assert shop.cli("audit", "export", shop.root / "log.jsonl").status == 2
    shop.cli("audit", "export", shop.root / "log.csv", "--action", "held")
    assert [row["reason"] for row in csv.DictReader(shop.read("log.csv").splitlines())] == ["'=doubled"]


@pytest.mark.parametrize(
    ("statement", "tables"),
    [
        ("select 'takings' as takings from main.TWO_DAY_TAKINGS", ["two_day_takings"]),
        ("with a as (from takings) from a join two_day_takings using (day)", ["takings", "two_day_takings"]),
        ("pivot takings on day using sum(total)", ["takings"]),
        ("from query_table('takings')", ["takings"]),
    ],
)
def test_a_query_counts_for_the_tables_that_it_reads(shop, statement, tables):
    assert tables_in(shop.context().project, statement) == tables


@pytest.mark.parametrize(
    ("change", "message"),
    [
        *(
            (update(log).where(log.c.id == 2).values({column: value}), "Entry 2 was changed.")
            for column, value in {
                "actor": "x",
                "reason": "x",
                "action": "x",
                "rows": 99,
                "tables": [],
                "salt": "",
            }.items()
        ),
        (delete(log).where(log.c.id == 1), "Entry 1 is missing."),
        (delete(log).where(log.c.id.in_([2, 3])), "Entries 2 to 3 are missing."),
        (delete(log).where(log.c.id > 3), "Entries 4 to"),
    ],
)
def test_a_changed_entry_is_detected(shop, change, message):
    assert shop.cli("audit", "verify").status == 0
    with shop.context().ledger.write() as tx:
        tx.execute(change)
    ran = shop.cli("audit", "verify")
    assert (ran.status, ran.out[: len(message)]) == (1, message)


def test_a_changed_query_is_detected(shop):
    shop.rows("from takings")
    (entry,) = shop.json("audit", "show", "--action", "queried")
    shop.context().store.path(entry["statement"]).write_text('"select 1"')
    assert shop.cli("audit", "verify").out.startswith(f"The query of entry {entry['id']} was changed.")


def test_an_anchor_exposes_a_chain_that_was_worked_out_again(shop):
    anchor, context = shop.json("audit", "verify")["anchor"], shop.context()
    with context.ledger.write() as tx:
        before = list(audit_log.entries(tx))
        tx.execute(delete(log))
        tx.execute(delete(audit_head))
        for entry in before:
            audit_log.append(tx, context, entry.action, entry.subject, reason="forged")
    assert shop.cli("audit", "verify").status == 0
    assert shop.cli("audit", "verify", "--anchor", anchor).status == 1


def test_rewording_and_trimming_leave_it_whole_on_postgresql(shop, postgres_url):
    context = replace(shop.context(), ledger=Ledger(postgres_url.replace("postgresql:", "postgresql+psycopg:")))
    with context.ledger.write() as tx:
        for number in range(4):
            audit_log.append(tx, context, "held", "takings", reason=f"é{number}")
        first, second, *_ = audit_log.entries(tx)
        audit_log.reword(tx, context, [replace(second, reason="erased")])
        audit_log.trim(tx, context, audit_log.ChainLink(first.id, first.hash))
    assert (audit_chain.check(context).entries, audit_chain.check(context).breaks) == (5, [])
    with context.ledger.write() as tx:
        tx.execute(update(log).where(log.c.id == 2).values(reason="changed again"))
    assert [each.entry for each in audit_chain.check(context).breaks] == [2]
