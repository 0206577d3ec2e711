"""Whatever a parser is given, it gives a result, or an error that is meant for people."""

import gzip
import io
import json
from contextlib import suppress
from pathlib import Path

import duckdb
import hypothesis
import openpyxl
import pytest
from hypothesis import strategies as st

from tests.faults.texts import TEXTS, spoiled_bytes, spoiled_values
from tests.harness import tidegate
from tidegate.errors import TidegateError
from tidegate.project import documents
from tidegate.project.contracts.copies import read_address
from tidegate.project.documents import Problems
from tidegate.project.odcs.links import read_tables
from tidegate.project.settings.settings_file import read_settings
from tidegate.quality.lineage.import_export import checked

REPOSITORY = Path(__file__).parents[2]
RECEIPTS = REPOSITORY / "tests/shop/contracts/receipts.odcs.yaml"
ROWS = [["receipt", "branch", "state", "amount"], ["R1", "01", "paid", "1,200.50"], ["R2", "02", "open", "3"]]
CSV = b'receipt,branch,state,amount\nR1,01,paid,"1,200.50"\nR2,02,open,3\n'


@pytest.fixture
def fuzz(sized, seed, tally):
    def run(what, inputs, parse, share=1.0):
        @hypothesis.seed(seed)
        @hypothesis.settings(
            max_examples=round(sized(60, 1500) * share),
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(inputs)
        def each(given):
            tally(f"fuzzed {what}")
            with suppress(TidegateError):
                parse(given)

        each()

    return run


def spoiled_yaml(*paths):
    def one(path):
        value = documents.parse(path.read_bytes(), path.name).value
        rewritten = spoiled_values(value).map(lambda each: json.dumps(each, ensure_ascii=False).encode())
        return st.one_of(rewritten, rewritten, rewritten, spoiled_bytes(path.read_bytes()))

    assert paths
    return st.one_of(*map(one, paths))


def test_settings(fuzz):
    samples = (
        REPOSITORY / "tidegate.yaml",
        *REPOSITORY.glob("examples/*/tidegate.yaml"),
        Path(__file__).with_name("settings.yaml"),
    )
    fuzz("settings", spoiled_yaml(*samples), read_settings)


def test_contracts(fuzz):
    samples = sorted([*REPOSITORY.glob("contracts/*.yaml"), *REPOSITORY.glob("examples/*/contracts/*.yaml")])
    fuzz("contracts", spoiled_yaml(*samples), lambda content: read_tables({"a.yaml": content}, Problems()), 2)


def test_playbooks(fuzz, shop):
    def read(content):
        shop.write("incident_playbooks/own.yaml", content)
        assert shop.cli("validate").status in (0, 2)

    fuzz("playbooks", spoiled_yaml(*sorted(REPOSITORY.glob("incident_playbooks/*.yaml"))), read, 0.1)


def test_lineage_events(fuzz):
    uses = {"inputFields": [{"namespace": "n", "name": "a", "field": "x"}]}
    facets = {
        "columnLineage": {"fields": {"y": uses}, "dataset": []},
        "symlinks": {"identifiers": [{"namespace": "n", "name": "c"}]},
    }
    event = {
        "eventType": "COMPLETE",
        "eventTime": "2026-05-01T06:00:00Z",
        "run": {"runId": "1"},
        "job": {"namespace": "n", "name": "j", "facets": {"ownership": {"owners": [{"name": "tills"}]}}},
        "inputs": [{"namespace": "n", "name": "a"}],
        "outputs": [{"namespace": "n", "name": "b", "facets": facets}],
    }
    whole = json.dumps([event]).encode()
    inputs = (
        spoiled_values(event).map(json.dumps).map(str.encode)
        | spoiled_bytes(whole)
        | spoiled_bytes(gzip.compress(whole, mtime=0))
    )
    fuzz("lineage events", inputs, lambda content: list(checked(content, "events.json")))


def workbook():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in ROWS:
        book.active.append(row)
    book.save(saved)
    return saved.getvalue()


def parquet(folder):
    rows = "select 'R1' as receipt, '01' as branch, 'paid' as state, 1.5 as amount"
    with duckdb.connect() as db:
        db.execute(f"copy ({rows}) to ?", [str(folder / "sample.parquet")])
    return (folder / "sample.parquet").read_bytes()


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "json", "jsonl", "xlsx", "parquet"])
def test_data_files(fuzz, suffix, tmp_path):
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    inputs = {
        "csv": spoiled_bytes(CSV) | spoiled_bytes(CSV.decode().encode("utf-16")),
        "csv.gz": spoiled_bytes(gzip.compress(CSV, mtime=0)),
        "json": spoiled_values(records).map(json.dumps).map(str.encode) | spoiled_bytes(json.dumps(records).encode()),
        "jsonl": spoiled_bytes("\n".join(map(json.dumps, records)).encode()),
        "xlsx": spoiled_bytes(workbook()),
        "parquet": spoiled_bytes(parquet(tmp_path)),
    }

    def check(content):
        (path := tmp_path / f"2026-05-01.{suffix}").write_bytes(content)
        assert "passed" in tidegate("check", RECEIPTS, path, "--json").json
        assert path.read_bytes() == content

    fuzz("data files", inputs[suffix], check, 0.2)


def test_addresses_of_copies(fuzz):
    prefixes = st.sampled_from(["", "exports/", "s3://", "postgresql://", "iceberg://", "a.duckdb#"])

    def read(target):
        with suppress(ValueError):
            read_address(target)

    fuzz("addresses of copies", st.builds(str.__add__, prefixes, TEXTS), read)
