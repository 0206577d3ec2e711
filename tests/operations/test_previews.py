"""What an operation says that it would do."""

import pytest

from tests.conftest import copy_of
from tests.harness import day
from tests.incidents.support import declare
from tidegate.frontends.offered import OPERATIONS
from tidegate.operations.previews import Previews

READ_BY = "It is read by: ledger_sheet (finance)."
CASES = [
    ("hold", {"product": "takings"}, []),
    ("incident note", {"incident": 1, "text": "x"}, []),
    ("incident reopen", {"incident": 1}, ["suspect again"]),
    ("skip", {"table": "receipts", "partition": day(5)}, [f"stop waiting for receipts {day(5)}", READ_BY]),
    ("state overwrite", {"warehouse": True}, ["replace the warehouse"]),
    ("incident run", {"incident": 1}, []),
    ("incident run", {"incident": 1, "choose": "pause"}, ["hold takings, two_day_takings", f"label takings {day(2)}"]),
    ("incident run", {"incident": 1, "choose": "withdraw"}, [f"take away takings {day(2)}", READ_BY]),
    ("incident contain", {"incident": 1, "choice": "stop-delivery"}, ["ledger_sheet"]),
    ("incident widen", {"incident": 1, "product": "receipts", "first": day(3)}, [f"label receipts {day(3)} suspect"]),
    ("withdraw", {"product": "takings", "first": day(3)}, [f"take away takings, two_day_takings {day(3)}", READ_BY]),
    ("suspect", {"product": "takings", "first": day(3), "lift": True}, [f"suspect off takings from {day(3)}"]),
    ("quarantine add", {"batch": "2"}, ["quarantine batch 2", "label receipts"]),
    ("quarantine release", {"batch": 2}, ["with all of its rows", "in takings, two_day_takings", READ_BY]),
    ("monitor normal", {"table": "receipts", "partition": day(2)}, [f"let receipts {day(2)} through"]),
    ("monitor fault", {"table": "receipts", "partition": day(2)}, [f"label receipts {day(2)} suspect"]),
    ("deliver", {"again": ["ledger_sheet"]}, ["write exports/takings.csv"]),
    ("run", {}, [f"check receipts {day(4)}"]),
]


@pytest.fixture(scope="module")
def troubled(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("previews"))
    declare(shop)
    shop.land(4, 40)
    return shop, shop.context()


@pytest.mark.parametrize(("name", "values", "phrases"), CASES)
def test_a_preview_names_what_would_change_and_changes_nothing(troubled, name, values, phrases):
    (shop, context), operation = troubled, OPERATIONS[name]
    reason = {each.name: "a secret" for each in operation.parameters if each.name == "reason"}
    before = shop.json("history")
    said = "\n".join(Previews(context, shop.execute).lines(operation.bind(values | reason)))
    assert [phrase for phrase in phrases if phrase not in said] == [], said
    assert (bool(said), "a secret" in said, shop.json("history")) == (bool(phrases), False, before)
