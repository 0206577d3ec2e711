import csv
import uuid

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

import tidegate
from tests.harness import day
from tests.pipeline.delivery.consumers import declare, deliver, findings
from tests.quality.classification.support import BUYERS, KEY, VISITS, classify, hashed, land, leaks, set_access

ELY = {"tables": {"visits": {"rows": "branch = '01' -- Ely", "masks": {"guest": "hash"}}}}
RYE = {"clearance": "pii", "tables": {"visits": {"rows": "branch = '02'", "masks": {"age": "hash"}}}}


@pytest.fixture
def guarded(visits, monkeypatch):
    monkeypatch.setenv("HASH_KEY", KEY)
    set_access(visits, hash_key="${HASH_KEY}", roles={"ely": ELY, "rye": RYE, "anyone": {}})
    return visits


def test_a_role_gets_its_tables_and_rows_masked(guarded):
    asked = "select receipt, guest, age from visits order by 1"
    assert guarded.rows(asked, "--role", "ely") == [("R1-1", hashed(BUYERS[0]), None)]
    assert guarded.rows(asked, "--role", "rye") == [
        ("R1-2", BUYERS[1], hashed(7341)),
        ("R1-3", BUYERS[2], hashed(7341)),
    ]
    assert guarded.rows("select distinct guest from query_table('vis' || 'its')", "--role", "anyone") == [("***",)]
    assert guarded.rows("select count(*) from visits where guest like 'Zed%'", "--role", "ely") == [(0,)]
    assert guarded.rows("select distinct product from tidegate_labels", "--role", "ely") == [("visits",)]
    assert "takings does not exist" in guarded.cli("query", "from takings", "--role", "ely").err
    assert "Did you mean ely?" in guarded.cli("query", "from visits", "--role", "eli").err
    read = tidegate.read("visits", role="ely", project=guarded.root)
    assert read.select(["guest", "age"]).to_pylist() == [{"guest": hashed(BUYERS[0]), "age": None}]
    assert guarded.rows(asked)[0] == ("R1-1", BUYERS[0], 7341)


def test_sql_under_a_role_reaches_no_stored_file_and_no_key(guarded):
    store = guarded.root / ".tidegate/store"
    for file in (*store.glob("versions/*/*"), *store.glob("batches/*/*"), guarded.root / "published.duckdb"):
        ran = guarded.cli("query", f"from read_blob($${file}$$), visits", "--role", "ely")
        assert (ran.status, "Permission Error" in ran.err) == (2, True)
    views = str(guarded.rows("select sql from duckdb_views() where view_name = 'visits'", "--role", "ely"))
    assert "read_parquet" in views
    assert not any(word in views for word in ("store", "sha256", "branch = "))


def test_an_earlier_release_is_masked_by_todays_classes_and_a_default_role_applies(guarded):
    classify(guarded, VISITS, "remark", "confidential")
    set_access(guarded, roles={"anyone": {}}, default_role="anyone")
    guarded.context()
    assert guarded.rows("select distinct guest, remark from visits", "--release", "1") == [("***", "***")]


@pytest.mark.parametrize(
    ("grant", "said"),
    [
        ({"masks": {"gest": "redact"}}, "Did you mean guest?"),
        ({"rows": "true) or (true"}, "is not one SQL expression"),
        ({"rows": "town in (from takings)"}, "It can read only visits"),
        ({"rows": "guest::int > 0"}, "cannot be applied"),
        ({"masks": {"guest": "hash"}}, "UNSET_KEY, for access.hash_key, is not set"),
    ],
)
def test_a_faulty_role_gives_no_rows_and_stops_no_hold(visits, grant, said):
    set_access(visits, hash_key="${UNSET_KEY}", roles={"odd": {"tables": {"visits": grant}}})
    ran = visits.cli("query", "from visits", "--role", "odd")
    assert (ran.status, said in ran.err, leaks(ran.err)) == (2, True, [])
    assert visits.cli("hold", "visits", "--reason", "still works").status == 0


def test_validate_finds_faulty_roles(visits):
    declare(visits, "visits", sheet={"copy": "out/sheet.csv", "role": "nobody"})
    set_access(visits, roles={"odd": {"tables": {"visit": {}, "visits": {"rows": "brunch = 1"}}}})
    said = visits.cli("validate").err
    assert all(part in said for part in ("Did you mean visits?", '"brunch" not found', "nobody is no role"))


def test_a_copy_under_a_role_is_masked_verified_and_follows_the_role(guarded):
    declare(guarded, "visits", sheet={"copy": "out/sheet.csv", "role": "rye", "clearance": "pii"})

    def held():
        assert findings(guarded, "--copy", "sheet")[0] == 0
        return [(row["guest"], row["age"]) for row in csv.DictReader(guarded.read("out/sheet.csv").splitlines())]

    deliver(guarded)
    assert held() == [(BUYERS[1], hashed(7341)), (BUYERS[2], hashed(7341))]
    assert deliver(guarded) == {}
    set_access(guarded, roles={"rye": {"tables": {"visits": {"masks": {"receipt": "redact"}}}}})
    assert findings(guarded, "--copy", "sheet")[0] == 1
    deliver(guarded)
    assert held() == [("***", "")] * 3


def test_a_postgres_user_sees_only_its_own_rows_masked(guarded, postgres_url):
    ely, rye, user = (f"{name} {uuid.uuid4().hex[:8]}%" for name in ("Ely", "Rye", "user"))
    roles = {"ely": ELY | {"database_role": ely}, "rye": RYE | {"database_role": rye}}
    set_access(guarded, hash_key="${HASH_KEY}", roles=roles)
    declare(guarded, "visits", mart={"copy": f"{postgres_url}#shop.visits", "roles": ["ely", "rye"]})
    with psycopg.connect(postgres_url, autocommit=True) as owner:
        owner.execute("alter default privileges grant all on tables to public")
        assert deliver(guarded)["mart"].error is None
        owner.execute(f'create role "{user}" login in role "{ely}"')

        def as_user(statement):
            with psycopg.connect(postgres_url, user=user) as reader:
                return reader.execute(statement).fetchall()

        assert as_user("select receipt, guest, age from shop.visits_ely") == [("R1-1", hashed(BUYERS[0]), None)]
        assert as_user("select receipt, branch from shop.visits") == [("R1-1", "01")]
        assert as_user("select label from shop.tidegate_labels") == [("good",)]
        for statement in (
            "select guest from shop.visits",
            "select receipt from shop.visits where age > 1",
            "select * from shop.visits_rye",
            "delete from shop.visits_ely returning 1",
        ):
            with pytest.raises(InsufficientPrivilege):
                as_user(statement)
        assert findings(guarded, "--copy", "mart")[0] == 0

        # A delivery of new rows alone does not wait for a reader.
        with psycopg.connect(postgres_url, user=user) as slow:
            slow.execute("select * from shop.visits_ely")
            land(guarded, 2)
            assert not any(each.error for each in guarded.run().deliveries)
        assert as_user("select day::text from shop.visits_ely order by 1") == [(day(1),), (day(2),)]

        owner.execute(f'alter table shop.visits disable row level security; grant select on shop.visits to "{ely}"')
        deliver(guarded, "mart")
        assert as_user("select count(receipt) from shop.visits") == [(2,)]
        with pytest.raises(InsufficientPrivilege):
            as_user("select guest from shop.visits")

        guarded.edit("dbt_project/models/schema.yml", '["ely", "rye"]', '["rye"]')
        assert deliver(guarded)["mart"].error is None
        assert owner.execute("select viewname from pg_views where schemaname = 'shop'").fetchall() == [("visits_rye",)]
        with pytest.raises(InsufficientPrivilege):
            as_user("select receipt from shop.visits")
