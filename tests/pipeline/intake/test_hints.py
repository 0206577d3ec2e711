"""How to correct a table depends on the kinds of source behind it."""

from dataclasses import replace

import pytest

from tidegate.pipeline.intake.quarantine import corrections
from tidegate.project.contracts.tables import DltTable, Landing
from tidegate.project.project import DbtNode


@pytest.mark.parametrize(
    ("landing", "said"),
    [
        (Landing("in/*.csv", "csv"), "Land a corrected file under its old name"),
        (Landing("tills.db", "parquet", query="from receipts"), "Correct the rows in the source"),
        (
            Landing("tills.db", "parquet", query="x", dlt=DltTable("a", "b")),
            "Correct the rows, and load them again with dlt",
        ),
    ],
)
def test_a_feed(empty_shop, landing, said):
    context = empty_shop.context()
    feed = context.project.feeds["receipts"]
    feeds = {"receipts": replace(feed, table=replace(feed.table, landing=landing))}
    assert corrections(replace(context, project=replace(context.project, feeds=feeds)), "receipts") == said


def test_a_model_and_a_seed(empty_shop):
    context, seed = empty_shop.context(), DbtNode("seed.shop.takings", "takings", "seeds/takings.csv")
    assert corrections(context, "takings") == "Correct the model, or land a corrected file under its old name"
    product = replace(context.project.products["takings"], node=seed.id, nodes=(seed.id,), feeds=())
    project = replace(context.project, products={"takings": product}, nodes={seed.id: seed})
    assert corrections(replace(context, project=project), "takings") == "Correct the seed's file"
