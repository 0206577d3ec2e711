import json
import re

import dagster as dg
import pytest

from tests.harness import day, shared
from tests.quality.lineage.support import bring_in, job_run
from tidegate import clock
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.quality.lineage import copy_history, names

WRONG = [{"since": "2026-05-05T06:00:00+00:00", "until": "2026-05-07T06:00:00+00:00"}]
ALIAS = "lineage: {aliases: {takings: [{namespace: lake, name: takings}], receipts: [{namespace: lake, name: till}]}}\n"


def at(number):
    return f"{day(number)}T12:00:00+00:00"


def readers(shop, *question):
    return {reader["name"]: reader for reader in shop.json("impact", *question)["readers"]}


def outside(shop, *question, kind="dataset"):
    return {name.rpartition(" (")[0]: r for name, r in readers(shop, *question).items() if r["kind"] == kind}


def partition_ids(found):
    return [(version["product"], int(version["partition"][-2:])) for version in found["versions"]]


def test_a_batch_leads_to_its_versions_and_readers_and_to_when_they_had_it(restated):
    found = restated.json("impact", "--batch", 3)
    assert partition_ids(found) == [("takings", 2), ("two_day_takings", 2), ("two_day_takings", 3)]
    assert [version["published"] for version in found["versions"]] == [WRONG] * 3
    assert {r["name"]: (r["basis"], r["owner"], r["spans"]) for r in found["readers"]} == {
        "ledger_sheet": ("observed", "finance", WRONG),
        "the warehouse": ("observed", None, WRONG),
        "own_sheet": ("declared", "audit", WRONG),
        "board_pack": ("declared", "strategy", WRONG),
    }
    same = (
        ["receipts", "--from", day(2), "--to", day(2), "--until", day(5)],
        ["--version", found["versions"][0]["version"]],
        ["paid_receipts", "--from", day(2), "--to", day(2), "--until", day(5)],
    )
    assert [restated.json("impact", *question)["versions"] for question in same] == [found["versions"]] * 3
    shown = restated.cli("impact", "--batch", 3).out
    assert re.search(r"ledger_sheet +copy +finance +takings +2026-05-05 06:00 to 2026-05-07 06:00", shown)
    assert "Coverage is unknown" in shown
    assert readers(restated, "--batch", 6)["ledger_sheet"]["spans"] == [{"since": WRONG[0]["until"], "until": None}]


@pytest.mark.parametrize(("column", "reached"), [("amount", [["total"]] * 3), ("state", [None] * 3), ("receipt", [])])
def test_a_column_reaches_only_what_is_made_from_it(restated, column, reached):
    found = restated.json("impact", "--batch", 3, "--column", column)
    assert [version["columns"] for version in found["versions"]] == reached


def test_a_python_model_counts_as_affected_and_gives_the_wider_rows(shop):
    (shop.root / "dbt_project/models/paid_receipts.sql").unlink()
    model = "def model(dbt, session):\n    return dbt.source('tills', 'receipts').filter(\"state = 'paid'\")\n"
    shop.write("dbt_project/models/paid_receipts.py", model)
    shop.land(4, 40)
    shop.land(4, 9, suffix="b", state="open")
    assert not shop.run().data_said_no
    found = shop.json("impact", "receipts", "--column", "receipt")
    assert partition_ids(found) == [("takings", 4), ("two_day_takings", 4)]
    assert "paid_receipts cannot be traced, because it is a Python model" in found["unknown"][0]
    told = shop.json("explain", "takings", "total", "--where", f"day={day(4)}")
    assert [(s["feed"], s["count"], s["narrowed"]) for s in told["sources"]][1] == ("receipts", 2, False)
    assert not told["recomputed"]


def test_only_runs_that_read_while_it_was_bad_are_affected(restated):
    restated.append("tidegate.yaml", ALIAS)
    bring_in(
        restated,
        *(job_run("load", at(n), ["takings"], ["mart"], replaces=True, owner="growth") for n in (4, 6, 8)),
        job_run("early", at(5), ["mart"], ["untouched"]),
        job_run("append", at(7), ["mart"], ["history"]),
        job_run("late", at(9), ["mart"], ["untouched"]),
        job_run("stream", at(1), ["takings"], ["topic"], state="START"),
        job_run("mailer", at(6), [("file", restated.root / "elsewhere.csv")]),
        [
            {
                "eventTime": at(1),
                "job": {"namespace": "jobs", "name": "plan"},
                "inputs": [{"namespace": "lake", "name": "history"}],
            }
        ],
    )
    assert {name: (r["basis"], r["owner"], r["spans"]) for name, r in outside(restated, "--batch", 3).items()} == {
        "mart": ("observed", "growth", [{"since": at(6), "until": at(8)}]),
        "history": ("observed", None, [{"since": at(7), "until": None}]),
        "topic": ("unknown", None, [{"since": WRONG[0]["since"], "until": None}]),
    }
    jobs = {name: (r["basis"], len(r["runs"])) for name, r in outside(restated, "--batch", 3, kind="job").items()}
    assert jobs == {
        "load": ("observed", 1),
        "append": ("observed", 1),
        "plan": ("declared", 1),
        "stream": ("unknown", 1),
    }


def test_a_job_that_reads_a_copy_is_found_without_an_alias(restated, restated_shop):
    bring_in(restated, job_run("mailer", at(6), [("file", restated_shop / "exports/takings.csv")]))
    assert readers(restated, "--batch", 3)["mailer (jobs)"]["reads"] == ["ledger_sheet"]
    assert "mailer (jobs) read bad data and names no output" in restated.cli("impact", "--batch", 3).out


def test_readers_of_tables_are_found_by_the_names_that_other_tools_give(restated, restated_shop):
    context, bad = restated.context(), restated.json("impact", "--batch", 3)["versions"][0]["version"]
    with context.ledger.write() as tx:
        for copy, location in (("bi", "postgresql://db/shop#public.t"), ("mart", "/bi/mart.duckdb#main.t")):
            copy_history.move(tx, copy, names.located(context, location), [bad], None)
    restated.append("tidegate.yaml", f"warehouse: {restated_shop / 'published.duckdb'}\n")
    found = {
        ("postgres://db:5432", "shop.public.t"): ["bi"],
        ("postgres://db", "shop.public.t"): ["bi"],
        ("postgres://db:5433", "shop.public.t"): None,
        ("duckdb:///bi/mart.duckdb", "mart.main.t"): ["mart"],
        ("duckdb://../bi/mart.duckdb", "mart.main.t"): ["mart"],
        ("duckdb://../other/mart.duckdb", "mart.main.t"): None,
        ("file", "/bi/mart.duckdb#main.t"): ["mart"],
        ("file://", restated_shop / "exports/takings.csv"): ["ledger_sheet"],
        (f"duckdb://{restated_shop}/published.duckdb", "published.main.takings"): ["the warehouse"],
        ("duckdb://published.duckdb", "published.main.takings"): ["the warehouse"],
        ("duckdb://published.duckdb", "published.main.other"): None,
    }
    # Each job runs while the first copies had the bad version, and again since the two above have had it.
    times = at(6), "2999-01-01T00:00:00Z"
    bring_in(restated, *(job_run(f"job{number}", when, [name]) for number, name in enumerate(found) for when in times))
    jobs = outside(restated, "--batch", 3, kind="job")
    assert {name: jobs.get(f"job{number}", {}).get("reads") for number, name in enumerate(found)} == found


def test_bad_data_upstream_is_followed_into_a_feed(restated):
    restated.append("tidegate.yaml", ALIAS)
    landed = ("file", restated.root / f"landing/receipts/{day(2)}.csv")
    bring_in(restated, *(job_run("dump", at(n), ["pos"], [landed], replaces=True) for n in (4, 6)))
    bring_in(restated, *(job_run("sync", f"{day(n)}T11:00:00Z", [], ["pos"], replaces=True) for n in (4, 6)))
    found = restated.json("impact", "pos", "--since", day(4), "--until", day(4))
    assert (found["batches"], partition_ids(found)[0]) == ([3], ("takings", 2))
    assert restated.json("impact", "till", "--from", day(2), "--to", day(2))["batches"] == [3, 6]


def test_airflow_and_spark_events_can_be_walked(shop):
    folders = [shared(f"data/openlineage/{producer}") for producer in ("airflow", "spark")]
    assert shop.json("lineage", "import", *folders) == {"new": 41, "known": 0}
    assert list(outside(shop, "test.csv")) == ["mock-project.test.upload", "mock-project.test.upload_cp", "result.csv"]
    assert outside(shop, "/files/temp/data.txt").keys() == {
        *("uploaded_file.txt", "copy_of_uploaded_file.txt", "/files/temp/downloaded_file.txt", "compose_result.txt")
    }
    assert outside(shop, "test.csv", "--since", "2024-11-27") == {}
    # By the table's name, which only a symlink gives.
    assert outside(shop, "default.cll_source2", "--column", "c")["/tmp/cll_test/tbl1"]["columns"] == ["agg"]
    assert outside(shop, "default.cll_source2", "--column", "a")["/tmp/cll_test/tbl1"]["columns"] == [
        "agg",
        "ident",
        "trans",
    ]


def test_an_added_reader_is_remembered_and_a_denial_covers_only_its_data(restated):
    name = 'ads"] --> x <b>\n%%'
    adding = ("lineage", "add-reader", name, "--reads", "takings", "--owner", "marketing", "--reason", "found it")
    assert restated.cli(*adding).status == 0
    added = readers(restated, "--batch", 3)[name]
    assert (added["basis"], added["owner"], added["spans"], added["answer"]) == ("declared", "marketing", WRONG, None)
    denied = readers(restated, "--batch", 3, "--deny", name, "--reason", "it was off")[name]["answer"]
    assert (denied["confirmed"], denied["actor"], denied["reason"]) == (False, "on-call", "it was off")
    assert readers(restated, "--batch", 3, "--column", "amount")[name]["answer"] == denied
    assert readers(restated, "receipts")[name]["answer"] is None
    assert readers(restated, "--batch", 3, "--confirm", name, "--reason", "it ran")[name]["answer"]["confirmed"]
    chart = restated.cli("impact", "--batch", 3, "--mermaid").out.splitlines()
    assert chart[0] == "flowchart LR"
    assert all(re.fullmatch(r'  \w+\["[^"<>%]*"\]|  n\d+ (-->|-\. declared \.->) n\d+', line) for line in chart[1:])
    assert sum("declared" in line for line in chart) == 3
    assert restated.cli("history").status == 0


@pytest.mark.parametrize(
    ("question", "said"),
    [
        ([], "Say what is bad"),
        (["taking"], "Did you mean takings?"),
        (["takings", "--column", "totl"], "Did you mean total?"),
        (["takings", "--batch", "2"], "is no feed"),
        (["branches", "--batch", "2"], "is not of branches"),
        (["--version", "9" * 30], "There is no version"),
        (["takings", "--since", "yesterday"], "is no time"),
        (["takings", "--since", day(3), "--until", day(1)], "runs backwards"),
        (["takings", "--deny", "nobody", "--reason", "no"], "is not among the readers"),
        (["takings", "--deny", "ledger_sheet"], "The reason is empty"),
    ],
)
def test_a_bad_question_names_its_remedy(shop, question, said):
    ran = shop.cli("impact", *question)
    assert (ran.status, said in ran.err) == (2, True), ran.err


def test_dagster_has_the_column_lineage_and_dagster_openlineage_joins_ours(shop, monkeypatch):
    specs = {spec.key: spec for spec in build_definitions(shop.root).resolve_all_asset_specs()}
    deps = specs[dg.AssetKey("paid_receipts")].metadata["dagster/column_lineage"].deps_by_column["amount"]
    assert {(dep.asset_key.to_user_string(), dep.column_name) for dep in deps} == {
        ("tills/receipts", "amount"),
        ("tills/receipts", "state"),
    }
    log = shop.root / "dagster.jsonl"
    monkeypatch.setenv(
        "OPENLINEAGE__TRANSPORT", json.dumps({"type": "file", "log_file_path": str(log), "append": True})
    )
    from dagster_openlineage import OpenLineageAdapter

    @dg.asset(deps=["takings"])
    def forecast():
        made_from = {"next": [dg.TableColumnDep(dg.AssetKey("takings"), "total")]}
        return dg.MaterializeResult(metadata={"dagster/column_lineage": dg.TableColumnLineage(made_from)})

    ran = dg.materialize([forecast])
    (made,) = ran.asset_materializations_for_node("forecast")
    # What its sensor does with each materialization.
    OpenLineageAdapter(namespace="tidegate").asset_materialization(
        made.asset_key, ran.run_id, clock.machine_seconds(), metadata=made.metadata
    )
    assert shop.json("lineage", "import", log)["new"] == 1
    assert outside(shop, "receipts", "--column", "amount")["forecast"]["columns"] == ["next"]
