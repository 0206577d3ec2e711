import shutil

import pytest

from tests.conftest import copy_of
from tests.harness import day
from tests.incidents.support import declare, do


@pytest.fixture(scope="session")
def restated_shop(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("restated"))
    shutil.copy(shop.root / "exports/takings.csv", shop.root / "own.csv")
    declare(shop, "wrong-value", "takings", 2, 2, "--figure", "total", "--unit", "GBP")
    where = ("--reads", "takings", "--owner", "tills", "--copy", "own.csv", "--reason", "pulls nightly")
    assert shop.cli("lineage", "add-reader", "own_sheet", *where).status == 0
    do(shop, "contain", 1, "pause")
    shop.land(2, 16)
    shop.restate("takings", day(2), day(2), incident=1)
    published = shop.cli("publish", "--incident", 1)
    assert published.status == 0
    shop.write("notices.txt", published.err)
    return shop.root


@pytest.fixture
def restated(restated_shop, tmp_path):
    """Incident 1: takings of 2 May were 20, and release 2 made them 16. own.csv still holds release 1."""
    return copy_of(restated_shop, tmp_path)
