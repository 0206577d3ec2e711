"""Three unlike dbt projects go through `init` and `run` unedited, and publish what plain dbt builds."""

import pytest

from tests.harness import released
from tests.operations.adoption.own import Own
from tidegate.project.contracts.tables import Window

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def no_profile_of_this_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("DBT_PROFILES_DIR", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def adopted(own, *options):
    """Return what `init` and `validate` said, once `run` has published and the user's files are seen to be intact."""
    before = own.files()
    said = own.succeeds("init", *options), own.succeeds("validate")
    own.succeeds("run")
    after = own.files()
    assert [path for path in before if after[path] != before[path]] == []
    ours = ("contracts", ".tidegate", "tidegate", "published.duckdb", "workspace.yaml")
    assert [p for p in after.keys() - before.keys() if not p.relative_to(own.root).parts[0].startswith(ours)] == []
    assert own.rows("select distinct label from tidegate_labels") == [("good",)]
    return said


def test_a_project_of_seeds(tmp_path):
    bakery = Own.copy("bakery", tmp_path)
    bakery.dbt("deps")
    bakery.dbt("build")
    told, validated = adopted(bakery)
    assert bakery.tables("published.duckdb") == bakery.tables("bakery.duckdb")
    assert len(bakery.tables("published.duckdb")) == 7
    assert "under their dbt tests alone: stg_cafes, stg_orders." in told
    assert "A repeated key only warns in raw_cafes, raw_orders." in told
    assert "cafes reads reference/targets.csv directly" in validated
    orders = bakery.context().project.tables["orders"]
    assert orders.description == 'One row for each order.\nReturned ones are included: see "status".'
    assert {"primary_key", "status.enum", "cafe_id.in.cafes"} <= {rule.id for rule in orders.rules}
    assert not orders.column("amount").required

    bakery.append("seeds/raw_orders.csv", "4,3,2026-02-02,placed,card,100\n")
    bakery.edit("models/staging/stg_cafes.sql", "town from", "town, 1 as added from")
    report = bakery.run()
    assert [o.name for o in report.decision.verdicts["stg_orders", ""].objections] == ["dbt.unique_stg_orders_order_id"]
    assert bakery.rows("select count(*) from orders") == [(4,)]
    assert bakery.rows("select sum(added)::int from stg_cafes") == [(3,)]


def test_a_warehouse_with_odd_types_and_histories(tmp_path, monkeypatch):
    library = Own.copy("library", tmp_path)
    monkeypatch.setenv("HOME", str(library.root / "home"))
    library.sql(library.read("data/make.sql"))

    def desk_moves_on(day):
        library.sql(f"""attach 'data/library.duckdb'; use library."Front Desk";
            delete from loans where lent_on = '2026-03-0{day}';
            update loans set state = 'lost', changed_at = '2026-03-1{day}' where loan_id = 5{day}""")

    def both():
        settings = "attach 'data/council.duckdb' as town_hall (read_only);"
        settings += "set integer_division = true; set default_null_order = nulls_first"
        return library.tables("published.duckdb"), library.tables(
            "data/library.duckdb", settings, ("Front Desk", "main")
        )

    library.dbt("build")
    desk_moves_on(1)
    told, _ = adopted(library)
    assert "loans keeps history." in told
    library.dbt("build")
    published, built = both()
    assert published == built
    assert (len(built), len(built["reports.loans"][1]), len(built["reports_history.loan_states"][1])) == (7, 60, 61)

    # A build that is not released does not advance the history.
    desk_moves_on(2)
    library.sql("attach 'data/council.duckdb'; update council.branches set desks = 5 where id = 3")
    library.succeeds("hold", "branch_sizes", "--reason", "looks odd")
    assert ("branch_sizes", 0) not in released(library.run())
    library.sql("attach 'data/council.duckdb'; update council.branches set desks = 6 where id = 3")
    library.succeeds("resume", "branch_sizes", "--reason", "corrected")
    assert not library.run().data_said_no
    assert library.rows("select desks from branch_sizes where id = 3 order by dbt_valid_from") == [(1,), (6,)]
    assert library.rows("select count(*) from loan_states union all select count(*) from loans") == [(62,), (60,)]
    assert library.run().decision.verdicts == {}
    for product in ("branch_sizes", "loans"):
        assert "came out the same" in library.succeeds("verify", product, "--rebuild")

    library.succeeds("verify", "Catalogue")
    library.succeeds("state", "export", tmp_path / "left.duckdb")
    assert library.tables(tmp_path / "left.duckdb") == library.tables("published.duckdb")


def test_a_project_of_dated_files(tmp_path, monkeypatch):
    weather = Own.copy("weather", tmp_path, dbt_folder="transform")
    monkeypatch.setenv("DBT_PROFILES_DIR", str(weather.root / "config"))
    (weather.root / "drop").mkdir()
    weather.sql(weather.read("transform/make.sql"))
    _, validated = adopted(weather, "--target", "laptop")
    assert "rain_so_far is built as a table" in validated
    assert "writes a file or attaches a database, so it is not run" in validated
    weather.dbt("build", "--target", "laptop")
    built = weather.tables("transform/weather.duckdb", "set TimeZone = 'Pacific/Auckland'")
    assert weather.tables("published.duckdb") == built
    assert len(built) == 5

    monkeypatch.delenv("DBT_PROFILES_DIR")
    project = weather.context().project
    assert {name: product.table.window for name, product in project.products.items()} == {
        "stg_readings": Window(0, 0),
        "daily_rain": Window(0, 0),
        "rain_change": Window(1, 0),
        "rain_so_far": None,
        "station_visits": None,
    }
    assert "Its inputWindow holds" in weather.succeeds("verify", "rain_change", "--rebuild")

    # A day of one row is for the drafted rules to judge.
    weather.edit("tidegate.yaml", "sensitivity: normal", "sensitivity: off")
    header = "reading_id,station_id,day,taken_at,sky,tenths\n"
    weather.write(
        "drop/readings/file=2026-04-13/part0.csv", header + "900,S1,2026-04-13,2026-04-13 01:00:00+00,hail,9\n"
    )
    report = weather.run()
    assert not report.data_said_no
    assert weather.labels("stg_readings")[13] == "provisional"
    warned = {
        r["rule"] for r in weather.json("quarantine", "show", report.taken[0].id)["results"] if r["outcome"] == "failed"
    }
    assert "sky.invalidValues" in warned
    assert project.tables["rain_change"].key == ("day", "station_id")
