import gc
import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from tests import ledgers
from tests.harness import Shop, at
from tests.market.market import published_market
from tests.servers import new_database, running_postgres

os.environ.update(DO_NOT_TRACK="1", DAGSTER_DISABLE_TELEMETRY="1", TIDEGATE_ACTOR="on-call", TIDEGATE_TRACEBACK="1")
# Dagster gives SIGTERM the handler of SIGINT, which a background job ignores. No server could then be stopped.
signal.signal(signal.SIGINT, signal.default_int_handler)
gc.set_threshold(400_000)  # As the command does.
for name in ("DAGSTER_HOME", "TIDEGATE_PROJECT", "TIDEGATE_NOW"):
    os.environ.pop(name, None)
# Every commit waits for the disk, which proves nothing here: a killed process loses nothing that it has written.
if "TMPDIR" not in os.environ and Path("/dev/shm").is_dir() and shutil.disk_usage("/dev/shm").free > 8 << 30:
    os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"


@pytest.fixture(scope="session", autouse=True)
def quick_dbt_start():
    """Each invocation of dbt reads the source of the whole call stack, and lists every installed module.

    That is 2% of a real run, but most of a test's time, under pytest's deep stack and thousands of modules.
    dbt's own switch for tests keeps that list, and the parsed form of each Jinja text, such as its built-in macros.
    """
    from dbt_common.behavior_flags import BehaviorFlagRendered
    from dbt_common.tests import enable_test_caching

    enable_test_caching()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(BehaviorFlagRendered, "_default_source", staticmethod(lambda: "dbt.adapters"))
        yield


def pytest_itemcollected(item):
    """One worker gets a whole file, or a whole folder that has fixtures of its own, so that each is made once."""
    folder = item.path.parent
    shared = folder if folder != Path(__file__).parent and (folder / "conftest.py").exists() else item.path
    item.add_marker(pytest.mark.xdist_group(shared.relative_to(item.config.rootpath).as_posix()))


def pytest_collection_finish():
    """What is imported lasts, and the collector would walk all of it again and again."""
    gc.freeze()


def pytest_sessionfinish():
    gc.freeze()


def copy_of(template, folder):
    # The name holds what quoting and patterns get wrong.
    return ledgers.on_the_chosen_ledger(Shop(shutil.copytree(template, folder / "the shop's [1] day=2")))


@pytest.fixture(scope="session")
def parsed_shop(tmp_path_factory):
    shop = copy_of(Path(__file__).with_name("shop"), tmp_path_factory.mktemp("parsed"))
    shop.write("landing/branches.csv", "branch,town\n01,Ely\n02,Rye\n")
    shop.context()
    return shop.root


@pytest.fixture(scope="session")
def published_shop(parsed_shop, tmp_path_factory):
    shop = copy_of(parsed_shop, tmp_path_factory.mktemp("published"))
    shop.land(1, 10, 5)
    shop.land(2, 20)
    shop.land(3, 30)
    assert not shop.run().data_said_no
    return shop.root


def pytest_addoption(parser):
    parser.addoption(
        "--ledger", choices=["sqlite", "postgresql"], default="sqlite", help="where the shop fixtures keep their ledger"
    )
    parser.addoption("--spark", metavar="MASTER", help="such as local[1], in place of the cluster that tests start")
    parser.addoption("--comparison", choices=["sample", "all"], default="sample", help="what tests/comparison tries")
    parser.addoption("--faults", choices=["quick", "long"], default="quick", help="how much tests/faults tries")
    parser.addoption("--faults-seed", type=int, default=1, help="another seed tries other moments and inputs")


@pytest.fixture(scope="session", autouse=True)
def chosen_ledger(request):
    if request.config.getoption("--ledger") == "postgresql":
        ledgers.servers.append(request.getfixturevalue("postgres_server"))


@pytest.fixture
def empty_shop(parsed_shop, tmp_path):
    """The project in tests/shop, with its branches landed and nothing run."""
    return copy_of(parsed_shop, tmp_path)


@pytest.fixture
def shop(published_shop, tmp_path):
    """The same after release 1: takings of 15, 20 and 30 on 1 to 3 May, and their two-day sums."""
    return copy_of(published_shop, tmp_path)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server(postgres):
    return postgres.url


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database on a real server."""
    return new_database(postgres_server)


@pytest.fixture(scope="session")
def market_template(tmp_path_factory):
    with at("05 06:00"):
        return published_market(tmp_path_factory.mktemp("market"))
