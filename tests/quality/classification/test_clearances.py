import duckdb
import pytest

from tests.harness import custom, day, refused, released
from tests.pipeline.delivery.consumers import declare, deliver
from tests.quality.classification.support import RECEIPTS, TAKINGS, VISITS, classify, land, levels
from tidegate import sql
from tidegate.quality.classification.classes import classes_of
from tidegate.storage.records import batches

CLEARED = "customProperties:\n      - {property: clearance, value: Internal}"


def test_the_gate_refuses_until_a_declassification_which_covers_no_new_source(visits, capsys):
    classify(visits, RECEIPTS, "amount", "confidential")
    visits.edit(TAKINGS, "customProperties:", CLEARED)
    land(visits, 2)
    assert refused(visits.run()) == {("takings", 2): ["clearance"], ("two_day_takings", 2): ["upstream"]}
    assert "would carry total (confidential, from receipts.amount)" in capsys.readouterr().err
    assert "cannot be waived" in visits.cli("waive", "takings", "clearance", "--reason", "hurry").err

    declassify = ("access", "declassify", "takings", "total", "--to", "internal", "--reason", "a whole town's sum")
    assert [visits.cli(*declassify).status for _ in range(2)] == [0, 0]
    assert released(visits.run()) == {("takings", 2), ("two_day_takings", 2)}
    assert levels(classes_of(visits.context()), "two_day_takings")["total"] == "internal"
    [event] = [each for each in visits.json("history")["events"] if each["kind"].startswith("declassified")]
    assert (event["actor"], event["reason"]) == ("on-call", "a whole town's sum")

    visits.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(case when years > 18 then amount end)")
    land(visits, 3)
    assert refused(visits.run())["takings", 3] == ["clearance"]
    assert classes_of(visits.context()).tables["takings"]["total"].above("internal") == ["receipts.years"]
    assert visits.cli("access", "reclassify", "takings", "total", "--reason", "too small").status == 0
    assert "receipts.amount" in classes_of(visits.context()).tables["takings"]["total"].origins


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (("visits", "gest", "--to", "internal"), 2, "Did you mean guest?"),
        (("visits", "guest", "--to", "internl"), 2, "Did you mean internal?"),
        (("receipts", "buyer", "--to", "internal"), 2, "a feed, not a product"),
        (("visits", "remark", "--to", "internal"), 1, "inherits nothing above internal"),
    ],
)
def test_a_declassification_that_means_nothing_is_refused(visits, arguments, status, said):
    ran = visits.cli("access", "declassify", *arguments, "--reason", "why not")
    assert (ran.status, said in ran.err) == (status, True)


def test_a_copy_above_its_clearance_is_not_written_and_stops_nothing_else(visits):
    declare(
        visits,
        "visits",
        whole={"copy": "out/whole.csv", "clearance": "internal"},
        part={"copy": "out/part.csv", "clearance": "internal", "columns": ["receipt", "day"]},
        theirs={"copy": "out/theirs.csv", "clearance": "pii", "managed": False},
    )
    made = deliver(visits)
    assert (made["whole"].refused, made["part"].error) == (True, None)
    assert "guest (pii, from receipts.buyer), age (sensitive, from receipts.years)" in made["whole"].error
    assert [path.name for path in (visits.root / "out").glob("*.csv")] == ["part.csv"]
    gates = {name: visits.cli("gate", "visits", "--copy", name).status for name in ("whole", "part", "theirs")}
    assert gates == {"whole": 1, "part": 0, "theirs": 1}
    # What a copy already holds is no excuse once it is classified.
    classify(visits, VISITS, "receipt", "confidential")
    assert deliver(visits)["part"].refused


@pytest.mark.long
def test_validate_points_out_an_unused_personal_column_and_a_feed_drops_it(visits):
    visits.edit("dbt_project/models/visits.sql", "town as guest", "'' as guest")
    visits.edit("dbt_project/models/named.sql", "trim(buyer) as town", "'' as town /* not the buyer */")
    unused = "receipts.buyer is personal data that no product uses."
    assert [each["message"] for each in visits.json("validate")["unused"]] == [unused]

    visits.edit(RECEIPTS, "{name: buyer,", f"{{name: buyer, required: true, {custom(drop='true')},")
    land(visits, 2)
    land(visits, 3, ["Zed Quill", ""])
    assert [batch.partition for batch in visits.run().quarantined] == [day(3)]
    context = visits.context()
    with context.ledger.read() as tx:
        typed = sql.read_parquet([context.store.path(batches.accepted(tx, "receipts")[-1].rows)])
    assert duckdb.sql(f"select count(*), count(buyer), count(years) from {typed}").fetchall() == [(3, 0, 3)]
    assert visits.cli("verify", "visits").status == 0

    visits.edit(RECEIPTS, "{name: receipt,", f"{{name: receipt, {custom(drop='true')},")
    assert "receipt cannot be dropped" in visits.cli("validate").err
