"""Every pair of grains in zones other than UTC. Hours are in UTC, so such a project's assets are in two zones."""

import json
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from tests.harness import Shop
from tidegate import clock
from tidegate.frontends.dagster.catalog import partitions
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.project.partitions import Grain

GRAINS = [grain.value for grain in Grain]


def contract(shop, name, grain, **more):
    columns = [
        {"name": "happened", "logicalType": "timestamp", "physicalType": "timestamptz", "partitioned": bool(grain)},
        {"name": "amount", "logicalType": "integer"},
    ]
    own = [{"property": "grain", "value": grain}] if grain else []
    own += [{"property": "inputWindow", "value": {"before": 0}}] if grain and not more else []
    table = {"name": name, "customProperties": own, "properties": columns}
    head = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": name, "version": "1.0.0"}
    shop.write(f"contracts/{name}.odcs.yaml", json.dumps({**head, "schema": [table], **more}))


def project(folder, zone, start, feeds, products):
    """Write a feed of each grain in `feeds`, and for each a product of each grain in `products` with the same rows."""
    shop = Shop(folder)
    shop.write("tidegate.yaml", f"start: {start}\ntimezone: {zone}\n")
    shop.write("dbt_project/dbt_project.yml", "name: zones\nprofile: zones\n")
    sources = [{"name": "landed", "tables": [{"name": f"by_{feed}"} for feed in feeds]}]
    shop.write("dbt_project/models/sources.yml", json.dumps({"sources": sources}))
    for feed in feeds:
        server = {"server": "landing", "type": "local", "format": "csv", "path": f"landing/{feed}/{{partition}}.csv"}
        contract(shop, f"by_{feed}", feed, servers=[server])
        for grain in products:
            name = f"{grain or 'all'}_of_{feed}"
            contract(shop, name, grain)
            shop.write(f"dbt_project/models/{name}.sql", f"select * from {{{{ source('landed', 'by_{feed}') }}}}")
    return shop


def key(grain, moment, zone):
    return Grain(grain).key(moment.astimezone(UTC if grain == "hour" else ZoneInfo(zone)))


def land(shop, feed, moments, zone):
    files = {}
    for moment in moments:
        files.setdefault(key(feed, moment, zone), []).append(f"{moment.isoformat()},1\n")
    for name, rows in files.items():
        shop.write(f"landing/{feed}/{name}.csv", "happened,amount\n" + "".join(rows))


def half_hours(zone, first, last):
    start, end = (datetime(*day.timetuple()[:3], tzinfo=ZoneInfo(zone)).astimezone(UTC) for day in (first, last))
    return [start + n * timedelta(minutes=30) for n in range((end - start) // timedelta(minutes=30))]


def test_dagster_accepts_every_pair_of_grains_outside_utc(tmp_path):
    shop = project(tmp_path, "America/New_York", "2026-03-08", GRAINS, [*GRAINS, None])
    definitions = build_definitions(shop.root)
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()
    feed, product = (next(k for k in graph.get_all_asset_keys() if k.path[-1] == n) for n in ("by_hour", "day_of_hour"))
    assert isinstance(graph.get_partition_mapping(product, feed), dg.AllPartitionMapping)


@pytest.mark.long
@pytest.mark.parametrize(
    ("zone", "change", "feeds", "products"),
    [
        ("America/New_York", date(2026, 3, 8), ["hour"], ["day"]),
        ("America/New_York", date(2025, 11, 2), ["hour"], ["month", None]),
        ("America/St_Johns", date(2025, 11, 2), GRAINS, GRAINS),
        ("Australia/Adelaide", date(2025, 10, 5), GRAINS, GRAINS),
        # Its clocks change by half an hour.
        ("Australia/Lord_Howe", date(2026, 4, 5), ["hour", "day"], ["hour", "day"]),
        # Its clocks skip midnight.
        ("America/Santiago", date(2025, 9, 7), ["hour", "day"], ["hour", "day"]),
    ],
)
def test_runs_give_each_partition_its_rows_across_a_change_of_clocks(tmp_path, zone, change, feeds, products):
    shop = project(tmp_path, zone, change, feeds, products)
    moments = half_hours(zone, change, change + timedelta(days=1))
    after = moments[-1] + timedelta(minutes=30)
    # The rest of the quarter is excused, so that it needs no thousands of files.
    last = Grain.QUARTER.start(Grain.QUARTER.shift(key("quarter", after, zone), 1)).date().isoformat()
    for feed in feeds:
        for name in (f"by_{feed}", *([f"hour_of_{feed}"] if "hour" in products else [])):
            grain = Grain("hour" if name.startswith("hour") else feed)
            first = grain.shift(key(grain, moments[-1], zone), 1)
            if grain is not Grain.QUARTER:
                assert shop.cli("skip", name, "--from", first, "--to", last, "--reason", "closed").status == 0
    for rows in (moments[:-1], moments):
        for feed in feeds:
            land(shop, feed, rows, zone)
        ran = shop.cli("run", "--from", change, "--to", change)
        assert ran.status == 0 or (ran.status, rows) == (1, moments[:-1]), ran.out + ran.err
    for feed in feeds:
        for grain in products:
            name = f"{grain or 'all'}_of_{feed}"
            found = shop.rows(f"select epoch(happened)::bigint from {name} order by 1")
            assert found == [(moment.timestamp(),) for moment in moments], name
            keys = {key(grain, moment, zone) if grain else "" for moment in moments}
            labelled = shop.rows(f"select coalesce(partition, ''), label from tidegate_labels where product = '{name}'")
            assert dict(labelled) == dict.fromkeys(keys, "good"), name


@pytest.mark.parametrize("grain", list(Grain))
@pytest.mark.parametrize(("zone", "offset"), [("UTC", 1), ("Pacific/Kiritimati", 3), ("Pacific/Pago_Pago", 1)])
def test_the_known_range_is_that_of_dagsters_own_keys(grain, zone, offset, monkeypatch):
    now = datetime(2026, 6, 30, 10, 30, tzinfo=UTC)
    monkeypatch.setattr(clock, "machine_seconds", now.timestamp)
    start = partitions.dagster_key(grain, grain.key(datetime(2026, 4, 1)))
    definition = partitions._definition(grain, start, zone, offset - 1)
    keys = definition.get_partition_keys(now)
    known = partitions.known_range(grain, definition)
    assert [partitions.dagster_key(grain, key) for key in known] == [keys[0], keys[-1]]
