"""Tables that dlt itself loads into a DuckDB file."""

import pytest

from tests.operations.adoption.sourced import Sourced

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
    second = load(pipeline, [order(3)])
    tables = [{"name": name} for name in ("orders", "orders__items", "customers", "rates")]
    own = Sourced.of(tmp_path / "own", {"tables": tables})
    own.succeeds("init")
    intake = own.take_in()
    assert [(b.name, b.row_count) for b in intake.taken.values() if b.feed == "orders"] == [
        (f"{first}.parquet", 2),
        (f"{second}.parquet", 1),
    ]
    assert not own.run().data_said_no

    interrupted(
        pipeline,
        orders=[order(4) | {"note": "new"}],
        customers=[{"id": 1, "town": "Rye"}],
        rates=[{"id": 2, "rate": 6}],
    )
    intake = own.take_in()
    assert taken(intake) == []
    said = " ".join(intake.notes)
    assert "Left 1 row of orders," in said and "Left 2 rows of orders__items," in said
    assert "customers was not read: dlt's load" in said and "rates was not read: dlt's load" in said

    pipeline.load()
    assert taken(own.take_in()) == [("customers", 1), ("orders", 1), ("orders__items", 2), ("rates", 1)]
    assert not own.run().data_said_no
    assert own.rows("select count(*) from all_orders") == [(4,)]
    assert own.rows("select town, rate from all_customers, all_rates") == [("Rye", 6)]

    load(pipeline, [order(5), order(6, "ten")])
    assert own.run().data_said_no
    (stopped,) = own.json("quarantine", "list")
    assert stopped["cause"].startswith('amount has 1 value that cannot be read exactly as bigint, "ten"')
    assert own.rows("select count(*) from all_orders") == [(4,)]

    load(pipeline, [order(1, 99)], refresh="drop_data")
    assert not own.run().data_said_no
    assert own.rows("select id, amount from all_orders") == [(1, 99)]
    assert own.rows("select count(*) from all_orders__items") == [(2,)]
    assert taken(own.take_in()) == []
