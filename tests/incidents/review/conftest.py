import pytest

from tests.conftest import copy_of
from tests.harness import at, day
from tests.incidents.support import declare, do, settle

TITLE = "<script>alert(1)</script> *Takings* | =2+2"


@pytest.fixture(scope="session")
def closed_shop(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("closed"))
    shop.edit("contracts/takings.odcs.yaml", "schema:", "slaProperties: [{property: quality, value: 99}]\nschema:")
    rule = '{id: plausible, type: sql, query: "select max(total) from {object}", mustBeLessThan: 45, severity: major}'
    shop.append("contracts/takings.odcs.yaml", f"      - {rule}\n")
    shop.edit("dbt_project/models/schema.yml", "takings.csv}", "takings.csv, provisional: true}")
    with at("05 06:00"):
        shop.land(4, 50)
        shop.run()
    with at("06 13:35"):
        declare(shop, "wrong-value", "takings", 4, 4, "--figure", "total", "--unit", "GBP", "--title", TITLE)
    with at("06 14:35"):
        do(shop, "contain", 1, "pause")
        shop.cli("lineage", "add-reader", "own_sheet", "--reads", "takings", "--owner", "tills", "--reason", "pulls")
        shop.land(4, 40)
        shop.restate("takings", day(4), day(4), incident=1)
        shop.cli("publish", "--incident", 1)
        do(shop, "cause", 1, "A till counted its float")
        settle(shop, "ledger_sheet", "own_sheet")
        do(shop, "close", 1)
    return shop.root


@pytest.fixture
def closed(closed_shop, tmp_path):
    """Incident 1, closed on 6 May: 4 May was 50 for 40, a warning went unheard, and lineage missed own_sheet."""
    with at("07 09:00"):
        yield copy_of(closed_shop, tmp_path)
