"""Adds models to a copy of the commerce example: chains of views over the orders, each ending in a daily table."""

import json
from pathlib import Path

_COLUMNS = {
    "order_date": {"logicalType": "date", "primaryKey": True, "partitioned": True},
    "channel": {"logicalType": "string", "primaryKey": True},
    "orders": {"logicalType": "integer", "required": True},
}


def grow(root: Path, models: int, contracts: int) -> None:
    """Bring the project up to so many models and contracts. Each new model has a test."""
    folder = root / "dbt_project/models/more"
    models -= len(list(folder.parent.rglob("*.sql")))
    chains = contracts - len(list(root.glob("contracts/*")))
    folder.mkdir()
    for chain in range(chains):
        *views, table = (f"report_{chain}_{step}" for step in range(len(range(chain, models, chains))))
        above = "stg_shop__orders"
        for step, name in enumerate(views):
            (folder / f"{name}.sql").write_text(f"select *, {step} as step_{step} from {{{{ ref('{above}') }}}}")
            above = name
        totals = f"select order_date, channel, count(*) as orders from {{{{ ref('{above}') }}}} group by all"
        (folder / f"{table}.sql").write_text("{{ config(materialized='table') }} " + totals)
        (root / f"contracts/{table}.odcs.yaml").write_text(json.dumps(_contract(table)))
    tested = [{"name": "channel", "data_tests": ["not_null"]}]
    listed = [{"name": file.stem, "columns": tested} for file in sorted(folder.glob("*.sql"))]
    (folder / "models.yml").write_text(json.dumps({"models": listed}))


def _contract(name: str) -> dict[str, object]:
    table = {
        "name": name,
        "customProperties": [{"property": "inputWindow", "value": {"before": 0, "after": 0}}],
        "properties": [{"name": column, **rules} for column, rules in _COLUMNS.items()],
    }
    about = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": name, "version": "1.0.0", "status": "active"}
    return {**about, "team": {"name": "analytics"}, "schema": [table]}
