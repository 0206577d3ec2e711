"""Marketing's nightly job. It reads the warehouse, and nobody has told Tidegate of it."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import duckdb

FILE = "exports/marketing/revenue.csv"
COLUMNS = "order_date,country,net_revenue"


def main(arguments: Sequence[str] | None = None) -> None:
    argparse.ArgumentParser(prog="python -m examples.commerce.marketing_export", description=__doc__).parse_args(
        arguments
    )
    Path(FILE).parent.mkdir(parents=True, exist_ok=True)
    with duckdb.connect("published.duckdb", read_only=True) as warehouse:
        warehouse.sql(f"select {COLUMNS} from daily_revenue order by all").write_csv(FILE)
    print(f"Wrote {FILE}.")


if __name__ == "__main__":
    main()
