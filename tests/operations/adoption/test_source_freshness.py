"""dbt's source freshness: what is drafted from it, and what becomes of a source that grows old."""

from datetime import UTC, datetime

import pytest

from tests.harness import at, custom, refused
from tests.operations.adoption.sourced import Sourced
from tidegate.engines.local.workspace import open_workspace
from tidegate.pipeline.intake.row_times import newest_time
from tidegate.project.contracts.service_levels import ServiceLevels
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.dbt.source_freshness import NotEnforceable, freshness_of, time_statement
from tidegate.storage.ledger import schema
from tidegate.storage.records import batches, journal

COLUMNS = (Column("Seen", "TIMESTAMP"), Column("written"), Column("is_test", "BOOLEAN"))
ROWS = """(from (values (timestamp '2026-05-01 10:00', '2026-05-03 08:00', false), ('2026-05-02 10:00', null, true))
    t("Seen", written, is_test))"""
LIMITS = {"warn_after": {"count": 12, "period": "hour"}, "error_after": {"count": 2, "period": "day"}}


def wanted(condition=None, **source):
    given = {"source_name": "raw", "name": "sales", "freshness": LIMITS | {"filter": condition}, **source}
    return freshness_of(given, Table("sales", COLUMNS))


@pytest.mark.parametrize(
    ("source", "newest"),
    [
        ({"loaded_at_field": "seen"}, "2026-05-02 10:00"),
        ({"loaded_at_field": "seen", "condition": "not is_test"}, "2026-05-01 10:00"),
        ({"loaded_at_field": "written::timestamp"}, "2026-05-03 08:00"),
        ({"loaded_at_field": "seen::date"}, "2026-05-03 00:00"),
        ({"loaded_at_query": "select max(seen) from {{ this }} where written is not null"}, "2026-05-01 10:00"),
        ({"loaded_at_field": "seen", "condition": "false"}, "1970-01-01 00:00"),
    ],
)
def test_age_is_measured_as_the_source_says(source, newest):
    found = wanted(**source)
    query = found.query and time_statement(found.query, Table("sales", COLUMNS))
    table = Table("sales", COLUMNS, service=ServiceLevels(age_column=found.column, age_query=query))
    with open_workspace() as space:
        assert newest_time(space, table, ROWS, "UTC") == datetime.fromisoformat(newest).replace(tzinfo=UTC)


def test_the_query_may_name_the_partition(shop):
    query = "select max(day) from {object} where day = {partition}"
    shop.edit(
        "contracts/receipts.odcs.yaml",
        "    description: One",
        f"    {custom(loadedAtQuery=repr(query))}\n    description: One",
    )
    shop.land(4, 40)
    shop.run()
    with shop.context().ledger.read() as tx:
        assert batches.accepted(tx, "receipts")[-1].newest_at == datetime(2026, 5, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ({}, "no loaded_at_field"),
        ({"loaded_at_field": "written"}, "gives varchar"),
        ({"loaded_at_field": "absent"}, "cannot be run"),
        ({"loaded_at_query": "select max(seen) from loads"}, "another table"),
        ({"loaded_at_query": "select max(seen) from {{ ref('loads') }}"}, "other Jinja"),
    ],
)
def test_what_cannot_be_enforced_is_named(source, says):
    with pytest.raises(NotEnforceable, match=says):
        wanted(**source)


@pytest.mark.long
def test_an_old_source_warns_and_then_stops_the_release(tmp_path):
    def table(name, **config):
        return {"name": name, "config": {"meta": {"external_location": f"{name}.csv"}, **config}}

    tables = [
        table("sales", loaded_at_field="seen"),
        table("visits", loaded_at_field="seen", freshness={"filter": "id > 1"}),
        table("towns"),
    ]
    own = Sourced.of(tmp_path, {"config": {"freshness": LIMITS}, "tables": tables})
    own.write("sales.csv", "id,seen\n1,2026-05-04 10:00:00\n")
    own.write("visits.csv", "id,seen\n1,2026-05-04 10:00:00\n2,2026-05-01 10:00:00\n")
    own.write("towns.csv", "town\nEly\n")
    with at("05 06:00"):
        told = own.succeeds("init")
        assert "fail dbt's `error_after` today, which stops a release: visits." in told
        assert "freshness of raw.towns is not enforced: it has no loaded_at_field" in told
        assert "as it is written" not in told
        assert refused(own.run()) == {("all_visits", 0): ["freshness"]}
        assert "Warning: sales is more than 12 h old" in own.cli("sla").out
        assert own.rows("select label from tidegate_labels where product = 'all_sales'") == [("good",)]
    own.append("visits.csv", "3,2026-05-06 10:00:00\n")
    with at("07 06:00"):
        assert refused(own.run()) == {}
        ended = [alert for alert in own.json("alert", "list", "--all") if alert["title"] == "sales is getting old"]
        assert "merged" in own.succeeds("alert", "show", ended[0]["id"])
        with own.context().ledger.read() as tx:
            assert [event.subject for event in journal.events(tx, schema.events.c.kind == "recovered")] == ["visits"]
        labels = dict(own.rows("select product, label from tidegate_labels"))
    assert labels == {"all_sales": "stale", "all_visits": "good", "all_towns": "good"}

    own.edit("models/sources.yml", '"count": 2', '"count": 1')
    said = own.succeeds("validate")
    assert "freshness of raw.sales is not enforced as it is written" in said
    assert "{property: freshness, value: 1, unit: days, element: sales.seen}" in said
