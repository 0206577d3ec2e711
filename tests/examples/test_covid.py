"""The main job on real input: 85 daily reports, one of them with a duplicate key."""

import csv
import shutil
from collections import Counter
from datetime import datetime
from types import SimpleNamespace

import pytest

from tests.examples.command_line import REPOSITORY, tidegate
from tests.harness import Shop, shared

pytestmark = pytest.mark.long

REPORTS = REPOSITORY.parent / "shared/data/covid/daily"
BAD_DAY = "2020-03-22"
COUNTS = ("confirmed", "deaths", "recovered")
EVERYTHING = "select * from cases_by_country"


def in_files(folder):
    """Add up the reports by day, country and count, with no help from Tidegate or DuckDB."""
    sums = Counter()
    for path in folder.glob("*.csv"):
        day = datetime.strptime(path.stem, "%m-%d-%Y").date().isoformat()
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                country = (row.get("Country/Region") or row["Country_Region"]).strip()
                for count in COUNTS:
                    sums[day, country, count] += int(row[count.title()] or 0)
    return dict(sums)


def in_rows(rows):
    sums = {(row["report_date"], row["country"], count): row[count] for row in rows for count in COUNTS}
    assert len(sums) == len(rows) * len(COUNTS)
    return sums


def partitions(entries):
    return [entry["partition"] for entry in entries]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("covid")
    leftovers = shutil.ignore_patterns("landing", ".tidegate", "published.duckdb")
    return shutil.copytree(REPOSITORY / "examples/covid", folder, ignore=leftovers, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def runs(project):
    """Play all three runs, so that the tests can come in any order."""
    if not REPORTS.is_dir():
        pytest.skip(f"The COVID-19 reports are not part of the repository, and {REPORTS} is absent.")
    (project / "landing").mkdir()
    for report in REPORTS.glob("*.csv"):
        shutil.copyfile(report, project / "landing" / report.name)
    first = tidegate(project, "run", status=1)
    first_rows = tidegate(project, "query", EVERYTHING)

    report = project / "landing/03-22-2020.csv"
    lines = report.read_bytes().splitlines(keepends=True)
    lines.remove(next(line for line in lines if line.startswith(b"11001,District of Columbia,")))
    report.write_bytes(b"".join(lines))
    second = tidegate(project, "run")

    def traces():
        return tidegate(project, "history"), (project / "published.duckdb").stat().st_mtime_ns

    before = traces()
    third = tidegate(project, "run")
    return SimpleNamespace(
        first=first, first_rows=first_rows, second=second, third=third, before_third=before, after_third=traces()
    )


def test_the_project_is_valid_without_warnings(project):
    found = tidegate(project, "validate")
    assert (found["feeds"], found["products"], found["problems"]) == (["daily_reports"], ["cases_by_country"], [])


def test_the_first_run_quarantines_22_march_for_its_duplicate_key(runs):
    (batch,) = runs.first["quarantined"]
    assert batch["partition"] == BAD_DAY
    assert "1 duplicate" in batch["cause"]
    assert "District of Columbia" in batch["cause"]


def test_the_first_run_publishes_the_other_84_days_as_their_files_have_them(runs):
    expected = {key: value for key, value in in_files(REPORTS).items() if key[0] != BAD_DAY}
    assert len(runs.first["published"]) == 84
    assert set(partitions(runs.first["published"])) == {day for day, _, _ in expected}
    assert in_rows(runs.first_rows) == expected


@pytest.mark.parametrize(("day", "total"), [("2020-03-21", 304_549), ("2020-04-15", 2_056_055)])
def test_known_totals(runs, day, total):
    assert sum(row["confirmed"] for row in runs.first_rows if row["report_date"] == day) == total


def test_the_corrected_file_publishes_its_day_alone(project, runs):
    assert partitions(runs.second["accepted"]) == partitions(runs.second["published"]) == [BAD_DAY]
    assert runs.second["quarantined"] == runs.second["refused"] == []
    assert in_rows(tidegate(project, "query", EVERYTHING)) == in_files(project / "landing")


def test_the_third_run_changes_nothing(runs):
    assert {key: value for key, value in runs.third.items() if value} == {"mode": "guard"}
    assert runs.after_third == runs.before_third


@pytest.mark.parametrize(
    ("name", "rule", "severity"),
    [
        ("03-11-2020.csv", "country-mix", "warning"),
        ("03-23-2020.csv", "row-count", "warning"),
        ("04-12-2020.csv", "active-not-negative", "info"),
    ],
)
def test_lesser_faults_are_recorded_and_do_not_block(project, runs, name, rule, severity):
    (batch,) = (batch for batch in runs.first["accepted"] if batch["name"] == name)
    results = tidegate(project, "quarantine", "show", batch["id"])["results"]
    assert [(each["outcome"], each["severity"]) for each in results if each["rule"] == rule] == [("failed", severity)]


def test_replay_flags_the_rename_and_the_jump_and_nothing_in_february(project, runs):
    breaches = Shop(project).json("replay")["breaches"]
    flagged = {(each["partition"], result["rule"]) for each in breaches for result in each["results"]}
    assert {("2020-03-11", "country-mix"), ("2020-03-22", "row-count")} <= flagged
    assert not [partition for partition, _ in flagged if partition.startswith("2020-02")]


def test_with_the_row_rule_blocking_the_cut_report_of_1_april_is_stopped(project, runs, tmp_path):
    state = shutil.ignore_patterns("ledger*", "store", "published.duckdb", "04-*")
    own = Shop(shutil.copytree(project, tmp_path / "covid", ignore=state))
    own.edit("tidegate.yaml", "2020-01-22", "2020-03-18")
    contract = next(path for path in (own.root / "contracts").iterdir() if "row-count" in path.read_text())
    before, rule = contract.read_text().split("id: row-count")
    contract.write_text(before + "id: row-count" + rule.replace("severity: major", "severity: error", 1))
    assert [batch.partition[5:] for batch in own.run().quarantined] == [f"03-{number}" for number in range(22, 32)]
    assert own.cli("drift", "accept", "daily_reports", BAD_DAY, "--reason", "counties are listed now").status == 0

    total = "select sum(confirmed) from cases_by_country where report_date = '2020-04-01'"
    own.write("landing/04-01-2020.csv", shared("data/covid/first-published/04-01-2020.csv").read_bytes())
    assert [(batch.partition, batch.row_count) for batch in own.run().quarantined] == [("2020-04-01", 256)]
    assert own.rows(total) == [(None,)]
    own.write("landing/04-01-2020.csv", (REPORTS / "04-01-2020.csv").read_bytes())
    assert (own.run().data_said_no, own.rows(total)) == (False, [(932_605,)])
