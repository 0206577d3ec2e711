"""Writes the case system of a complaints service: a DuckDB database of eleven tables, from 1 January 2026."""

import argparse
import json
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from random import Random

import duckdb

DATABASE = Path(__file__).with_name("case_system.duckdb")
START, UNTIL = date(2026, 1, 1), date(2026, 6, 30)
CASES_PER_DAY = 40

REGIONS = {
    "Capital": 2_150_000,
    "Coast": 1_320_000,
    "Highlands": 610_000,
    "Islands": 480_000,
    "Lakes": 740_000,
    "Midlands": 1_760_000,
    "Plains": 890_000,
    "Valleys": 1_050_000,
}
# With the days within which each should be closed.
SUBJECTS = {"Benefits": 10, "Education": 14, "Health": 14, "Housing": 10, "Planning": 21, "Transport": 7}
SUMMARIES = ("No answer to a letter", "A decision came late", "A fee was charged twice", "A record is wrong")
OFFICES = {f"O{region}{letter}": f"R{region}" for region in range(len(REGIONS)) for letter in "AB"}

TABLES = {
    "regions": "region_id varchar primary key, region varchar",
    "populations": "region_id varchar primary key, residents bigint",
    "offices": "office_id varchar primary key, region_id varchar",
    "case_types": "case_type varchar primary key, subject varchar",
    "time_targets": "case_type varchar primary key, target_days bigint",
    "cases": "case_id varchar primary key, received_on date, office_id varchar, case_type varchar, channel varchar, "
    "summary varchar",
    "outcomes": "case_id varchar primary key, ended_on date, office_id varchar, case_type varchar, outcome varchar, "
    "days_open bigint",
    "hearings": "hearing_id varchar primary key, case_id varchar, held_on date, office_id varchar",
    "appeals": "appeal_id varchar primary key, case_id varchar, decided_on date, office_id varchar, result varchar",
    "awards": "award_id varchar primary key, case_id varchar, paid_on date, office_id varchar, amount decimal(10,2)",
    "staffing": "month date, office_id varchar, caseworkers bigint, vacancies bigint",
}

Row = tuple[str, tuple[object, ...]]


def _reference_rows() -> Iterator[Row]:
    for number, (region, residents) in enumerate(REGIONS.items()):
        yield "regions", (f"R{number}", region)
        yield "populations", (f"R{number}", residents)
    yield from (("offices", office) for office in OFFICES.items())
    for subject, days in SUBJECTS.items():
        yield "case_types", (subject[:3].upper(), subject)
        yield "time_targets", (subject[:3].upper(), days)


def _case_rows(random: Random, case: str, received: date, redefined: date | None) -> Iterator[Row]:
    """Yield the whole life of one case, however far ahead it ends."""
    office = random.choices(list(OFFICES), [residents for residents in REGIONS.values() for _ in "AB"])[0]
    kind = random.choice(list(SUBJECTS))[:3].upper()
    channel = random.choices(("web", "phone", "post"), (6, 3, 1))[0]
    yield "cases", (case, received, office, kind, channel, random.choice(SUMMARIES))
    outcome = random.choices(("closed", "transferred", "withdrawn"), (62, 24, 14))[0]
    days = int(random.expovariate(1 / (8 if outcome == "closed" else 3)))
    ended = received + timedelta(days)
    recorded = "closed" if outcome == "transferred" and redefined and ended >= redefined else outcome
    yield "outcomes", (case, ended, office, kind, recorded, days)
    if outcome != "closed":
        return
    if random.random() < 0.3:
        yield "hearings", (f"H{case[1:]}", case, received + timedelta(days // 2), office)
    if random.random() < 0.2:
        result = "upheld" if random.random() < 0.3 else "dismissed"
        yield "appeals", (f"A{case[1:]}", case, ended + timedelta(random.randint(1, 10)), office, result)
    if random.random() < 0.25:
        yield "awards", (f"P{case[1:]}", case, ended + timedelta(2), office, random.randint(5_000, 90_000) / 100)


def _rows(until: date, redefined: date | None, seed: int) -> Iterator[Row]:
    yield from _reference_rows()
    for offset in range((until - START).days + 1):
        day = START + timedelta(offset)
        random = Random(f"{seed} {day}")
        for number in range(CASES_PER_DAY + random.randint(-8, 8)):
            yield from _case_rows(random, f"C{day:%y%m%d}{number:02}", day, redefined)
        if day.day == 1:
            yield from (("staffing", (day, office, random.randint(8, 14), random.randint(0, 3))) for office in OFFICES)


def generate(database: Path = DATABASE, until: date = UNTIL, redefined: date | None = None, seed: int = 1) -> None:
    """Write the system as it stands on `until`. From the day `redefined`, it records a transfer as `closed`."""
    rows: dict[str, list[tuple[object, ...]]] = {name: [] for name in TABLES}
    for table, row in _rows(until, redefined, seed):
        if all(value <= until for value in row if isinstance(value, date)):
            rows[table].append(row)
    with duckdb.connect(database) as db:
        db.begin()
        for table, columns in TABLES.items():
            db.execute(f"create or replace table {table} ({columns})")
            cells = ", ".join(f"cells[{place}]" for place in range(1, columns.count(", ") + 2))
            listed = "select unnest(?::json::varchar[][]) as cells"
            db.execute(f"insert into {table} select {cells} from ({listed})", [json.dumps(rows[table], default=str)])
        db.commit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    day = date.fromisoformat
    parser.add_argument("--database", type=Path, default=DATABASE, help="Its eleven tables are replaced.")
    parser.add_argument("--until", type=day, metavar="DAY", default=UNTIL, help="The last day. Default: %(default)s.")
    parser.add_argument(
        "--redefined", type=day, metavar="DAY", help='From this day, "closed" means closed or transferred.'
    )
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    try:
        generate(options.database, options.until, options.redefined, options.seed)
    except duckdb.IOException as error:
        parser.error(f"{options.database} cannot be written: {error}")
    print(f"Wrote {options.database}, as of {options.until}.")


if __name__ == "__main__":
    main()
