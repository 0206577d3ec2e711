import json
import re
import signal
import urllib.request
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import at
from tidegate import clock
from tidegate.frontends.web.measures.costs import read_costs
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.stages import stages
from tidegate.storage.records.stages import RunStage, measured


def parsed(text):
    """Return each sample by its name and its labels' values."""
    return {
        (s.name.removeprefix("tidegate_"), *(v for k, v in sorted(s.labels.items()) if k != "pipeline")): s.value
        for family in text_string_to_metric_families(text)
        for s in family.samples
    }


def logged(shop):
    files = sorted((shop.root / ".tidegate/logs").glob("*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def test_metrics_tell_of_volume_failures_duplicates_age_and_resources(shop):
    shop.write("landing/receipts/2026-05-04.csv", "receipt,branch,state,amount\n" + "R9,01,paid,1\n" * 4)
    shop.run()
    with at("05 00:00"):
        text = shop.cli("metrics").out
    found = parsed(text)
    expected = {
        ("rows", "receipts"): 4,
        ("rows", "takings"): 3,
        ("data_age_seconds", "takings"): 86400,
        ("duplicate_ratio", "primary_key", "receipts"): 0.75,
        ("rule_failures_total", "error", "receipts"): 1,
        ("rule_failures_total", "error", "takings"): 0,
        ("quarantined_batches", "receipts"): 1,
        ("dimension_score", "uniqueness", "receipts"): 75,
        ("quality_score", "takings"): 100,
        ("outbox_depth", "deliver"): 0,
        ("stage_runs_total", "intake", "refused"): 1,
        ("stage_records_total", "intake"): 2 + 4 + 4,
        ("stage_duration_seconds_bucket", "+Inf", "build"): 1,
    }
    assert {key: found.get(key) for key in expected} == expected
    assert ("dimension_score", "timeliness", "takings") not in found
    assert 0 < found["stage_cpu_seconds_total", "build"] < found["stage_peak_memory_bytes", "build"]
    sizes = [path.stat().st_size for path in (shop.root / ".tidegate/store/versions").rglob("*.parquet")]
    assert found["stored_bytes", "takings"] + found["stored_bytes", "two_day_takings"] == sum(sizes)
    manual = (Path(__file__).parents[3] / "docs/reference/metrics.md").read_text()
    assert [name for name in re.findall(r"# TYPE tidegate_(\w+)", text) if f"`{name}`" not in manual] == []


def test_metrics_go_to_a_file_and_are_served_afresh(shop):
    assert shop.cli("metrics", "--to", shop.root / "a.prom").status == 0
    assert parsed(shop.read("a.prom"))["holds",] == 0
    assert "folder that exists" in shop.cli("metrics", "--to", shop.root / "no/a.prom").err
    with shop.start("metrics", "--serve", "--port", "0") as server:
        try:
            url = server.stderr.readline().split()[-1]
            shop.cli("hold", "takings", "--reason", "looks low")
            assert parsed(urllib.request.urlopen(url).read().decode())["holds",] == 1
            taken = shop.cli("metrics", "--serve", "--port", re.search(r":(\d+)/", url)[1])
            assert (taken.status, "another --port" in taken.err) == (2, True)
        finally:
            server.terminate()
    assert server.returncode == -signal.SIGTERM


def test_each_stage_is_logged(shop):
    lines = logged(shop)
    assert [(line["stage"], line["tables"], line["records"], line["status"]) for line in lines] == [
        ("intake", ["branches"], 2, "ok"),
        ("intake", ["receipts"], 4, "ok"),
        ("build", ["takings", "two_day_takings"], 6, "ok"),
        ("gate", ["takings", "two_day_takings"], 6, "ok"),
        ("deliver", ["takings", "two_day_takings"], 6, "ok"),
        ("deliver", ["takings"], 3, "ok"),
    ]
    assert {(line["pipeline"], line["run"]) for line in lines} == {(shop.root.name, lines[0]["run"])}
    assert lines[2]["duration_seconds"] > 0
    shop.write("exports/takings.csv", "day,town,total\n")
    shop.cli("verify", "takings", "--from", "2026-05-02")
    assert [logged(shop)[-1][fact] for fact in ("stage", "records", "status")] == ["verify", 2, "refused"]


def test_a_crash_is_logged_without_its_words_and_old_logs_go(shop):
    kept = [shop.write(f".tidegate/logs/{name}", "") for name in ("tidegate-2026-01-31.jsonl", "a-2020-01-01.jsonl")]
    old = shop.write(".tidegate/logs/tidegate-2026-01-30.jsonl", "")
    with at("01 12:00"), pytest.raises(ValueError), measured(shop.context(), RunStage.BUILD, ["takings"]):
        raise ValueError("ann@example.com")
    line = shop.read(".tidegate/logs/tidegate-2026-05-01.jsonl")
    assert (json.loads(line)["status"], json.loads(line)["error"], "ann@" in line) == ("failed", "ValueError", False)
    assert [path.exists() for path in (*kept, old)] == [True, True, False]


def test_a_log_that_cannot_be_written_stops_nothing(shop, capsys):
    shop.append("tidegate.yaml", "site: {logs: {folder: tidegate.yaml/logs}}\n")
    assert not shop.run().data_said_no
    assert "Check `site.logs.folder`" in capsys.readouterr().err


@pytest.mark.parametrize(("seconds", "warned"), [(4320, []), (4356, ["Compute time", "Cost"])])
def test_a_rise_of_over_a_fifth_warns(shop, seconds, warned):
    shop.append("tidegate.yaml", "site: {cost: {compute_hour: 2}}\n")
    context = shop.context()
    same = {"run": "", "stage": "build", "status": "ok", "records": 0, "cpu_seconds": 0}
    for moment, spent in (("01 06:00", 3600), ("10 06:00", seconds)):
        with at(moment), context.ledger.write() as tx:
            add(tx, stages, at=clock.now(), seconds=spent, tables=["takings", "two_day_takings"], **same)
    with context.ledger.read() as tx:
        with at("14 12:00"):
            costs = read_costs(tx, context, clock.now())
        with at("11 12:00"):
            assert read_costs(tx, context, clock.now()).before is None
    assert [figure.now for figure in costs.figures(["takings"])[::2]] == [seconds / 2, seconds / 3600]
    assert list(costs.warnings(["takings"])) == [f"{name} rose by 21% against the 7 days before." for name in warned]
