from collections import Counter
from functools import cache
from pathlib import Path

import pytest

from tests.alerts.services import serving
from tests.faults.scenarios import Stage
from tests.governance.conftest import club, published_club  # noqa: F401
from tidegate.pipeline.delivery.writers import warehouse


@pytest.fixture(scope="session")
def web():
    with serving() as web:
        yield web


@pytest.fixture(scope="session")
def stages(request, web, tmp_path_factory):
    @cache
    def stage(name):
        template = request.getfixturevalue("published_club" if name == "erase" else "published_shop")
        return Stage(name, template, web, tmp_path_factory)

    return stage


@pytest.fixture
def seed(request):
    return request.config.getoption("--faults-seed")


@pytest.fixture
def sized(request):
    """Choose between a quick and a long form."""
    return lambda quick, long: long if request.config.getoption("--faults") == "long" else quick


@pytest.fixture(autouse=True)
def every_warehouse_is_large(monkeypatch):
    """So that faults meet the way of writing it that has the most steps."""
    monkeypatch.setattr(warehouse, "_LARGE_BYTES", 0)


@pytest.fixture
def tally(request):
    """Count what a test has tried, for the summary."""
    return lambda what, count=1: request.node.user_properties.append((what, count))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker("faults")


def pytest_terminal_summary(terminalreporter):
    counts = Counter()
    for report in terminalreporter.stats.get("passed", ()):
        for what, count in report.user_properties:
            counts[what] += count
    for what, count in sorted(counts.items()):
        terminalreporter.write_line(f"{count:7,} {what}")
