import tomllib
from pathlib import Path

import pytest

from tidegate import extras
from tidegate.errors import TidegateError

pytestmark = pytest.mark.cluster
DECLARED = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", ["s3", "celery", "iceberg"])
def test_a_missing_extra_is_named(extra, monkeypatch):
    assert extra in DECLARED
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(TidegateError, match=rf'pip install "tidegate\[{extra}\]"'):
        extras.require(extra, "This")
