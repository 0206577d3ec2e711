import duckdb
import pytest

from tests.harness import custom, day, refused
from tests.quality.classification.support import RECEIPTS, VISITS, land, set_access
from tidegate import sql
from tidegate.engines.errors import FileError
from tidegate.engines.local.workspace import open_workspace
from tidegate.quality.classification.patterns import CANDIDATE, scrubbed, traces
from tidegate.quality.classification.scanning import scan

FOUND = {
    "write to ann.lee+x@example.co.uk.": ("email", "write to ***."),
    "https://example.com/u?mail=ann%40example.com&x=1": ("email", "https://example.com/u?mail=***&x=1"),
    '{"to": "zoë@exämple.de"}': ("email", '{"to": "***"}'),
    "call +44 7700 900123 today": ("phone", "call *** today"),
    "/cb?n=%2B447700900123&a=b": ("phone", "/cb?n=***&a=b"),
    "a@b.io": ("email", "***"),
    "a%40b.io": ("email", "***"),
    "(202) 555-0143": ("phone", "***"),
    "at 202.555.0143, ask": ("phone", "at ***, ask"),
    "ring 020 7946 0018": ("phone", "ring ***"),
    "?phone=2025550143": ("phone", "?***"),
    "paid with 4111 1111 1111 1111.": ("card", "paid with ***."),
    "?card=5555555555554444&cvv=": ("card", "?card=***&cvv="),
    "?c=4111%201111%201111%201111": ("card", "?c=***"),
    "amex 3782-822463-10005": ("card", "amex ***"),
}
HARMLESS = (
    "logo@2x.png",
    "@someone said 3@4",
    "2026-05-01 10:00:00+01:00",
    "2026-05-01T10:00:00.123456+0100",
    "4111 1111 1111 1112",
    "1700000000000003",
    "0.4111111111111111",
    "order-4111111111111111-b",
    "550e8400-e29b-41d4-a716-446655440000",
    "+48.8583701234,+2.2944812345",
    "192.168.100.2000",
    "978-3-16-148410-0",
    "1 234 567 890",
)


@pytest.mark.parametrize("text", FOUND)
def test_what_is_found_is_redacted(text):
    assert ([kind for kind, _ in traces(text)], scrubbed(text)) == ([FOUND[text][0]], FOUND[text][1])
    assert duckdb.execute("select regexp_matches(?, ?)", [text, CANDIDATE]).fetchall() == [(True,)]


@pytest.mark.parametrize("text", HARMLESS)
def test_lookalikes_are_left(text):
    assert scrubbed(text) == text


def test_long_ids_are_no_cards_though_a_tenth_have_a_valid_check_digit():
    ids = f"(4000000000000000 + i)::text as {sql.name('an id')}"
    rows = f"(select {ids}, if(i < 2, '4111111111111111', 'none') as note from range(100) numbers(i))"
    with open_workspace() as space:
        assert scan(space, rows) == {"note": {"card": 2}}


@pytest.mark.parametrize("width", [3, 21, 130])
def test_a_wide_table_gives_what_each_column_gives_by_itself(width):
    texts = [*FOUND, *HARMLESS, None]
    cells = {f"it's {n}": texts[n % len(texts)] for n in range(width)}
    listed = ", ".join(
        f"{sql.text(text) if text else 'null::text'} as {sql.name(name)}" for name, text in cells.items()
    )
    with open_workspace() as space:
        found = scan(space, f"(select {listed} from range(3))")
    assert found == {name: {FOUND[text][0]: 3} for name, text in cells.items() if text in FOUND}


def test_an_exposure_opens_one_incident_and_one_alert_that_quote_nothing(visits, capsys):
    land(visits, 2, note="reach me at caller@example.com")
    notes = visits.run().notes
    [incident] = visits.json("incident", "list")
    assert (incident["class"], incident["severity"]) == ("exposure", "SEV1")
    [alert] = visits.json("alert", "list")
    assert alert["kind"] == "exposure"
    shown = [visits.cli(*words) for words in (("incident", "show", 1), ("access", "scan"), ("alert", "list"))]
    assert f"visits {day(2)}: remark holds an email address in 3 rows." in shown[1].out
    assert shown[1].status == 1
    assert "caller@" not in " ".join([*notes, *(ran.out for ran in shown), capsys.readouterr().err])
    # The other products are built from the same batch, and without the column.
    assert "ledger_sheet" not in shown[0].out

    assert not any("Incident" in note for note in visits.run().notes)
    closing = visits.cli("incident", "close", 1)
    assert f"visits {day(2)} still has the bad rows" in closing.out + closing.err
    assert f"receipts {day(2)} holds personal data" in closing.out + closing.err

    for contract, column in ((RECEIPTS, "note"), (VISITS, "remark")):
        visits.edit(contract, f"{{name: {column},", f"{{name: {column}, {custom(mayHold='email')},")
    visits.run()
    assert visits.cli("access", "scan").status == 0
    assert visits.json("alert", "list") == []


def test_an_exposure_is_not_corrected_by_rows_that_could_not_be_scanned(visits, monkeypatch):
    def fail(*_):
        raise FileError("unreadable")

    land(visits, 2, note="reach me at caller@example.com")
    visits.run()
    land(visits, 2, note="reach me at other@example.com")
    monkeypatch.setattr("tidegate.quality.classification.scanning._tally", fail)
    visits.run()
    closing = visits.cli("incident", "close", 1)
    assert f"receipts {day(2)} has not been scanned" in closing.out + closing.err


def test_a_clearance_stops_it_before_anyone_reads_it(visits, capsys):
    visits.edit("dbt_project/models/visits.sql", "town as guest, years as age", "'' as guest, 0 as age")
    visits.edit(VISITS, "customProperties:", "customProperties:\n      - {property: clearance, value: internal}")
    land(visits, 2, note="card 4111 1111 1111 1111")
    land(visits, 3)
    assert refused(visits.run()) == {("visits", 2): ["clearance"]}
    assert "remark (pii, by the scan: card)" in capsys.readouterr().err


@pytest.mark.long
def test_switched_off_it_runs_only_when_asked(visits):
    set_access(visits, scan=False)
    land(visits, 2, note="+44 7700 900123")
    visits.run()
    assert visits.json("incident", "list") == []
    assert [each["columns"] for each in visits.json("access", "scan")] == [
        {"note": {"phone": 3}},
        {"remark": {"phone": 3}},
    ]
