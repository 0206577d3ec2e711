"""The comparison in datacompy, on Polars."""

import json
import sys

import polars
from datacompy import PolarsCompare

if sys.argv[1:] != ["prepare"]:
    left, right = polars.read_parquet("orders.parquet"), polars.read_parquet("orders_copy.parquet")
    found = PolarsCompare(left, right, join_columns="order_id")
    changed = len(found.intersect_rows) - found.count_matching_rows()
    print(json.dumps({"missing": len(found.df1_unq_rows), "extra": len(found.df2_unq_rows), "changed": changed}))
