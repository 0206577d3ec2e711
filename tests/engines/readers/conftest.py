from collections.abc import Iterator

import pytest

from tests.engines.readers.harness import Reader
from tidegate.engines.local import workspace


@pytest.fixture(scope="module")
def reader() -> Iterator[Reader]:
    with workspace.open_workspace() as space:
        yield Reader(space)
