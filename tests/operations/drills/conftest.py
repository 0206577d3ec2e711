import shutil

import pytest

from tests.harness import Shop, at, day


def land_mixed(shop, number, factor=1):
    """Twenty receipts of 10.50 each, a quarter of them open: takings of 157.50."""
    rows = [
        f"R{number}-{n},01,{'open' if n % 4 == 3 else 'paid'},{10.5 * factor},Sold at till {n}\n" for n in range(20)
    ]
    shop.write(f"landing/receipts/{day(number)}.csv", "receipt,branch,state,amount,note\n" + "".join(rows))


@pytest.fixture(scope="session")
def published_busy_shop(parsed_shop, tmp_path_factory):
    shop = Shop(shutil.copytree(parsed_shop, tmp_path_factory.mktemp("busy") / "shop"))
    shop.append("contracts/receipts.odcs.yaml", "      - {name: note, logicalType: string}\n")
    for number in range(1, 6):
        land_mixed(shop, number)
    with at("06 05:00"):
        assert not shop.run().data_said_no
    return shop.root


@pytest.fixture
def busy_shop(published_busy_shop, tmp_path):
    """The shop with five like days published, and a free-text note on each receipt."""
    return Shop(shutil.copytree(published_busy_shop, tmp_path / "the shop's [1] day=2"))
