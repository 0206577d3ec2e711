"""What happens on a Dagster whose private parts are not those that Tidegate knows."""

import re
import sys
from pathlib import Path

import dagster as dg
import pytest
from dagster_dbt import build_dbt_asset_specs

import tidegate
from tests.alerts.test_sensors import Deployment
from tests.frontends.dagster.pages import TAKINGS, Pages
from tests.harness import day
from tidegate.frontends.dagster import private_api
from tidegate.frontends.dagster.launching import open_instance

# The one module inside these packages that a manual names is the app that Celery workers start on.
PRIVATE = re.compile(r"\b(from|import) (dagster_shared|dagster(_\w+)?\.(?!app\b)|dagster\w* import _)|\bdg\._")


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as instance:
        yield instance


@pytest.fixture
def newer(monkeypatch):
    monkeypatch.setattr(dg, "__version__", "1.130.0")


def test_one_module_imports_private_parts():
    files = Path(tidegate.__file__).parent.rglob("*.py")
    assert [file.name for file in files if PRIVATE.search(file.read_text())] == ["private_api.py"]


def test_shortcuts_are_taken_on_the_installed_dagster(shop, monkeypatch):
    shared = []
    monkeypatch.setattr(private_api, "listen", lambda engine, *_: shared.append(engine))
    with open_instance(shop.context().home) as instance:
        assert not any(instance.has_asset_key(TAKINGS) for _ in range(3))
    assert len(shared) == 1
    assert private_api.repository_tag("tidegate") == {".dagster/repository": "__repository__@tidegate"}


@pytest.mark.parametrize("change", ["version", "module"])
def test_shortcuts_are_not_taken_on_another(shop, monkeypatch, change):
    if change == "version":
        monkeypatch.setattr(dg, "__version__", "2.0.0")
    else:
        monkeypatch.delattr("dagster._core.storage.tags.REPOSITORY_LABEL_TAG")
        monkeypatch.setitem(sys.modules, "dagster._core.storage.event_log.sqlite", None)
    monkeypatch.setattr(private_api, "listen", lambda *_: pytest.fail("an engine was shared"))
    with open_instance(shop.context().home) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization(TAKINGS))
        assert instance.has_asset_key(TAKINGS)
    assert private_api.repository_tag("tidegate") == {}


def test_a_run_publishes_and_fails_in_dagster_and_the_pages_are_said_to_be_out_of_date(shop, instance, newer):
    shop.land(4, 40)
    ran = Pages(shop, instance).materialize(None, 4)
    assert (ran.success, ran.get_asset_materialization_events(), shop.totals()[4]) == (False, [], 40)
    said = shop.cli("run").out
    assert "Dagster's pages are out of date. The ledger's work stands" in " ".join(said.split())
    assert "not tested with Dagster 1.130.0. Install Dagster 1.13" in " ".join(said.split())


def test_a_command_whose_run_cannot_update_the_pages_says_so(shop, newer):
    shop.land(4, 40)
    ran = shop.cli("run")
    assert (ran.status, shop.totals()[4], "Dagster's pages are out of date" in ran.out) == (0, 40, True)


def test_nothing_is_shown_green_that_could_not_be_turned_red(shop, instance, monkeypatch):
    shop.cli("suspect", "takings", "--from", day(2), "--to", day(2), "--reason", "it is doubled")
    pages = Pages(shop, instance)
    with monkeypatch.context() as changed:
        changed.delattr("dagster._core.events.AssetMaterializationPlannedData")
        with pytest.raises(private_api.UnsupportedDagster, match="has changed a part"):
            pages.tick()
    assert pages.days(TAKINGS) == {}
    pages.tick()
    assert pages.days(TAKINGS) == {1: "green", 2: "red", 3: "green"}


def test_doctor_says_that_it_could_not_examine_the_daemon(shop, newer):
    (found,) = [each for each in shop.json("doctor")["findings"] if each["subject"] == "daemon"]
    assert found["health"] == "fault"
    assert re.search("could not be examined.*not tested with Dagster 1.130.0", found["message"])


def test_an_event_log_that_cannot_be_read_is_an_alert_and_is_read_later(shop, instance, monkeypatch):
    leads = dg.AssetSpec("leads", owners=["team:tills"])
    deployment = Deployment(shop, instance, dg.Definitions([leads]))
    instance.report_runless_asset_event(dg.AssetCheckEvaluation(leads.key, "fresh", False))
    with monkeypatch.context() as changed:
        changed.delattr(dg.DagsterEvent, "asset_check_evaluation_data")
        assert deployment.alerts() == [("reading Dagster's runs failed", "finance", "tell")]
    assert deployment.alerts() == [("leads failed the check fresh", "tills", "tell")]


def test_dbt_assets_are_not_left_to_run_unguarded(shop, newer):
    theirs = dg.Definitions(build_dbt_asset_specs(manifest=shop.context().dbt.document()))
    with pytest.raises(tidegate.TidegateError, match="Your dbt assets cannot be taken over"):
        tidegate.with_tidegate(theirs, shop.root)
