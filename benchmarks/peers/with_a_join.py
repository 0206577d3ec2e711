"""The comparison as an engineer would write it for these two files."""

import json

import duckdb

db = duckdb.connect()
db.execute("set enable_progress_bar = false")
values = [row[0] for row in db.execute("describe from 'orders.parquet'").fetchall() if row[0] != "order_id"]
differs = " or ".join(f"l.{name} is distinct from r.{name}" for name in values)
counts = db.execute(f"""
    select
        count(*) filter (r.order_id is null),
        count(*) filter (l.order_id is null),
        count(*) filter (l.order_id = r.order_id and ({differs}))
    from 'orders.parquet' l full join 'orders_copy.parquet' r on l.order_id = r.order_id
""").fetchall()[0]
print(json.dumps(dict(zip(("missing", "extra", "changed"), counts, strict=True))))
