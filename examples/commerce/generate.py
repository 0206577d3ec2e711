"""Land the commerce example's files. A day's files depend only on the seed, the day and the options."""

import argparse
import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb

from examples.commerce import shop
from examples.commerce.shop import Replay

START = date(2026, 10, 1)
DAYS = 14
ORDERS_PER_DAY = 2_000
SEED = 1
STRAYS = 3


def generate(
    folder: Path,
    *,
    start: date = START,
    days: int = DAYS,
    orders_per_day: int = ORDERS_PER_DAY,
    seed: int = SEED,
    strays: int = STRAYS,
    replays: Sequence[Replay] = (),
    signed_refunds: Collection[date] = (),
) -> list[Path]:
    """Write the feeds into the landing folder `folder`, and return the files.

    `strays` payments a day are delivered twice, and so are all those within `replays`. On the days in
    `signed_refunds`, refunds have a minus sign, which the contract forbids.
    """

    def land_day(connection: duckdb.DuckDBPyConnection, day: date) -> None:
        with connection:
            shop.trade(connection, day, orders_per_day)
            shop.deliver(connection, strays, replays, day in signed_refunds)
            for table, path in _daily_files(folder, day).items():
                _land(connection, table, path)

    # A day is too small for DuckDB to spread over cores, so whole days run side by side.
    with duckdb.connect() as database, ThreadPoolExecutor(os.cpu_count()) as pool:
        shop.open_shop(database, seed)
        for table, path in _whole_files(folder).items():
            _land(database, table, path)
        list(pool.map(land_day, (database.cursor() for _ in range(days)), _days(start, days)))
    return files(folder, start, days)


def files(folder: Path, start: date, days: int) -> list[Path]:
    """Return the files that `generate` writes."""
    daily = (path for day in _days(start, days) for path in _daily_files(folder, day).values())
    return [*_whole_files(folder).values(), *daily]


def _days(start: date, days: int) -> list[date]:
    return [start + timedelta(days=offset) for offset in range(days)]


def _whole_files(folder: Path) -> dict[str, Path]:
    return {table: folder / f"{table}.csv" for table in ("customers", "products")}


def _daily_files(folder: Path, day: date) -> dict[str, Path]:
    formats = {"orders": "parquet", "order_lines": "parquet", "payments": "csv"}
    return {table: folder / table / f"{day}.{suffix}" for table, suffix in formats.items()}


def _land(database: duckdb.DuckDBPyConnection, table: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Tidegate passes over hidden files, so it never sees half of one.
    staged = path.absolute().with_name(f".{path.name}")
    try:
        order = "delivered_at, event_id" if table == "payments" else "all"
        database.execute(f"copy (from {table} order by {order}) to ? (format {path.suffix[1:]})", [str(staged)])
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is no count. Write a whole number, from 0 up.")
    return int(text)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text} is no day. Write it like 2026-10-13.") from None


def _replay(text: str) -> Replay:
    start, _, minutes = text.partition("/")
    try:
        return Replay(datetime.strptime(start, "%Y-%m-%dT%H:%M"), _count(minutes))
    except (ValueError, argparse.ArgumentTypeError):
        raise argparse.ArgumentTypeError(f"{text} is no stretch. Write it like 2026-10-13T14:00/45.") from None


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.commerce.generate", description=__doc__)
    add = parser.add_argument
    add("--folder", type=Path, default=Path("landing"), help="where the files land (%(default)s)")
    add("--start", type=_day, default=START, metavar="DAY", help="the first day (%(default)s)")
    add("--days", type=_count, default=DAYS, metavar="N", help="how many days (%(default)s)")
    add("--orders-per-day", type=_count, default=ORDERS_PER_DAY, metavar="N", help="orders a day (%(default)s)")
    add("--seed", type=int, default=SEED, metavar="N", help="another seed gives another shop (%(default)s)")
    add("--strays", type=_count, default=STRAYS, metavar="N", help="payments delivered twice each day (%(default)s)")
    add(
        "--replay",
        type=_replay,
        action="append",
        default=[],
        dest="replays",
        metavar="START/MINUTES",
        help="deliver a stretch of payments again, such as 2026-10-13T14:00/45; can be repeated",
    )
    add(
        "--signed-refunds",
        type=_day,
        action="append",
        default=[],
        metavar="DAY",
        help="break the contract on this day by giving refunds a minus sign; can be repeated",
    )
    options = parser.parse_args(arguments)
    try:
        written = generate(**vars(options))
    except (OSError, duckdb.IOException) as error:
        parser.exit(2, f"Cannot write to {options.folder}: {error}. Name another --folder.\n")
    print(f"Wrote {len(written)} files to {options.folder}.")


if __name__ == "__main__":
    main()
