"""What follows a command, where several incidents are open."""

from sqlalchemy import select

from tests.incidents.support import declare, record
from tidegate.incidents.lifecycle import automatic
from tidegate.operations.follow_up import follow_up
from tidegate.storage.ledger import schema


def readers(shop, number):
    return [entry["about"] for entry in record(shop, number)["timeline"] if entry["topic"] == "reader"]


def turn(shop):
    with shop.context().ledger.read() as tx:
        return tx.scalar(select(schema.turns.c.turn))


def test_an_incident_that_raises_stops_no_other_and_idle_ones_write_nothing(restated, monkeypatch):
    read_case, second = automatic.read_case, declare(restated, first=3)
    with monkeypatch.context() as patch:
        patch.setattr(automatic, "read_case", lambda context, n: read_case(context, n) if n == second else {}["lost"])
        reader = ("late_sheet", "--reads", "takings", "--owner", "tills", "--reason", "pulls nightly")
        ran = restated.cli("lineage", "add-reader", *reader)
    assert ran.status == 2
    assert "Incident 1 could not be brought up to date: KeyError: 'lost'." in ran.err
    assert "late_sheet" in readers(restated, second)

    follow_up(restated.context())
    before = turn(restated)
    assert follow_up(restated.context()) == []
    assert turn(restated) == before
