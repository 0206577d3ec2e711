import pytest

from tidegate.engines.local.workspace import open_workspace


@pytest.fixture(scope="module")
def space():
    with open_workspace() as space:
        yield space
