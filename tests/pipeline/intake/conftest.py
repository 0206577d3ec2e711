import pytest

from tidegate.pipeline.intake.new_files import take_in
from tidegate.project.partitions import KeyRange


@pytest.fixture
def intake():
    """Take files in without building anything, and return each receipts batch's name and state, oldest first."""

    def run(shop, settle_seconds=0):
        context = shop.context()
        run.notes = take_in(context, dict.fromkeys(context.project.feeds, KeyRange()), settle_seconds).notes
        found = sorted(shop.json("quarantine", "list", "--all"), key=lambda batch: batch["id"])
        return [f"{batch['name'][8:-4]} {batch['state']}" for batch in found if batch["feed"] == "receipts"]

    return run
