"""The commands that the manual shows are run, page by page, in a project that has the names which they use."""

import re
import shutil
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, ROOT, blocks, scripts
from tests.harness import Shop, tidegate
from tidegate import clock

pytestmark = pytest.mark.long

NOW = datetime(2026, 4, 2, 6, tzinfo=UTC)
# The commerce example's days, as this project's.
DAYS = {"2026-10-13": "2026-03-01", "2026-10-14": "2026-03-02", "2026-10-15T09:30": "2026-04-02T06:00"}
# The tutorial's days and columns, as this project's.
SHOP = {"2026-05-07": "2026-03-01", "2026-05-14": "2026-03-02", "sold_on": "sale_date", "branch=": "region="}
# These serve until they are stopped, need someone else's server, or are played by tests/examples.
NOT_RUN = ("ui", "demo", "--serve", "serve", "--install-completion", "postgresql://", "bigquery")


@pytest.fixture(autouse=True)
def in_april():
    with clock.fixed_at(NOW):
        yield


def land(project, day, amount="10.50", sale=None):
    rows = [
        f"{sale or f'S{day}{n}'},2026-03-0{day},C0004{n},{region},{amount}\n"
        for n, region in ((1, "north"), (2, "south"))
    ]
    project.write(f"landing/sales/2026-03-0{day}.csv", "sale_id,sale_date,customer_id,region,amount\n" + "".join(rows))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """Four days are published and one has been restated. There is a quarantine, its alert, and an incident."""
    project = Shop(shutil.copytree(Path(__file__).with_name("project"), tmp_path_factory.mktemp("manual") / "project"))
    project.write("landing/customers.csv", "customer_id,email\nC00041,c00041@example.com\nC00042,c00042@example.com\n")
    for day in range(1, 5):
        land(project, day)
        project.write(f"landing/payments/2026-03-0{day}.csv", f"order_date,country,amount\n2026-03-0{day},DE,5\n")
    project.write("first.csv", "county,state,confirmed,deaths\nKent,MI,1,0\n")
    project.write("corrected.csv", "county,state,confirmed,deaths\nKent,MI,2,0\n")
    with clock.fixed_at(NOW):
        assert project.cli("init").status == 0
        project.append("tidegate.yaml", "environments: {production: {}}\naccess: {roles: {analysts: {}}}\n")
        assert not project.run().data_said_no
        land(project, 3, "11.00")
        land(project, 5, sale="twice")
        assert project.run().quarantined
        opened = ("--product", "daily_sales", "--from", "2026-03-01", "--to", "2026-03-02", "--title", "Too high")
        assert project.cli("incident", "open", *opened, "--class", "wrong-value").status == 0
    return project.root


def as_here(word, before, page):
    """Every example's alert, incident or release is the first one here, and its batch is one of payments.

    The on-call page follows the playbook of wrong values, so it needs the second incident, as it says.
    """
    for shown, own in (DAYS | SHOP).items():
        word = word.replace(shown, own)
    if page.name == "on-call.md":
        return word
    return {"--batch": "2", "--limit": word}.get(before, "1") if word.isdigit() else word


# The tutorial makes its own project, in test_walkthroughs.py.
@pytest.mark.parametrize(
    "page", [page for page in PAGES if scripts(page) and page.name != "tutorial.md"], ids=lambda page: page.name
)
def test_its_commands_do_their_job(page, template, tmp_path, monkeypatch):
    project = Shop(shutil.copytree(template, tmp_path / "project"))
    prepare = PREPARATIONS.get(page.name, lambda project: None)
    prepare(project)
    for number, script in enumerate(scripts(page)):
        starts_afresh = script[0][0] == "init"
        (folder := tmp_path / f"empty-{number}").mkdir()
        for name, text in re.findall(r"^\$ cat (\S+)\n(.*?)(?=^\$ )", page.read_text(), re.M | re.S):
            Shop(folder).write(name, text)
        monkeypatch.chdir(folder if starts_afresh else project.root)
        for words in script:
            if not any(word == each or (":" in each and each in word) for word in words for each in NOT_RUN):
                ran = tidegate(*map(partial(as_here, page=page), words, ["", *words]))
                assert ran.status in ((0,) if starts_afresh else (0, 1)), f"{words}\n{ran.out}{ran.err}"


def returns_contract(project):
    project.write("contracts/returns.odcs.yaml", project.read("contracts/payments.odcs.yaml"))
    project.write("2026-03-02.csv", project.read("landing/payments/2026-03-02.csv"))


def nothing_in_quarantine(project):
    project.cli("quarantine", "reject", project.json("quarantine", "list")[0]["id"], "--reason", "sent twice")


def corrected_model(project):
    project.edit("models/daily_sales.sql", "sum(amount)", "sum(amount - 1)")


PREPARATIONS = {"contracts.md": returns_contract, "drills.md": nothing_in_quarantine, "on-call.md": corrected_model}


def test_the_python_example_runs(template, tmp_path, monkeypatch, capsys):
    project = Shop(shutil.copytree(template, tmp_path / "project"))
    nothing_in_quarantine(project)
    monkeypatch.chdir(project.root)
    exec(blocks(ROOT / "docs/reference/python.md", "python")[0], {})
    assert capsys.readouterr().out.startswith("8 ")
