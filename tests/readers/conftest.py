from collections.abc import Iterator

import pytest

from tests.readers.harness import Reader
from tidegate.engine import database


@pytest.fixture(scope="module")
def reader() -> Iterator[Reader]:
    with database.scratch() as scratch:
        yield Reader(scratch)
