"""The HTTP API, and the tasks behind it."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.frontends.console.support import client, console
from tests.harness import day
from tidegate.frontends.console.permissions import SERVED

HOLD = {"product": "takings", "reason": "<b>it's</b> doubled"}


def test_it_gives_what_the_command_prints_and_records_who_asked(shop):
    api = client(shop, "respond", name="airflow")
    assert api.get("/api/status").json() == shop.json("status")
    gate = {"product": "takings", "first": day(1), "last": day(2)}
    assert api.get("/api/gate", params=gate).json() == shop.json("gate", "takings", "--from", day(1), "--to", day(2))

    with ThreadPoolExecutor() as pool:
        taps = list(pool.map(lambda _: api.post("/api/hold", json=HOLD, headers={"Idempotency-Key": "a"}), range(3)))
    assert {(each.status_code, each.text) for each in taps} == {(200, taps[0].text)}
    assert api.get(taps[0].headers["Location"]).json() == taps[0].json()
    assert [(each["actor"], each["reason"]) for each in shop.json("status")["holds"]] == [("airflow", HOLD["reason"])]
    entries = shop.json("audit", "show", "--actor", "airflow")
    assert [each["facts"]["verified"] for each in entries] == ["token", "token"]
    assert "airflow (by token)" in shop.cli("audit", "show").out
    assert shop.cli("audit", "verify").status == 0
    assert api.post("/api/gate", json=gate).status_code == 409

    (shop.root / ".tidegate/tasks" / taps[0].headers["Location"].split("/")[-1] / "result.json").unlink()
    assert "interrupted" in api.get(taps[0].headers["Location"]).json()["error"]
    assert api.get("/api/tasks/..").status_code == api.get(f"/api/tasks/{'0' * 32}").status_code == 404


def test_it_keeps_no_file_of_the_ledger_open(shop):
    api = client(shop, "respond")
    assert api.post("/api/hold", json=HOLD).status_code == api.get("/api/status").status_code == 200
    held = (str(each.resolve()) for each in Path("/proc/self/fd").iterdir())
    assert [name for name in held if name.startswith(f"{shop.root}/.tidegate/ledger")] == []


def test_bad_requests_name_their_remedy_and_change_nothing(shop):
    api = client(shop, "admin")
    for path, body, says in [
        ("hold", {"product": "takings"}, "needs the field reason"),
        ("hold", HOLD | {"product": "takngs"}, "Did you mean takings?"),
        ("hold", HOLD | {"reason": ["a"]}, "not valid for `reason`"),
        ("hold", HOLD | {"reason": "\ud800"}, "not UTF-8"),
        ("hold", [], "no JSON object"),
        ("withdraw", HOLD | {"plan": True}, "has no field plan"),
        ("withdraw?preview=true", HOLD, "in a JSON body"),
        ("status", {"product": "takings", "partition": day(1), "export": "out.csv"}, "has no field export"),
        ("quarantine/show", {"batch": 10**30}, "There is no batch"),
        ("quarantine/show", {"batch": 1, "limit": 10**30}, "not valid for `limit`"),
        ("query", {"sql": "select interval 999999999 days * 2"}, "out of range"),
        ("query", {"sql": "from read_text('tidegate.yaml')"}, "and no file"),
    ]:
        answer = api.post(f"/api/{path}", content=json.dumps(body))
        assert (answer.status_code, says in answer.json()["error"]) == (422, True), answer.text
    assert api.get("/api/hold", params=HOLD).status_code == 405
    assert api.get("/api/impact", params={"dataset": "takings", "confirm": "ledger_sheet"}).status_code == 403
    assert (shop.json("status")["holds"], shop.releases()) == ([], ["publication"])


def test_the_openapi_document_has_every_operation_and_no_dangling_reference(shop):
    document = client(shop).get("/openapi.json").json()
    assert document["paths"].keys() == {"/api/tasks/{task}", *(f"/api/{name.replace(' ', '/')}" for name in SERVED)}
    hold = document["paths"]["/api/hold"]["post"]
    assert hold["requestBody"]["content"]["application/json"]["schema"]["required"] == ["product", "reason"]
    assert hold["security"] == [{"HTTPBearer": []}]
    assert "#/$defs" not in json.dumps(document)


@pytest.mark.parametrize("own_token", [False, True])
def test_it_serves_the_metrics_and_takes_lineage(shop, own_token):
    shop.append("tidegate.yaml", "lineage: {endpoint: {token: producers}}\n" * own_token)
    app = console(shop)
    assert 'table="takings"' in client(shop, "read", app).get("/metrics").text
    event = json.loads(shop.cli("lineage", "export").out.splitlines()[0])
    event["run"]["runId"] = "0196a1b2-0000-7000-8000-000000000001"
    sent = {"content": gzip.compress(json.dumps(event).encode()), "headers": {"Content-Encoding": "gzip"}}
    assert client(shop, "respond", app).post("/api/v1/lineage", **sent).status_code == 201
    sent["headers"]["Authorization"] = "Bearer producers"
    assert client(shop, app=app).post("/api/v1/lineage", **sent).status_code == (201 if own_token else 401)


def test_it_follows_the_project_and_keeps_broken_settings_from_strangers(shop):
    api = client(shop, "read")
    assert api.get("/api/status").json()["products"][0]["owner"] == "finance"
    shop.edit("contracts/takings.odcs.yaml", "name: finance", "name: tills")
    shop.context()
    shop.append("contracts/takings.odcs.yaml", "half: [edited")
    assert api.get("/api/status").json()["products"][0]["owner"] == "tills"
    shop.append("tidegate.yaml", "a_secret: 1\n")
    answer = api.get("/api/status")
    assert (answer.status_code, "a_secret" in answer.text) == (503, False)
