"""Erasure after whole stories: through Dagster, with drills, snapshots and PostgreSQL, and in the commerce example."""

import shutil
import signal
from pathlib import Path

import psycopg
import pytest

from examples.commerce.generate import generate
from tests.conftest import copy_of
from tests.governance.support import ANN, MEMBERS, VISITS, assert_no_orphans, erase, open_incident, ours, traces
from tests.harness import Shop

pytestmark = pytest.mark.long

KILLED = """
import os, signal
from tidegate.frontends.cli.main import execute
from tidegate.governance.privacy import erasure
erasure.drain = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)
execute(["privacy", "erase", "members", "M00001", "--reason", "asked"])
"""
SNAPSHOT = """
snapshots:
  - name: member_history
    relation: source('desk', 'members')
    config: {unique_key: member_id, strategy: check, check_cols: [email, town]}
"""


def test_after_every_feature_was_used_a_killed_erasure_is_finished_and_leaves_no_trace(club, postgres_url):
    club.edit("dbt_project/models/permissions.sql", "as granted", "as granted, md5(email) as email_hash")
    club.append(
        "contracts/permissions.odcs.yaml", "      - {name: email_hash, logicalType: string, classification: personal}\n"
    )
    club.append(
        "dbt_project/models/permissions.sql", "where member_id in (select member_id from {{ ref('member_history') }})"
    )
    club.write("dbt_project/snapshots/history.yml", SNAPSHOT)
    club.edit("dbt_project/models/schema.yml", "exports/visits.parquet", f'"{postgres_url}#visits"')
    (club.root / "exports/visits.parquet").unlink()
    club.append("tidegate.yaml", "governance: {wait_seconds: 5}\n")
    club.write("landing/visits/2026-05-03.csv", VISITS[3].replace("ask ann.lee@example.com", "3"))
    club.run()
    club.write("landing/members.csv", MEMBERS.replace("1990-02-03,Ely", "1990-02-03,Rye"))
    club.write("landing/visits/2026-05-04.csv", "visit,guest,paid,note\nV7,M00002,x,\nV8,M00001,1,\n")
    assert club.cli("backfill", "permissions", "--reason", "M00001 has moved").status == 0
    club.cli("run")
    incident = open_incident(club)
    for command in (
        ("query", "from permissions where member = 'M00001'"),
        ("quarantine", "show", 5, "--unmasked"),
        ("postmortem", incident),
        ("drill", "start", "--feed", "visits"),
        ("verify",),
        ("site",),
    ):
        assert (ran := club.cli(*command)).status != 2, ran.err
    assert_no_orphans(club)
    places = {path.relative_to(club.root).parts[1] for path in traces(ANN, club.root / ".tidegate")}
    assert places >= {"store", "dagster", "drills"}
    history = club.rows("select town, dbt_valid_to is null from member_history order by all")
    hashes = [each for (each,) in club.rows("select dbt_scd_id from member_history where member_id = 'M00001'")]
    assert len(hashes) == 2

    assert club.start(code=KILLED).wait() == -signal.SIGKILL
    assert club.rows("select town, dbt_valid_to is null from member_history order by all") == history
    releases = club.releases()
    # With something to do, it is a Dagster run that finishes it.
    club.write("landing/visits/2026-05-04.csv", "visit,guest,paid,note\nV7,M00002,y,\nV8,M00001,1,\n")
    assert "Erasure 1 swapped" in club.cli("run").out
    assert traces((*ANN, *hashes), *ours(club), club.root / "site") == []
    with psycopg.connect(postgres_url) as connection:
        members = {member for (member,) in connection.execute("select member from visits")}
    assert members == {"M00002", "M00003", erase(club).json["token"]}
    assert f"postmortems/incident-{incident}.md names the person" in club.cli("privacy", "list").out
    shutil.copy(club.root / "exports/visits.csv", club.root / "theirs/visits.csv")
    assert (verified := club.cli("verify", "--rebuild")).status == 0, verified.out
    assert (club.releases(), club.cli("audit", "verify").status) == (releases, 0)


def test_a_key_that_is_a_number_is_swapped_only_in_its_own_columns(tmp_path):
    club = copy_of(Path(__file__).with_name("club"), tmp_path)
    club.edit("contracts/members.odcs.yaml", "string\n        primaryKey", "integer\n        primaryKey")
    club.edit("contracts/members.odcs.yaml", "{pattern: '^M\\d{5}$', maxLength: 6}", "{minimum: 1}")
    club.edit("contracts/visits.odcs.yaml", "guest, logicalType: string", "guest, logicalType: integer")
    club.edit("contracts/member_visits.odcs.yaml", "member, logicalType: string", "member, logicalType: integer")
    club.write("landing/members.csv", MEMBERS.replace("M0000", ""))
    club.write("landing/visits/2026-05-01.csv", "visit,guest,paid,note\n1,2,1,1\n2,1,2,\n")
    assert not club.run().data_said_no
    assert erase(club, "1").status == 0
    club.write("landing/visits/2026-05-02.csv", "visit,guest,paid,note\n3,001,1,\n")
    assert not club.run().data_said_no
    rows = club.rows("select visit, member, paid from member_visits order by 1")
    assert rows == [("1", 2, 1), ("2", number := rows[1][1], 2), ("3", number, 1)]
    assert number > 10**9
    assert club.rows(f"select count(*) from permissions where member = '{number}'") == [(1,)]
    assert traces(ANN[1:], *ours(club)) == []
    assert "GAP" not in club.cli("verify", "--rebuild").out


def test_a_customer_of_the_commerce_example_is_exported_and_erased(tmp_path):
    shop, root = Shop(tmp_path), Path(__file__).parents[2]
    shutil.copy(root / "tidegate.yaml", tmp_path)
    for folder in ("contracts", "dbt_project"):
        shutil.copytree(root / folder, tmp_path / folder)
    generate(tmp_path / "landing", days=2, orders_per_day=300)
    assert not shop.run().data_said_no
    ((customer,),), revenue = shop.rows("select min(customer_id) from fct_orders"), shop.rows("from daily_revenue")
    email = f"{customer.lower()}@example.com"
    exported = shop.cli(
        "privacy", "export", "customers", f"email={email}", "--output", tmp_path / "p.json", "--reason", "r"
    )
    assert "order_lines, linked rows" in exported.out
    assert shop.cli("privacy", "erase", "customers", customer, "--reason", "asked").status == 0
    assert traces((customer, email), *ours(shop)) == []
    assert shop.rows("from daily_revenue") == revenue
    assert (verified := shop.cli("verify", "--rebuild")).status == 0, verified.out
