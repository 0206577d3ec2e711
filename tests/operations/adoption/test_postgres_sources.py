"""Sources in a PostgreSQL database that the dbt profile attaches, on a real server that asks for a password."""

import json
import uuid
from pathlib import Path

import psycopg
import pytest

from tests.harness import at
from tests.operations.adoption.sourced import Sourced
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.readers.databases.extract import extracted_rows
from tidegate.engines.readers.source_access import source_database
from tidegate.errors import TidegateError
from tidegate.operations.adoption.updates.feed_columns import observe_feed
from tidegate.project.settings.settings_file import ProjectPaths, Settings

PASSWORD = "tide@p/w 7'x"
TABLES = """
    create type size as enum ('small', 'it''s big');
    create domain fee as numeric(4,1);
    create table things (id uuid, price numeric(8,2), ratio numeric, tags int[], words text[], doc jsonb,
        code char(4), took interval, seen timestamptz, raw bytea, share real, opens timetz,
        size size, sizes size[], fee fee);
    insert into things values ('00000000-0000-0000-0000-000000000001', 1.5, 1/3.0, '{1,null}', '{"a,b"}', '{"a":1}',
        'ab', '1 mon 2 days 00:00:03.000004', '2026-05-01 10:00+02', '\\x00ff', 0.1, '09:00+02',
        'it''s big', '{small}', 2);
    insert into things default values;
    create materialized view "Kinds" as select * from things;
    create table sales (id int, sold_on date);
    insert into sales values (1, '2026-05-01'), (2, '2026-05-02');
"""


@pytest.fixture
def login(postgres, postgres_url):
    """The keys of a DuckDB secret, for a role that may only read."""
    user, rules = f"reader_{uuid.uuid4().hex}", Path(postgres.folder, "data/pg_hba.conf")
    rules.write_text(f"host all {user} 127.0.0.1/32 scram-sha-256\n{rules.read_text()}")
    postgres.run("pg_ctl", "reload")
    with psycopg.connect(postgres_url) as db:
        db.execute(f"{TABLES}; create role {user} login password $${PASSWORD}$$ in role pg_read_all_data")
    return {"host": "127.0.0.1", "port": postgres.port, "database": postgres_url.rpartition("/")[2], "user": user}


@pytest.mark.long
def test_init_drafts_from_postgres_and_keeps_no_password(tmp_path, monkeypatch, login, postgres_url):
    monkeypatch.setenv("SHOP_LOGIN", PASSWORD)
    own = Sourced.of(
        tmp_path,
        {"database": "shop", "schema": "public", "tables": [{"name": "kinds"}, {"name": "sales"}]},
        extensions=["postgres"],
        secrets=[{"type": "postgres", "name": "till", "password": "{{ env_var('SHOP_LOGIN') }}", **login}],
        attach=[{"path": "", "type": "postgres", "alias": "shop", "secret": "till"}],
    )
    with at("03 06:00"):
        told = own.succeeds("init", "--partition", "sales.sold_on")
        assert "warning:" not in told and "Left out" not in told
        assert not own.run().data_said_no
    types, rows = own.tables("published.duckdb", "set TimeZone = 'UTC'")["main.all_kinds"]
    assert list(zip(dict(types).values(), rows[0], strict=True)) == [
        ("UUID", "00000000-0000-0000-0000-000000000001"),
        ("DECIMAL(8,2)", "1.50"),
        ("DOUBLE", "0.3333333333333333"),
        ("INTEGER[]", "[1, NULL]"),
        ("VARCHAR[]", "['a,b']"),
        ("VARCHAR", '{"a": 1}'),
        ("VARCHAR", "ab"),
        ("INTERVAL", "1 month 2 days 00:00:03.000004"),
        ("TIMESTAMP WITH TIME ZONE", "2026-05-01 08:00:00+00"),
        ("BLOB", "\\x00\\xFF"),
        ("FLOAT", "0.1"),
        ("TIME WITH TIME ZONE", "09:00:00+02"),
        ("ENUM('small', 'it''s big')", "it's big"),
        ("ENUM('small', 'it''s big')[]", "[small]"),
        ("DECIMAL(4,1)", "2.0"),
    ]
    assert set(rows[1]) == {None}
    assert own.rows("select id from all_sales order by 1") == [(1,), (2,)]
    events = map(json.loads, own.succeeds("lineage", "export").splitlines())
    read = {(each["namespace"], each["name"]) for event in events for each in event.get("inputs", ())}
    assert {name for namespace, name in read if namespace == "dbt://shop"} == {"kinds", "sales"}

    with psycopg.connect(postgres_url) as db:
        db.execute("insert into sales values (3, '2026-05-03')")
    with at("04 06:00"):
        assert [(batch.feed, batch.partition) for batch in own.take_in().taken.values()] == [("sales", "2026-05-03")]
        monkeypatch.setenv("SHOP_LOGIN", "a-wrong-one")
        errors = " ".join(own.take_in().errors)
    assert "password authentication failed" in errors and "a-wrong-one" not in errors
    assert own.holding(PASSWORD) == own.holding("a-wrong-one") == []

    monkeypatch.setenv("SHOP_LOGIN", PASSWORD)
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute("alter type size add value 'huge'")
        db.execute("""update things set size = 'huge'; drop materialized view "Kinds";
            create view "Kinds" as select *, array[1] as codes from things""")
    with at("04 06:00"), open_workspace() as space:
        own.take_in()
        assert "cannot be read exactly as ENUM('small'," in own.json("quarantine", "list")[0]["cause"]
        context = own.context()
        seen = observe_feed(space, context.home, context.project.tables["kinds"], ())
    assert [column.native for column in seen.widened] == [f"ENUM('small', 'it''s big', 'huge'){s}" for s in ("", "[]")]
    assert seen.new["codes"].column.native == "INTEGER[]"


def ask(root, **output):
    Sourced.of(root, {"tables": []}, **output)
    place = source_database(
        ProjectPaths(root, Settings(start="2026-05-01", dbt_project=".")), "dbt://shop", (), dbt_secrets=False
    )
    with open_workspace() as space:
        return extracted_rows(space, place, "select count(*) from sales")


def test_each_way_to_attach_postgres_is_followed(tmp_path, login):
    pairs = "host={host} port={port} dbname={database} user={user} password='tide@p/w 7\\'x'".format(**login)
    url = "postgresql://{user}:tide%40p%2Fw%207'x@{host}:{port}/{database}".format(**login)
    assert ask(tmp_path, attach=[{"path": pairs, "alias": "Shop", "options": {"type": "postgres"}}]) == [(2,)]
    assert ask(tmp_path, attach=[{"path": f"postgres:{pairs}", "alias": "shop"}]) == [(2,)]
    assert ask(tmp_path, attach=[{"path": url, "type": "postgres", "alias": "shop"}]) == [(2,)]
    assert ask(tmp_path, plugins=[{"module": "postgres", "config": {"dsn": url, "duckdb_alias": "shop"}}]) == [(2,)]


@pytest.mark.parametrize(
    ("attached", "says"),
    [
        ({"path": "postgresql://me:hush@hush@127.0.0.1:PORT/db?hostaddr=127.0.0.1"}, "bare @ or /"),
        ({"path": "postgresql://127.0.0.1:PORT/hush@127.0.0.1:PORT/db"}, "bare @ or /"),
        ({"path": "postgresql://me:hush%zz@127.0.0.1:PORT/db"}, "cannot be read"),
        ({"path": "host=127.0.0.1 port=PORT password=my hush"}, "cannot be read"),
        ({"path": "host=127.0.0.1 port=PORT user={{ env_var('DBT_ENV_SECRET_USER') }}"}, 'role "***" does not exist'),
        ({"path": "host=127.0.0.1 port=PORT password={{ env_var('NOT_SET') }}"}, "NOT_SET is not set"),
        ({"path": "host=127.0.0.1 port=PORT", "secret": "other"}, "no secret other"),
        ({"path": "host=127.0.0.1 port=PORT", "alias": "other"}, "attaches no PostgreSQL database as shop"),
    ],
)
def test_a_mistake_in_the_profile_is_named_without_its_secrets(tmp_path, monkeypatch, postgres, attached, says):
    monkeypatch.setenv("DBT_ENV_SECRET_USER", "hush")
    attach = json.loads(
        json.dumps({"type": "postgres", "alias": "shop"} | attached).replace("PORT", str(postgres.port))
    )
    with pytest.raises(TidegateError) as raised:
        ask(tmp_path, attach=[attach])
    assert says in str(raised.value) and "hush" not in str(raised.value)
