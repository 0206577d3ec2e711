import gzip
import json
import random
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

import pytest
from sqlalchemy import select

from tests.conftest import copy_of
from tests.harness import shared
from tests.quality.lineage.support import bring_in, job_run, own_events
from tidegate.errors import TidegateError
from tidegate.quality.lineage.endpoint import Endpoint
from tidegate.quality.lineage.receiving import PATH
from tidegate.storage.ledger.schema import lineage

START, COMPLETE = job_run("load", "2026-05-05T06:00:00Z", ["raw"], ["mart"])
LINES = f"{json.dumps(START)}\n{json.dumps(COMPLETE)}\n"


def test_order_and_repeats_change_nothing_and_export_gives_everything_back(shop, published_shop, tmp_path_factory):
    events = [json.loads(path.read_bytes()) for path in sorted(shared("data/openlineage").glob("[as][ip][ra]*/*.json"))]
    bring_in(shop, events)
    other, shuffled = copy_of(published_shop, tmp_path_factory.mktemp("other")), events * 2
    random.Random(1).shuffle(shuffled)
    for start in range(0, len(shuffled), 14):
        bring_in(other, shuffled[start : start + 14])
    for name in ("test.csv", "default.cll_source1"):
        assert other.json("impact", name) == shop.json("impact", name)
    assert shop.json("lineage", "export") == own_events(shop) + events
    file = shop.root / "all.jsonl"
    count = shop.json("lineage", "export", file)["events"]
    assert shop.json("lineage", "import", file) == {"new": 0, "known": count}
    assert "is there already" in shop.cli("lineage", "export", file).err
    with shop.context().ledger.read() as tx:
        assert "sourceCode" not in str(tx.execute(select(lineage.events)).all())


@pytest.mark.parametrize(
    "content",
    [
        LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        LINES.encode("utf-16"),
        gzip.compress(LINES.encode()),
        json.dumps([COMPLETE, START], indent=2).encode(),
    ],
    ids=["windows", "utf-16", "gzip", "array"],
)
def test_the_forms_of_a_file(shop, content):
    assert shop.json("lineage", "import", shop.write("events", content)) == {"new": 2, "known": 0}
    assert shop.json("lineage", "import", shop.write("events", LINES)) == {"new": 0, "known": 2}


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ('{"eventTime": ', ":3 is not JSON"),
        ("7", ":3: the event is not a JSON object"),
        (json.dumps(START | {"eventTime": "2026-05-05T06:00:00"}), "--timezone"),
        (json.dumps(START | {"eventType": "DONE"}), "none of START"),
        (json.dumps(START | {"run": {}}), "no run.runId"),
        (json.dumps(START | {"inputs": [{"namespace": "a", "name": "\0"}]}), "a name in `inputs`"),
    ],
)
def test_one_bad_event_is_named_and_nothing_is_imported(shop, last, said):
    ran = shop.cli("lineage", "import", shop.write("events.jsonl", LINES + last))
    assert (ran.status, said in ran.err) == (2, True), ran.err
    assert shop.json("lineage", "export") == own_events(shop)


def test_times_without_an_offset_take_the_named_zone(shop):
    file = shop.write("events.jsonl", LINES.replace("06:00:00Z", "06:00:00"))
    assert shop.cli("lineage", "import", file, "--timezone", "Europe/Berlin").status == 0
    assert shop.json("impact", "raw")["readers"][0]["spans"][0]["since"] == "2026-05-05T04:00:00+00:00"


@contextmanager
def serving(endpoint):
    thread = threading.Thread(target=endpoint.serve)
    thread.start()
    try:
        yield endpoint.url
    finally:
        endpoint.stop()
        thread.join()


def test_the_endpoint_takes_the_real_client_and_refuses_the_rest(shop, monkeypatch):
    from openlineage.client.transport import get_default_factory

    with pytest.raises(TidegateError, match=r"Set lineage\.endpoint\.token"):
        Endpoint(shop.context(), "0.0.0.0", 0)
    monkeypatch.setenv("TOKEN", "hunter2")
    shop.append("tidegate.yaml", "lineage: {endpoint: {token: '${TOKEN}', max_bytes: 2000}}\n")
    endpoint = Endpoint(shop.context(), "127.0.0.1", 0)

    def post(body, path=PATH, **headers):
        connection = HTTPConnection("127.0.0.1", endpoint.server_port)
        connection.request("POST", path, body, {"Authorization": "Bearer hunter2"} | headers)
        status = connection.getresponse().status
        connection.close()
        return status

    with serving(endpoint) as url:
        assert [post(LINES, Authorization="Bearer no"), post(LINES, Origin="null"), post(LINES, "/")] == [401, 403, 404]
        assert [post(LINES * 9000), post(gzip.compress(LINES.encode() * 50)), post("{"), post("")] == [
            413,
            413,
            400,
            400,
        ]
        # An iterator is sent in chunks, with no length.
        assert [post(iter([LINES.encode()] * 50)), post(gzip.compress(gzip.compress(LINES.encode())))] == [413, 400]
        assert post(LINES, **{"Content-Encoding": "br"}) == 415
        assert shop.json("lineage", "export") == own_events(shop)
        packed = gzip.compress(json.dumps([COMPLETE]).encode())
        assert post(iter([packed[:9], packed[9:]]), f"{PATH}/batch", **{"Content-Encoding": "gzip"}) == 201
        assert shop.json("lineage", "export") == [*own_events(shop), COMPLETE]
        auth = {"type": "api_key", "apiKey": "hunter2"}
        client = get_default_factory().create({"type": "http", "url": url, "auth": auth, "compression": "gzip"})
        assert [client.emit(event).status_code for event in (COMPLETE, START, START)] == [201] * 3
        client.close()
    assert shop.json("lineage", "export") == [*own_events(shop), COMPLETE, START]


def test_a_ledger_on_postgresql(empty_shop, postgres_url):
    empty_shop.append("tidegate.yaml", f"ledger: {postgres_url.replace('postgresql:', 'postgresql+psycopg:')}\n")
    empty_shop.land(1, 10)
    empty_shop.run()
    for event in reversed(job_run("load", "2999-01-01T00:00:00Z", [("tidegate", "takings")], ["mart"], replaces=True)):
        bring_in(empty_shop, [event])
    found = empty_shop.json("impact", "receipts", "--column", "amount", "--confirm", "mart (lake)", "--reason", "seen")
    assert [reader["name"] for reader in found["readers"] if reader["answer"]] == ["mart (lake)"]
