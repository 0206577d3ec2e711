"""The official-statistics example: from 4 May, "closed" means closed or transferred."""

import csv
import shutil
from datetime import date

import duckdb
import pytest

from examples.statistics.generate import generate
from tests.examples.command_line import REPOSITORY
from tests.harness import Shop
from tidegate.quality.lineage.explain.figures import explain_figure
from tidegate.quality.lineage.explain.results import Figure

pytestmark = pytest.mark.long

DATABASE, REDEFINED, Q2 = "case_system.duckdb", date(2026, 5, 4), "2026-04-01"
PRODUCTS = {"regional_figures": "region", "subject_figures": "subject"}
COAST = ("regional_figures", "closed", "--where", f"quarter={Q2}", "--where", "region=Coast")


def closed_at_the_source(project):
    with duckdb.connect(project.root / DATABASE, read_only=True) as db:
        counted = "select count(*) from outcomes join offices using (office_id) join regions using (region_id)"
        return db.execute(
            f"{counted} where region = 'Coast' and outcome = 'closed' and ended_on >= ?", [Q2]
        ).fetchone()[0]


def closed_as_published(project):
    with (project.root / "exports/regional_figures.csv").open(newline="") as file:
        return [int(row["closed"]) for row in csv.DictReader(file) if (row["quarter"], row["region"]) == (Q2, "Coast")]


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    leftovers = shutil.ignore_patterns(".tidegate", "*.duckdb", "exports", "corrections")
    folder = tmp_path_factory.mktemp("statistics") / "project"
    project = Shop(shutil.copytree(REPOSITORY / "examples/statistics", folder, ignore=leftovers))
    generate(project.root / DATABASE, redefined=REDEFINED)
    return project, project.run()


@pytest.fixture
def project(stopped, tmp_path):
    return Shop(shutil.copytree(stopped[0].root, tmp_path / "project"))


def test_only_the_share_rule_sees_it_and_the_gate_refuses_the_quarter(stopped):
    project, report = stopped
    feeds = project.context().project.feeds.values()
    assert (len(feeds), all(feed.table.owner and feed.table.is_extracted for feed in feeds)) == (11, True)
    assert [(b.feed, b.partition) for b in report.quarantined] == [("outcomes", "2026-05"), ("outcomes", "2026-06")]
    results = {r["rule"]: r["outcome"] for r in project.json("quarantine", "show", report.quarantined[0].id)["results"]}
    assert {"outcome-given", "outcome.enum", "row-count", "matches-case-system"} <= results.keys()
    assert [rule for rule, outcome in results.items() if outcome != "passed"] == ["outcome-mix"]
    assert report.decision.released == {(product, "2026-Q1") for product in PRODUCTS}
    objections = {
        partition_id: [o.name for o in v.objections]
        for partition_id, v in report.decision.verdicts.items()
        if v.objections
    }
    assert objections == {(product, "2026-Q2"): ["quarantine"] for product in PRODUCTS}
    assert closed_as_published(project) == []


def test_a_waiver_is_recorded_and_the_figures_are_provisional(project):
    for product in PRODUCTS:
        assert project.cli("waive", product, "quarantine", "--reason", "the date is set by law").status == 0
    project.run()
    labels = project.rows("select product, label from tidegate_labels where partition = '2026-Q2' order by 1")
    assert labels == [(product, "provisional") for product in PRODUCTS]
    waived = [line for line in project.cli("history").out.splitlines() if "the date is set by law" in line]
    assert len(waived) >= 2 and all("on-call" in line for line in waived)


def test_without_the_rule_explain_finds_the_cause_and_a_revision_corrects_it(project):
    project.edit(
        "contracts/outcomes.odcs.yaml",
        "0.08, baseline: 6}\n            severity: critical",
        "0.08, baseline: 6}\n            severity: info",
    )
    project.edit("tidegate.yaml", "sensitivity: normal", "sensitivity: off")
    assert not project.run().data_said_no
    wrong = closed_at_the_source(project)
    assert closed_as_published(project) == [wrong]

    (shift,) = project.json("explain", *COAST)["shifts"]
    first = project.json("quarantine", "show", shift["batch"])
    assert (shift["feed"], shift["column"], shift["shares"][0]["code"]) == ("outcomes", "outcome", "closed")
    assert (first["feed"], first["partition"]) == ("outcomes", "2026-05")

    generate(project.root / DATABASE)
    right = closed_at_the_source(project)
    assert right < wrong
    assert project.run().data_said_no and closed_as_published(project) == [wrong]
    why = "From 4 May, transfers were counted as closed."
    backfill = ("backfill", "regional_figures", "--from", "2026-Q2", "--to", "2026-Q2", "--reason", why)
    ran = project.cli(*backfill)
    assert (ran.status, closed_as_published(project)) == (0, [right]), ran.out
    for product in PRODUCTS:
        assert why in project.read(f"corrections/{product}-revision-1.md")
    assert "| 2026-Q2 | closed | 2,783 | 2,279 | -504 " in project.read("corrections/regional_figures-revision-1.md")
    assert project.json("explain", *COAST)["shifts"] == []
    assert project.cli("verify").status == 0


def test_every_figure_of_a_release_traces_to_source_rows(stopped):
    project, traced = stopped[0], 0
    context = project.context()
    for product, key in PRODUCTS.items():
        for row in project.json("query", f"from {product}"):
            where = tuple((name, row.pop(name)) for name in ("quarter", key))
            for column in row:
                found = explain_figure(context, Figure(product, column, where), limit=0)
                assert found.recomputed and all(source.narrowed and source.count for source in found.sources)
                assert (str(found.value), found.shifts) == (str(row[column]), ())
                traced += 1
    assert traced == 104
