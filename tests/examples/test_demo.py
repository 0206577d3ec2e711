"""The demo and the commerce project, played once in a copy."""

import csv
import shutil
from collections import Counter
from decimal import Decimal
from types import SimpleNamespace

import duckdb
import pytest

from examples.commerce import demo, stage
from tests.examples.command_line import run_module, tidegate

pytestmark = pytest.mark.long

DAYS = [f"2026-10-{day:02}" for day in range(1, 15)]


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def landed_revenue(folder):
    """Work out net revenue by day and country in plain Python. DuckDB only decodes the Parquet files."""
    landing = folder / "landing"
    countries = {row["customer_id"]: row["country"] for row in read_csv(landing / "customers.csv")}
    customers = dict(
        duckdb.read_parquet(str(landing / "orders/*.parquet")).select("order_id", "customer_id").fetchall()
    )
    payments = {row["payment_id"]: row for day in DAYS for row in read_csv(landing / f"payments/{day}.csv")}
    revenue = Counter()
    for row in payments.values():
        if row["status"] == "settled":
            sign = {"charge": 1, "refund": -1}[row["kind"]]
            revenue[row["paid_at"][:10], countries[customers[row["order_id"]]]] += sign * Decimal(row["amount"])
    return dict(revenue)


def revenue_of(rows):
    return {(row["order_date"], row["country"]): Decimal(row["net_revenue"]) for row in rows}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def refusal(folder, capsys):
    before = contents(folder)
    with pytest.raises(SystemExit, match="2"):
        demo.main(["--folder", str(folder)])
    assert contents(folder) == before
    return capsys.readouterr().err


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "a copy"
    done = run_module("examples.commerce.demo", "--folder", folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return SimpleNamespace(folder=folder, output=done.stdout, revenue=landed_revenue(folder))


@pytest.fixture
def replayable(played, tmp_path):
    return shutil.copytree(played.folder, tmp_path / "again", ignore=shutil.ignore_patterns("story"))


def test_the_project_is_valid_without_warnings(played):
    assert tidegate(played.folder, "validate")["problems"] == []


def test_published_revenue_and_the_finance_copy_equal_the_landed_files(played):
    assert {day for day, _ in played.revenue} == set(DAYS)
    assert revenue_of(tidegate(played.folder, "query", "from daily_revenue")) == played.revenue
    assert revenue_of(read_csv(played.folder / stage.FINANCE_COPY)) == played.revenue


def test_the_first_release_has_every_day_but_the_bad_one(played):
    first = revenue_of(tidegate(played.folder, "query", "from daily_revenue", "--release", 1))
    assert first == {key: value for key, value in played.revenue.items() if key[0] != DAYS[-1]}


def test_it_shows_the_batch_stopped_and_then_the_corrected_figure(played):
    _, stopped, corrected = played.output.split("$ tidegate run\n")[:3]
    figure = str(sum(value for (day, _), value in played.revenue.items() if day == DAYS[-1]))
    assert f"payments {DAYS[-1]} is quarantined: amount" in stopped
    assert figure not in stopped
    assert figure in corrected
    assert "Where to look next" in played.output


def test_replayed_payments_pass_intake(played):
    batches = tidegate(played.folder, "quarantine", "list", "--all")
    accepted = {b["partition"]: b["rows"] for b in batches if (b["feed"], b["state"]) == ("payments", "accepted")}
    for day in DAYS:
        events = read_csv(played.folder / f"landing/payments/{day}.csv")
        assert accepted[day] == len(events) > len({event["payment_id"] for event in events})


def test_the_incident_s_figures_are_those_of_the_replayed_events(played):
    story = played.folder / stage.STORY
    events = [row for day in DAYS[-2:] for row in read_csv(story / f"landing/payments/{day}.csv")]

    def net(rows):
        signs = {"charge": 1, "refund": -1}
        return sum(signs[row["kind"]] * Decimal(row["amount"]) for row in rows if row["status"] == "settled")

    right = net({row["payment_id"]: row for row in events}.values())
    assert (net(events) - right, round(100 * (net(events) - right) / right, 2)) == (412_600, Decimal("3.10"))
    days = "select sum(net_revenue) as net from daily_revenue where order_date >= '2026-10-13'"
    published = [tidegate(story, "query", days, "--release", release)[0]["net"] for release in (3, 4)]
    assert list(map(Decimal, published)) == [net(events), right]
    postmortem = (story / "postmortems/incident-1.md").read_text()
    for fact in (
        "overstated by EUR 412,600 (3.10%)",
        "finance_flash_report (42 h), marketing_export (at most 42 h 20 min). A consumer found it.",
        "declared 31 h 35 min after the first signal",
        "222% of its error budget",
        "| alert_routing | not_routed |",
        "Readers that lineage missed: marketing_export.",
    ):
        assert fact in postmortem


def test_closure_waits_for_the_missed_export_and_the_same_fault_is_then_stopped_and_pages(played):
    _, refused, closed = played.output.split("$ tidegate incident close 1\n")
    assert "marketing_export: exports/marketing/revenue.csv differs from release 4" in refused
    response, afterwards = closed.split("# AFTERWARDS")
    assert (
        "Incident 1 is closed." in response,
        " pages " in played.output.split("# AN INCIDENT")[1].split("# AFTERWARDS")[0],
    ) == (True, False)
    assert "pages analytics: stg_payments_api__payments (2026-10-15) is blocked by primary_key" in afterwards
    newest = tidegate(played.folder / stage.STORY, "query", "select max(order_date) as day from daily_revenue")
    assert newest == [{"day": "2026-10-14"}]


def test_playing_again_clears_what_the_demo_made_and_nothing_else(replayable, tmp_path):
    (replayable / "exports/notes.txt").write_text("mine")
    stage.prepare(replayable)
    stage.prepare(tmp_path / "fresh")
    assert contents(replayable) == contents(tmp_path / "fresh") | {"exports/notes.txt": b"mine"}


@pytest.mark.parametrize("name", ["landing/payments/2026-10-15.csv", "landing/customers.csv"])
def test_it_refuses_a_file_that_was_landed_or_changed_since(replayable, capsys, name):
    (replayable / name).write_text("mine")
    assert f"did not make: {name}. Nothing was changed." in refusal(replayable, capsys)


def test_it_refuses_state_without_its_marker(replayable, capsys):
    (replayable / stage.MARKER).unlink()
    shutil.rmtree(replayable / "landing")
    assert f"did not make: .tidegate, {stage.FINANCE_COPY}, " in refusal(replayable, capsys)


def test_it_refuses_a_project_whose_ledger_is_elsewhere(tmp_path, capsys):
    (tmp_path / "tidegate.yaml").write_text("start: 2026-10-01\nledger: real.sqlite\n")
    assert "sets `ledger`" in refusal(tmp_path, capsys)


def test_it_refuses_a_folder_that_is_no_project(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert "neither an empty folder nor a copy" in refusal(tmp_path, capsys)
