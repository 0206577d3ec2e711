"""`--version`, completion, colours and the JSON Schemas."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from tests.harness import tidegate
from tidegate.project import documents
from tidegate.project.settings.settings_file import read_settings

ROOT = Path(__file__).parents[3]
SHORT_FORMS = b"""start: 2026-03-01
select: +orders customers
run_at: 6:30
settle_seconds: ${SETTLE}
teams:
  data: {notify: console, on_call: {pagerduty: "${KEY}"}, escalate_after: 30m}
  shop: {notify: [console, {webhook: "https://example.com/in", headers: {a: b}}], escalate_after: {page: never}}
access: {roles: {analyst: {tables: [orders]}}}
environments: {production: {ledger: "${LEDGER}", teams: {data: {notify: [{slack: "${URL}"}]}}}}
"""


def command(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | variables
    line = [sys.executable, "-m", "tidegate", *arguments]
    return subprocess.run(line, env=environment, capture_output=True, text=True, check=True).stdout


def accepts(file, content):
    return jsonschema_rs.is_valid(tidegate("schema", file).json, documents.parse(content, file).value)


def test_the_version_names_what_it_runs_on():
    assert re.fullmatch(r"tidegate \d\S+ \(dagster \S+, dbt-core .*\)\n", tidegate("--version").out)


def test_the_shell_completes_commands():
    words = {"_TIDEGATE_COMPLETE": "complete_bash", "COMP_WORDS": "tidegate quarantine sh", "COMP_CWORD": "2"}
    assert command(**words).split() == ["show"]


def test_no_color_turns_colours_off():
    colour, terminal = re.compile(r"\x1b\[(\d+;)*3\d"), {"FORCE_COLOR": "1", "TERM": "xterm"}
    assert colour.search(command("--help", **terminal))
    assert not colour.search(command("--help", **terminal, NO_COLOR="1"))


def test_the_schemas_accept_what_tidegate_does(monkeypatch):
    monkeypatch.setenv("SETTLE", "5")
    assert read_settings(SHORT_FORMS).settle_seconds == 5
    assert accepts("settings", SHORT_FORMS)
    for path in (ROOT / "tidegate.yaml", *ROOT.glob("examples/*/tidegate.yaml")):
        assert accepts("settings", path.read_bytes()), path
    assert {accepts("playbook", path.read_bytes()) for path in ROOT.glob("incident_playbooks/*.yaml")} == {True}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"run_at", b"runat"),
        (b"${SETTLE}", b"soon"),
        (b"pagerduty", b"pager"),
        (b"ledger", b"leger"),
        (b"page:", b"pag:"),
    ],
)
def test_the_schema_refuses_a_mistake(old, new):
    assert not accepts("settings", SHORT_FORMS.replace(old, new))


def test_the_playbook_schema_refuses_an_unknown_action():
    assert not accepts("playbook", b"class: stale\nsteps: [{id: a, action: reboot}]")
