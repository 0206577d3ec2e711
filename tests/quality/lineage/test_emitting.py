import json
from datetime import datetime

import jsonschema_rs
import pytest

from tests.harness import Shop, day, shared
from tests.quality.lineage.support import Receiver, own_events, serving, states
from tidegate import clock
from tidegate.quality.lineage import emitting, names
from tidegate.quality.lineage.sending import send_queued
from tidegate.storage.records import outbox


def last(events, job):
    return next(event for event in reversed(events) if event["job"]["name"] == job)


def facets_in(value):
    if isinstance(value, dict) and "_schemaURL" in value:
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from facets_in(part)


def deliver(shop, **changes):
    context = shop.context()
    told = {"copy": "sheet", "location": "a.csv", "release": 1, "version_ids": [1], "columns": None} | changes
    with context.ledger.write() as tx:
        emitting.delivered(tx, context, started=clock.now(), **told)


def test_events_and_their_facets_are_valid_and_quote_no_data(shop):
    schemas = [json.loads(path.read_bytes()) for path in shared("data/openlineage/spec").rglob("*.json")]
    registry = jsonschema_rs.Registry([(schema["$id"], schema) for schema in schemas])
    shop.land(4, 40, state="mislaid")
    shop.land(5, 50)
    shop.write("dbt_project/models/paid_receipts.sql", "from {{ source('tills', 'receipts') }} where receipt::int > 0")
    shop.run()
    deliver(shop)
    deliver(shop, location="postgresql://me:hunter2@127.0.0.1/db?password=hunter2#t", error="hunter2 is wrong")
    events, checked = own_events(shop), set()
    for part in (*events, *facets_in(events)):
        url = part.get("schemaURL") or part["_schemaURL"]
        # By file name: the client names a later revision of one facet, and nothing may be fetched.
        file, _, pointer = url.partition("#")
        (local,) = (schema["$id"] for schema in schemas if schema["$id"].endswith("/" + file.rpartition("/")[2]))
        jsonschema_rs.validate({"$ref": f"{local}#{pointer}"}, part, registry=registry, validate_formats=True)
        checked.add(url.rpartition("/")[2])
    wanted = (
        "RunEvent ParentRun SchemaDataset SQLJob DatasetVersion OutputSubset DataQuality ColumnLineage ErrorMessage"
    )
    assert [word for word in wanted.split() if not any(name.startswith(word) for name in checked)] == []
    failed = {job for job, state in states(events) if state == "FAIL"}
    assert failed >= {"intake.receipts", "model.takings", "delivery.sheet"}
    assert [word for word in ("mislaid", "hunter2", "R5-1", "'paid'") if word in json.dumps(events)] == []


def test_each_step_starts_and_ends_under_one_parent(published_shop):
    events = own_events(Shop(published_shop))
    runs = {}
    for event in events:
        if "parent" in event["run"]["facets"]:
            assert event["run"]["facets"]["parent"]["run"]["runId"] == events[0]["run"]["runId"]
            runs.setdefault((event["job"]["name"], event["run"]["runId"]), []).append(event["eventType"])
    assert set(map(tuple, runs.values())) == {("START", "COMPLETE")}
    assert [job for job, _ in runs if not job.startswith("delivery.")] == [
        "intake.branches",
        *["intake.receipts"] * 3,
        *("model.paid_receipts", "model.takings", "model.two_day_takings"),
        *("publication.takings", "publication.two_day_takings"),
    ]
    assert last(events, "intake.receipts")["inputs"][0]["name"].endswith(f"/landing/receipts/{day(3)}.csv")
    assert last(events, "model.paid_receipts")["job"]["facets"]["sql"]["query"].endswith("where state = '?'")
    columns = last(events, "model.takings")["outputs"][0]["facets"]["columnLineage"]
    (total,) = columns["fields"]["total"]["inputFields"]
    assert (total["name"], total["field"]) == ("paid_receipts", "amount")
    assert total["transformations"] == [{"type": "DIRECT", "subtype": "AGGREGATION"}]
    assert {field["field"] for field in columns["dataset"]} == {"branch", "day", "town"}
    published = last(events, "publication.takings")
    assert published["outputs"][0]["facets"]["version"]["datasetVersion"] == "release-1"
    partitions = published["outputs"][0]["outputFacets"]["subset"]["outputCondition"]["partitions"]
    assert [each["dimensions"]["partition"] for each in partitions] == [day(1), day(2), day(3)]
    assertions = published["inputs"][0]["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert {each["name"]: each["success"] for each in assertions}["not-negative"] is True


def test_a_good_run_and_then_one_whose_dbt_profile_is_broken(shop):
    shop.append("tidegate.yaml", "lineage: {transports: {log: {type: file, log_file_path: logs/lineage.jsonl}}}\n")
    shop.land(4, 40)
    assert shop.cli("run").status == 0
    shop.write("dbt_project/profiles.yml", "shop: {target: gone, outputs: {}}\n")
    assert [shop.cli(*words).status for words in (["validate"], ["backfill", "takings", "--plan"], ["run"])] == [2] * 3
    sent = [json.loads(line) for line in shop.read("logs/lineage.jsonl").splitlines()]
    runs = [event for event in sent if event["job"]["name"] == "run"]
    assert [event["eventType"] for event in runs] == ["START", "COMPLETE", "START", "FAIL"]
    assert datetime.fromisoformat(runs[-1]["eventTime"]).utcoffset() is not None
    assert "dbt_project/profiles.yml:1" in runs[-1]["run"]["facets"]["errorMessage"]["message"]
    # The parent is the Dagster run.
    assert list((shop.root / ".tidegate/dagster").rglob(f"{runs[0]['run']['runId']}*"))


def test_a_command_outside_dagster_ends_its_run(shop):
    shop.land(3, 33)
    shop.run()
    before = len(own_events(shop))
    assert shop.cli("rollback", "takings", "--reason", "wrong", "--yes").status == 0
    told = states(own_events(shop)[before:])
    assert (told[0], told[-1]) == (("run", "START"), ("run", "COMPLETE"))
    assert ("publication.takings", "COMPLETE") in told


@pytest.mark.parametrize(("status", "said"), [(None, "cannot be reached"), (503, "answered 503")])
def test_a_receiver_that_is_down_loses_nothing_and_holds_up_no_other(shop, status, said, monkeypatch):
    monkeypatch.setenv("KEY", "hunter2")
    down, up, before = Receiver(status), Receiver(201), len(own_events(shop))
    with serving(down) as one, serving(up) as other:
        marquez = {"type": "http", "url": one, "auth": {"type": "api_key", "apiKey": "${KEY}"}}
        transports = {"marquez": marquez, "other": {"type": "http", "url": other}}
        shop.append("tidegate.yaml", f"lineage: {json.dumps({'transports': transports})}\n")
        deliver(shop)
        context = shop.context()
        (note,) = send_queued(context)
        assert said in note and "3 events" in note
        assert (down.tokens, up.stored) == (["Bearer hunter2"], own_events(shop)[before:])
        with context.ledger.read() as tx:
            waiting = outbox.pending(tx, outbox.OutboxTopic.LINEAGE)
        assert [message.is_due(clock.now()) for message in waiting] == [False] * 3
        assert "hunter2" not in repr((note, waiting, context.home.settings))
        down.status = 200
        assert send_queued(context) == send_queued(context) == []
        assert down.stored == up.stored == own_events(shop)[before:]


def test_a_transport_that_cannot_work_is_named(shop):
    shop.append("tidegate.yaml", "lineage: {transports: {marquez: {type: http}}}\n")
    assert "Give this transport its `url`" in shop.cli("status").err
    shop.edit("tidegate.yaml", "type: http", "type: pigeon")
    deliver(shop)
    assert "marquez cannot be set up" in send_queued(shop.context())[0]


def test_a_url_loses_its_secrets(shop):
    url = "postgresql+psycopg://me:p@ss@127.0.0.1:5432/shop?password=x#sales.takings"
    assert names.located(shop.context(), url) == ("postgres://127.0.0.1:5432", "shop.sales.takings")


@pytest.mark.parametrize(
    ("location", "released", "usual"),
    [
        ("postgresql://DB/shop#sales.t", ("postgres://DB", "shop.sales.t"), ("postgres://db:5432", "shop.sales.t")),
        ("postgresql://[::1]/shop#s.t", ("postgres://[::1]", "shop.s.t"), ("postgres://[::1]:5432", "shop.s.t")),
        ("/bi/mart.duckdb#main.t", ("file", "/bi/mart.duckdb#main.t"), ("duckdb:///bi/mart.duckdb", "mart.main.t")),
    ],
)
def test_a_table_is_named_by_the_convention_and_keeps_its_earlier_name(shop, location, released, usual):
    deliver(shop, location=location)
    (written,) = own_events(shop)[-1]["outputs"]
    (other,) = written["facets"]["symlinks"]["identifiers"]
    assert [(each["namespace"], each["name"]) for each in (written, other)] == [usual, released]


def test_containing_and_looking_load_neither_slow_library(shop):
    code = (
        "import sys; from tidegate.frontends.cli.main import execute\n"
        "ran = [execute(w.split()) for w in ('status', 'hold takings --reason why')]\n"
        "print(ran, {'sqlglot', 'openlineage'} & set(sys.modules))"
    )
    assert shop.start(code=code).communicate()[0].splitlines()[-1] == "[0, 0] set()"
