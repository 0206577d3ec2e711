"""The orders' contract in Soda Core, on DuckDB."""

import json
import sys
from pathlib import Path

import duckdb
from soda_core.contracts import verify_contract_locally
from soda_duckdb import DuckDBDataSource

cursor = duckdb.connect().cursor()
cursor.execute("set enable_progress_bar = false")
cursor.read_parquet(sys.argv[1]).create_view("orders")
session = verify_contract_locally(
    data_sources=[DuckDBDataSource.from_existing_cursor(cursor, name="bench")],
    contract_file_path=str(Path(__file__).with_name("soda.yml")),
)
if session.has_errors:
    sys.exit(session.get_errors_str())
results = session.contract_verification_results[0].check_results
rows = next(each.threshold_value for each in results if each.check.type == "row_count")
broken = sorted({each.check.column_name for each in results if not each.is_passed})
print(json.dumps({"rows": rows, "broken": broken}))
