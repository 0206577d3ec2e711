"""The small dbt project, with two weeks of files, that `init` puts in an empty folder and then takes on like any."""

from datetime import timedelta
from pathlib import Path

from tidegate import clock

_DAYS = 14
_BRANCHES = ("north", "south", "harbour")
_FILES = {
    "dbt_project.yml": "name: starter\nprofile: starter\n",
    "profiles.yml": "starter:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: dev.duckdb}\n",
    "models/schema.yml": """sources:
  - name: tills
    config:
      meta: {external_location: "landing/{name}/*.csv"}
    tables:
      - name: sales
        description: One row for each sale, in one file a day.
        columns:
          - {name: sale_id, description: Identifies the sale., data_tests: [unique, not_null]}
          - {name: sold_on, description: The day of the sale., data_tests: [not_null]}
          - {name: branch, description: Where it was made.}
          - name: status
            description: Whether the money has arrived.
            data_tests:
              - accepted_values: {arguments: {values: [paid, open]}}
          - {name: cents, description: The amount in cents., data_tests: [not_null]}

models:
  - name: daily_sales
    description: One row for each day and branch, of paid sales.
    columns:
      - {name: sold_on, description: The day., data_tests: [not_null]}
      - {name: branch, description: The branch., data_tests: [not_null]}
      - {name: sales, description: How many there were.}
      - {name: revenue, description: What they came to.}
""",
    "models/daily_sales.sql": """{{ config(materialized='table') }}

select
    sold_on,
    branch,
    count(*) as sales,
    (sum(cents) * 0.01)::decimal(14, 2) as revenue
from {{ source('tills', 'sales') }}
where status = 'paid'
group by sold_on, branch
""",
}


def is_empty(root: Path) -> bool:
    """What a new repository or virtual environment brings along does not count."""
    brought = (".", "readme", "license", "licence", "pyproject.toml", "requirements", "uv.lock")
    return all(path.name.lower().startswith(brought) or (path / "pyvenv.cfg").exists() for path in root.iterdir())


def write_starter(root: Path) -> list[str]:
    files = dict(_FILES)
    for number in range(_DAYS):
        day = clock.now().date() - timedelta(days=_DAYS - number)
        rows = (
            f"{number * 100 + n + 1},{day},{_BRANCHES[n % 3]},{'paid' if n % 10 else 'open'},"
            f"{500 + (n + number) * 37 % 900}\n"
            for n in range(40 + number * 3 % 5)
        )
        files[f"landing/sales/{day}.csv"] = "sale_id,sold_on,branch,status,cents\n" + "".join(rows)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return list(files)
