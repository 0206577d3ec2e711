"""The orders' contract in pandera, on Polars."""

import json
import sys

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

COLUMNS = {
    "order_id": pa.Column(pl.String, pa.Check.str_matches(r"^O[0-9]{10}$"), unique=True),
    "customer_id": pa.Column(pl.Int64, pa.Check.ge(0)),
    "business_date": pa.Column(pl.Date),
    "placed_at": pa.Column(pl.Datetime("us")),
    "status": pa.Column(pl.String, pa.Check.isin(["placed", "paid", "shipped", "returned", "cancelled"])),
    "channel": pa.Column(pl.String, pa.Check.isin(["web", "app", "store"])),
    "country": pa.Column(pl.String, pa.Check.str_length(2, 2)),
    "currency": pa.Column(pl.String, pa.Check.isin(["EUR"])),
    "quantity": pa.Column(pl.Int64, pa.Check.in_range(1, 100)),
    "net_amount": pa.Column(pl.Decimal(12, 2), pa.Check.in_range(0, 100_000)),
    "coupon": pa.Column(pl.String, nullable=True),
    "email": pa.Column(pl.String, pa.Check.str_matches(r"^[^@ ]+@[^@ ]+$")),
}

orders = pl.read_csv(sys.argv[1], schema={name: column.dtype.type for name, column in COLUMNS.items()})
try:
    pa.DataFrameSchema(COLUMNS, strict=True).validate(orders, lazy=True)
    broken = []
except SchemaErrors as errors:
    broken = sorted(set(errors.failure_cases["column"]))
print(json.dumps({"rows": len(orders), "broken": broken}))
