"""The comparison in reladiff, on tables that are loaded already."""

import json
import sys

import duckdb
from reladiff import connect_to_table, diff_tables

TABLES = ("orders", "orders_copy")

if sys.argv[1:] == ["prepare"]:
    with duckdb.connect("loaded.duckdb") as db:
        for table in TABLES:
            db.execute(f"create table if not exists {table} as from '{table}.parquet'")
else:
    with duckdb.connect("loaded.duckdb") as db:
        values = tuple(row[0] for row in db.execute("describe orders").fetchall() if row[0] != "order_id")
    sides = (connect_to_table({"driver": "duckdb", "filepath": "loaded.duckdb"}, name, "order_id") for name in TABLES)
    keys: dict[str, set[str]] = {"-": set(), "+": set()}
    for sign, row in diff_tables(*sides, extra_columns=values):
        keys[sign].add(row[0])
    left, right = keys.values()
    print(json.dumps({"missing": len(left - right), "extra": len(right - left), "changed": len(left & right)}))
