"""Which of a dbt project's files and environment variables count, and how they are recorded."""

import pytest

from tests.harness import Shop, refused
from tidegate.errors import TidegateError
from tidegate.project.dbt import variables
from tidegate.project.project import DbtTarget
from tidegate.project.settings.settings_file import find_project
from tidegate.project.source_files import read_sources

MODELS = "dbt_project/models"


def test_no_file_that_dbt_reads_is_left_out_for_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("MORE_TESTS", "checks")
    project = """{name: p, source-paths: [sql], test-paths: [tests, "{{ env_var('MORE_TESTS') }}"]}"""
    read = {
        "dbt_project.yml": project,
        "tests/integration_tests/a.sql": "",
        "tests/.drafts/b.sql": "",
        "checks/c.sql": "",
        "sql/target/logs/d.sql": "",
        "sql/profiles.yml": "version: 2\nmodels: []",
        "dbt_packages/one/dbt_project.yml": "name: one",
        "dbt_packages/two/dbt_project.yml": "{name: two, test-paths: [integration_tests]}",
        "dbt_packages/two/integration_tests/e.sql": "",
    }
    left = {
        "tests/profiles.yml": "p: {outputs: {dev: {password: x}}}",
        "dbt_packages/one/integration_tests/f.sql": "",
        "dbt_packages/one/.venv/g.sql": "",
    }
    own = {"tidegate.yaml": "start: 2026-05-01\ndbt_project: .", "contracts/integration_tests/a.odcs.yaml": ""}
    for name, text in (read | left | own).items():
        Shop(tmp_path).write(name, text)
    sources = read_sources(find_project(tmp_path))
    assert sources.dbt.keys() == read.keys()
    assert list(sources.contracts) == ["contracts/integration_tests/a.odcs.yaml"]


def test_a_secret_is_recorded_by_its_name_alone(monkeypatch):
    given = {"REGION": "eu", "MONKEY": "1", "PII_SALT": "s", "PLACE": "pg://me:pw@db", "DBT_ENV_SECRET_A": "a"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    target = DbtTarget("p", environment=variables.record([*given, "UNSET"]))
    assert dict(target.environment) == {"REGION": "eu", "MONKEY": "1", "PII_SALT": None, "PLACE": None}
    monkeypatch.setenv("REGION", "us")
    monkeypatch.setenv("UNSET", "set")
    assert variables.shown_to_dbt(target) == given
    monkeypatch.delenv("PII_SALT")
    with pytest.raises(TidegateError, match="PII_SALT, which is not set"):
        variables.shown_to_dbt(target)


def test_only_variables_that_change_dbts_own_runs_are_named(monkeypatch):
    named = {"DBT_ENGINE_WARN_ERROR": "true", "DBT_EXCLUDE_RESOURCE_TYPES": "test", "DBT_PROFILE": "other"}
    harmless = {"DBT_TARGET": "dev", "DBT_FULL_REFRESH": "False", "DBT_TARGET_PATH": "out", "DBT_QUIET": "1"}
    for name, value in (named | harmless).items():
        monkeypatch.setenv(name, value)
    assert [each.message.split()[0] for each in variables.ignored_flags(DbtTarget("p", "dev"))] == list(named)


@pytest.mark.long
def test_variables_are_inputs_and_dbts_own_change_nothing(empty_shop, monkeypatch):
    shop = empty_shop
    settings = """
models: {shop: {takings: {+post-hook: "update {{ this }} set total = total + {{ env_var('BONUS', '0') }}"}}}
data_tests: {shop: {+severity: "{{ env_var('STRICT' ~ 'NESS', 'error') }}"}}
query-comment: "{{ env_var('JOB') }}"
"""
    shop.append("dbt_project/dbt_project.yml", settings)
    late = "{% if execute %} * {{ env_var('FACTOR') }} * sign(len('{{ env_var('PII_SALT') }}')) {% endif %}"
    shop.edit(f"{MODELS}/takings.sql", "sum(amount)", f"sum(amount) {late}")
    own = {"DBT_EXCLUDE_RESOURCE_TYPES": "test", "DBT_ENGINE_RESOURCE_TYPES": "seed", "DBT_SAMPLE": "nonsense"}
    for name, value in (own | {"BONUS": "1", "FACTOR": "2", "JOB": "1", "PII_SALT": "rock-salt"}).items():
        monkeypatch.setenv(name, value)
    shop.land(1, 10)
    shop.land(2, 9000)
    assert refused(shop.run())["takings", 2] == ["dbt.plausible_amount"]
    assert shop.totals() == {1: 21}

    code = shop.context().project.products["takings"].code
    monkeypatch.setenv("JOB", "2")
    assert shop.context().project.products["takings"].code == code
    monkeypatch.setenv("FACTOR", "3")
    assert shop.context().project.products["takings"].code != code
    monkeypatch.setenv("STRICTNESS", "warn")
    assert not refused(shop.run())
    assert shop.totals() == {1: 21, 2: 27001}
    rebuilt = shop.cli("verify", "takings", "--rebuild")
    assert "2 versions came out the same" in rebuilt.out, rebuilt.out + rebuilt.err
    kept = (path for path in (shop.root / ".tidegate").rglob("*") if path.is_file())
    assert [path for path in kept if b"rock-salt" in path.read_bytes()] == []


def test_each_verdict_of_dbts_gets_its_severity(empty_shop):
    tests = {
        "raised": "severity='warn', meta={'tidegate': {'severity': 'critical'}}",
        "raised_but_below_its_threshold": "severity='warn', warn_if='>5', meta={'tidegate': {'severity': 'error'}}",
        "below_error_if": "error_if='>5', meta={'tidegate': {'severity': 'critical'}}",
        "lowered": "meta={'tidegate': {'severity': 'minor'}}",
        "warns": "severity='warn'",
    }
    for name, config in tests.items():
        empty_shop.write(f"dbt_project/tests/{name}.sql", f"{{{{ config({config}) }}}} from {{{{ ref('takings') }}}}")
    empty_shop.land(1, 10)
    verdict = empty_shop.run().decision.verdicts["takings", "2026-05-01"]
    assert {each.rule: each.severity for each in verdict.results if each.outcome == "failed"} == {
        "dbt.raised": "error",
        "dbt.below_error_if": "warning",
        "dbt.lowered": "info",
        "dbt.warns": "warning",
    }
    empty_shop.append("dbt_project/dbt_project.yml", "flags: {warn_error_options: {error: [LogTestResult]}}\n")
    assert "dbt.warns" in refused(empty_shop.run())["takings", 1]
