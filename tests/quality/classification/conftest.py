import pytest

from tests.conftest import copy_of
from tests.quality.classification.support import add_visits, land


@pytest.fixture(scope="session")
def published_visits(parsed_shop, tmp_path_factory):
    shop = copy_of(parsed_shop, tmp_path_factory.mktemp("visits"))
    add_visits(shop)
    land(shop, 1)
    assert not shop.run().data_said_no
    return shop.root


@pytest.fixture
def visits(published_visits, tmp_path):
    """The shop with the product `visits`, after three buyers came on 1 May."""
    return copy_of(published_visits, tmp_path)
