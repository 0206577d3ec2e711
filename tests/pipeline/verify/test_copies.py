"""Published to each copy."""

import psycopg
import pytest
from sqlalchemy import select

from tests.conftest import copy_of
from tests.harness import day
from tests.pipeline.delivery.consumers import declare, deliver, findings
from tidegate.storage.ledger.schema.copies import verification_findings, verifications

SHEET = "sheets/plan.csv"


@pytest.fixture(scope="module")
def restated_template(published_shop, tmp_path_factory):
    """Release 2 added 4 May, and release 3 restated 2 May from 20 to 21."""
    shop = copy_of(published_shop, tmp_path_factory.mktemp("restated"))
    declare(
        shop,
        plan={"copy": SHEET, "managed": False},
        mart={"copy": "${MART}#plans", "managed": False, "columns": ["day", "total"], "where": "total > 15"},
        rounded={"copy": "rounded.csv", "managed": False, "comparison": {"numbers": {"tolerance": 0.5}}},
        board={"query": "select sum(total) as total from takings;", "expect": "total = 106"},
        model={"query": "select town::int, total from takings"},
    )
    shop.land(4, 40)
    shop.run()
    shop.land(2, 21)
    shop.run()
    return shop.root


@pytest.fixture
def restated(restated_template, tmp_path):
    return copy_of(restated_template, tmp_path)


def sheet(*totals):
    return "day,town,total\n" + "".join(f"{day(n)},Ely,{total}\n" for n, total in enumerate(totals, 1))


def test_after_a_restatement_stale_copies_fail_by_release_until_they_are_refreshed(restated, postgres_url, monkeypatch):
    monkeypatch.setenv("MART", postgres_url)
    restated.write(SHEET, sheet(15, 20, 30))
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute("create table plans (day date, total numeric, remark text)")
        server.execute(f"insert into plans values ('{day(2)}', 20), ('{day(3)}', 30), ('{day(4)}', 40)")
        status, found = findings(restated, "--copy=plan", "--copy=mart")
        assert (status, found["plan"]["matches_release"], found["mart"]["matches_release"]) == (1, 1, 2)
        said = restated.cli("verify", "--copy=mart").out
        assert "1 row missing, 1 row extra. It holds release 2. Ask finance to refresh it." in said
        assert "total adds up to 90, and should to 91.00" in said

        server.execute("update plans set total = 21 where total = 20")
    restated.write(SHEET, sheet(15, 21, 30, 40))
    assert findings(restated, "--copy=plan", "--copy=mart")[0] == 0
    with restated.context().ledger.read() as tx:
        recorded = select(verifications.c.passed, verification_findings.c.matches_release).join(verification_findings)
        own = recorded.where(verification_findings.c.subject == "mart").order_by(verifications.c.id)
        assert tx.execute(own).all() == [(False, 2), (False, 2), (True, None)]


@pytest.mark.parametrize(
    ("content", "outcome", "says"),
    [
        (None, "unverified", "There is no file sheets/plan.csv"),
        ("", "unverified", "is empty"),
        (sheet(15, 21, 30, 40) + ",Total,106\n", "unverified", "totalRow to skip or keep under the copy's `dialect`"),
        (sheet(15, 21, 30, 40).replace(",", ", "), "gap", "dialect: {trim: true}"),
        (sheet(), "gap", "4 keys missing"),
        (sheet(15, 21.01, 30, 40), "gap", "It matches no older release"),
        (sheet(15, "n/a", 30, 40), "gap", "1 key changed"),
        (sheet(15, 21, 30, 40) + f"{day(4)},Ely,40\n", "gap", "1 key repeated"),
        (sheet(15, 21, 30, 40).replace("total", "sum"), "gap", "column total missing"),
        ("Plan\n\n" + sheet("15.0", 21, 30, 40).replace(",", ";").replace("town", "Town"), "matches", "release 3"),
    ],
)
def test_an_owners_file(restated, content, outcome, says):
    if content is not None:
        restated.write(SHEET, content)
    status, found = findings(restated, "--copy=plan")
    assert (status, found["plan"]["outcome"]) == (int(outcome != "matches"), outcome)
    assert says in found["plan"]["message"]


def test_a_server_that_cannot_answer_is_unverified_and_its_password_unsaid(restated, postgres_server, monkeypatch):
    monkeypatch.setenv("MART", postgres_server.replace("@", ":s3cret@") + "/no_such_database")
    ran = restated.cli("verify", "--copy=mart")
    assert (ran.status, "UNVERIFIED  mart: ${MART} cannot be opened" in ran.out, "s3cret" in ran.out) == (
        1,
        True,
        False,
    )


def test_queries_and_declared_tolerances(restated):
    restated.write("rounded.csv", sheet(15.4, 21, 30, 40))
    _, found = findings(restated, "--copy=board", "--copy=model", "--copy=rounded")
    assert [found[name]["outcome"] for name in ("board", "model", "rounded")] == ["matches", "unverified", "matches"]
    assert restated.cli("rollback", "takings", "--reason", "x").status == 0
    assert "`expect` fails on 1" in findings(restated, "--copy=board")[1]["board"]["message"]


def test_the_real_copy_counts_and_not_the_record_of_its_delivery(shop):
    deliver(shop)
    shop.edit("exports/takings.csv", "20.00", "2.00")
    assert deliver(shop) == {}
    status, found = findings(shop, "takings")
    assert (status, found["ledger_sheet"]["outcome"], found["the warehouse"]["outcome"]) == (1, "gap", "matches")


def test_a_copy_that_was_written_again_raises_no_alert_about_its_old_gap(shop):
    shop.edit("exports/takings.csv", "20.00", "21.00")
    assert shop.cli("verify", "--copy", "ledger_sheet").status == 1
    assert shop.cli("deliver", "--again", "ledger_sheet").status == 0
    assert shop.json("alert", "list", "--all") == []
