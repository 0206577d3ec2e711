"""Tables that dlt itself loads into a DuckDB file."""

import pytest

from tests.operations.adoption.sourced import Sourced
from tidegate.pipeline.intake import monitor_answers
from tidegate.storage.records import batches
from tidegate.storage.records.answers import Answer

pytestmark = pytest.mark.long


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    import dlt

    (tmp_path / "own").mkdir()
    return dlt.pipeline(
        "shop", destination=dlt.destinations.duckdb(str(tmp_path / "own/own.duckdb")), dataset_name="raw"
    )


def load(pipeline, orders=(), customers=(), rates=(), **options):
    import dlt

    ways = {"orders": (orders, "append"), "customers": (customers, "merge"), "rates": (rates, "replace")}
    resources = [
        dlt.resource(rows, name=name, write_disposition=way, primary_key="id")
        for name, (rows, way) in ways.items()
        if rows
    ]
    return pipeline.run(resources, **options).loads_ids[0]


def interrupted(pipeline, **rows):
    """The rows are written, and then the load dies before it is marked as completed."""
    from dlt.load import Load
    from dlt.pipeline.exceptions import PipelineStepFailed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(PipelineStepFailed):
        patch.setattr(Load, "complete_package", lambda *_, **__: 1 / 0)
        load(pipeline, **rows)


def order(number, amount=10):
    return {"id": number, "amount": amount, "items": [{"sku": "a"}, {"sku": "b"}]}


def taken(intake):
    assert not intake.errors
    return sorted((batch.feed, batch.row_count) for batch in intake.taken.values())


def test_completed_loads_are_batches(tmp_path, pipeline):
    first = load(pipeline, [order(1), order(2)], [{"id": 1, "town": "Ely"}], [{"id": 1, "rate": 5}])
    tables = [{"name": name} for name in ("orders", "orders__items", "customers", "rates")]
    own = Sourced.of(tmp_path / "own", {"tables": tables})
    own.succeeds("init")
    assert [(b.name, b.row_count) for b in own.take_in().taken.values() if b.feed == "orders"] == [
        (f"{first}.parquet", 2)
    ]

    changed = {"customers": [{"id": 1, "town": "Rye"}], "rates": [{"id": 2, "rate": 6}]}
    interrupted(pipeline, orders=[order(3) | {"note": "new"}], **changed)
    intake = own.take_in()
    assert taken(intake) == []
    said = " ".join(intake.notes)
    assert "Left 1 row of orders," in said and "Left 2 rows of orders__items," in said
    assert "customers was not read: dlt's load" in said and "rates was not read: dlt's load" in said

    # The first load is not taken in again, though its table now has two more columns and an empty amount.
    pipeline.load()
    load(pipeline, [{"id": 4, "amount": 10}, {"id": 5, "amount": "ten"}])
    assert taken(own.take_in()) == [("customers", 1), ("orders", 1), ("orders", 2), ("orders__items", 2), ("rates", 1)]
    (stopped,) = own.json("quarantine", "list")
    assert stopped["cause"].startswith('amount has 1 value that cannot be read exactly as bigint, "ten"')
    shown = own.succeeds("quarantine", "show", stopped["id"])
    assert "Correct the rows, and load them again with dlt." in shown and '"note"' in shown

    load(pipeline, [order(1, 99)], refresh="drop_data")
    # Only this table had enough rows for monitors to miss them.
    assert {b.feed for b in own.take_in().taken.values() if b.state == "quarantined"} == {"orders__items"}
    monitor_answers.answer(own.context(), "orders__items", None, Answer.ONCE, "a refresh")
    with own.context().ledger.read() as tx:
        assert {(b.state, b.caveat) for b in batches.in_force(tx, "orders__items")} == {("accepted", None)}
    assert own.accepted("orders", "id, amount") == [(1, 99)]
    assert own.accepted("orders__items", "sku") == [("a",), ("b",)]
    assert (own.accepted("customers", "town"), own.accepted("rates", "rate")) == ([("Rye",)], [(6,)])
