import pytest

from tidegate.errors import InvalidProject, TidegateError
from tidegate.project.settings.settings_file import find_project, read_settings
from tidegate.quality.lineage.endpoint import Endpoint

SETTINGS = b"""start: 2026-05-01
teams:
  tills: {notify: [console]}
  finance: {notify: [console]}
environments:
  staging:
    state: .staging
    teams: {finance: {notify: []}}
  production:
    ledger: ${PRODUCTION_LEDGER}
"""


def test_an_environment_overrides_key_by_key():
    default, staging = read_settings(SETTINGS), read_settings(SETTINGS, "staging")
    assert (default.state, staging.state) == (".tidegate", ".staging")
    assert {name: len(team.notify) for name, team in staging.teams.items()} == {"tills": 1, "finance": 0}


def test_only_the_chosen_environment_needs_its_secrets():
    with pytest.raises(InvalidProject, match="yaml:10: The environment variable PRODUCTION_LEDGER is not set"):
        read_settings(SETTINGS, "production")


def test_the_variable_chooses_unless_the_caller_does(tmp_path, monkeypatch):
    (tmp_path / "tidegate.yaml").write_bytes(SETTINGS)
    monkeypatch.setenv("TIDEGATE_ENV", "staging")
    monkeypatch.setenv("PRODUCTION_LEDGER", "elsewhere.sqlite")
    assert (find_project(tmp_path).environment, find_project(tmp_path).state.name) == ("staging", ".staging")
    assert find_project(tmp_path, "production").ledger == tmp_path / "elsewhere.sqlite"
    assert find_project(tmp_path, "").state.name == ".tidegate"


@pytest.mark.parametrize(
    ("content", "name", "says"),
    [
        (SETTINGS, "stagin", "There is no environment stagin. Did you mean staging?"),
        (SETTINGS.replace(b"ledger:", b"leger:"), None, "yaml:10: leger is no setting. Did you mean ledger?"),
        (b"start: 2026-05-01\nenvironments: [a]", None, "no set of environments"),
        (b"start: 2026-05-01\nenvironments: {a: b}", None, "no set of environments"),
    ],
)
def test_a_mistake_is_named(content, name, says):
    with pytest.raises(InvalidProject, match=says):
        read_settings(content, name)


def test_an_unset_secret_stops_only_what_uses_it(shop):
    shop.append("tidegate.yaml", "lineage: {endpoint: {token: '${NO_SUCH_TOKEN}'}}\n")
    assert shop.cli("hold", "takings", "--reason", "looks high").status == 0
    with pytest.raises(TidegateError, match="NO_SUCH_TOKEN, the endpoint's token, is not set"):
        Endpoint(shop.context(), "127.0.0.1", 0)


def test_an_environment_has_its_own_landing_copies_and_state(empty_shop, monkeypatch):
    shop = empty_shop
    places = "landing: drop, copies: {ledger_sheet: out/sheet.csv}, store: kept, ledger: kept.sqlite"
    shop.append("tidegate.yaml", f"environments: {{staging: {{{places}}}}}\n")
    shop.land(1, 10)
    (shop.root / "drop").mkdir()
    (shop.root / "landing").rename(shop.root / "drop/landing")
    monkeypatch.setenv("TIDEGATE_ENV", "staging")
    assert not shop.run().data_said_no
    assert "2026-05-01,Ely,10.00" in shop.read("out/sheet.csv")
    assert not (shop.root / "exports").exists()
    monkeypatch.delenv("TIDEGATE_ENV")
    assert shop.releases() == []
