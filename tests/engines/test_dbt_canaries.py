"""A build that did not read what Tidegate put in place publishes nothing. One that did is never stopped."""

import pytest

from tests.engines import broken_dbt
from tidegate.errors import TidegateError
from tidegate.project.dbt import private_api

MODELS = "dbt_project/models"


def stopped(shop, message):
    shop.land(4, 40)
    with pytest.raises(TidegateError, match=message) as raised:
        shop.run()
    assert "Nothing from this build is published" in str(raised.value)
    assert shop.totals() == {1: 15, 2: 20, 3: 30}
    assert len(shop.releases()) == 1
    return str(raised.value)


@pytest.fixture
def unchecked(shop, tmp_path):
    """A file that no contract has seen, at the source's `external_location`. Its rows would pass every rule."""
    file = tmp_path / "unchecked.csv"
    file.write_text("receipt,branch,state,amount,day\nX,01,paid,999,2026-05-04\n")
    shop.edit(f"{MODELS}/schema.yml", "- name: receipts", f"- {{name: receipts, meta: {{external_location: {file}}}}}")
    return file


@pytest.fixture
def newer_dbt(monkeypatch):
    monkeypatch.setattr(private_api, "version", lambda package: "1.11.0" if package == "dbt-spark" else "2.0.0")
    private_api.untested.cache_clear()
    yield
    private_api.untested.cache_clear()


def test_a_source_read_from_its_landed_file_publishes_nothing(shop, unchecked, newer_dbt, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(private_api, "_read_from_database", lambda source: None)
        said = stopped(shop, f"dbt read source.shop.tills.receipts from '{unchecked}', not from its accepted batches")
    assert "dbt-core 2.0.0 and dbt-duckdb 2.0.0. Run: pip install 'dbt-core==1.11.*' 'dbt-duckdb==1.12.*'" in said

    # The version alone stops nothing, and its manifest comes from `dbt parse`.
    assert not shop.run().data_said_no
    assert shop.totals()[4] == 40
    assert not list(shop.context().dbt.folder.glob("*.msgpack"))


def test_a_source_read_elsewhere_through_an_ephemeral_model_publishes_nothing(shop, unchecked, monkeypatch):
    shop.append(f"{MODELS}/paid_receipts.sql", "{{ config(materialized='ephemeral') }}")
    broken_dbt.reads_sources_from(monkeypatch, "receipts", f"'{unchecked}'")
    stopped(shop, "not from its accepted batches")


def test_a_source_replaced_under_its_own_name_publishes_nothing(shop, unchecked):
    """As a source's `plugin` does."""
    hook = f"create or replace view tills.receipts as from '{unchecked}'"
    shop.append("dbt_project/dbt_project.yml", f'on-run-start: ["{hook}"]\n')
    stopped(shop, "The checked rows of receipts were replaced while dbt ran")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (broken_dbt.never_calls_back, "did not call back after it built model.shop.takings"),
        (broken_dbt.calls_back_early, "did not call back after it built model.shop.takings"),
        (broken_dbt.calls_back_late, "started model.shop.two_day_takings before the view of model.shop.takings was"),
    ],
)
def test_a_view_that_is_not_swapped_in_time_publishes_nothing(shop, monkeypatch, fault, message):
    with monkeypatch.context() as patch:
        fault(patch)
        assert "Run again" in stopped(shop, message)
    assert not shop.run().data_said_no
    assert shop.totals("two_day_takings")[4] == 70


def test_a_build_that_ignores_the_edited_manifest_says_so(shop, monkeypatch):
    broken_dbt.parses_for_itself(monkeypatch)
    stopped(shop, "dbt did not run model.shop.takings")


def test_a_source_that_the_sql_does_not_name_and_a_hook_that_tidies_up_stop_nothing(shop, unchecked):
    shop.edit(f"{MODELS}/takings.sql", "select day", "{% set unused = source('tills', 'receipts') %} select day")
    shop.append("dbt_project/dbt_project.yml", "on-run-end: [drop view if exists tills.branches]\n")
    shop.land(4, 40)
    assert not shop.run().data_said_no
    assert shop.totals()[4] == 40


def test_dbt_checks_the_projects_file_again_after_a_build_that_did_not():
    from dbt.contracts.project import Project
    from dbt_common.dataclass_schema import ValidationError

    wrong = {"name": "shop", "model-paths": 1}
    with private_api.settings_taken_as_valid():
        Project.validate(wrong)
    with pytest.raises(ValidationError):
        Project.validate(wrong)
