"""What the tests of restating share."""

from tests.harness import day
from tidegate import clock
from tidegate.operations.runs import restatement
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.incidents import incidents
from tidegate.storage.records.incidents import EntryKind, Topic, write

BEFORE = {1: 15, 2: 20, 3: 30}
MODEL = "dbt_project/models/takings.sql"


def open_incident(shop, *tables):
    """Record an incident that adopts the holds on `tables`."""
    context = shop.context()
    with context.ledger.write() as tx:
        number = add(
            tx,
            incidents,
            **{column.name: column.type.python_type() for column in incidents.c if _is_plain(column)}
            | {"title": "Takings are off", "subject": "takings", "failure": "wrong-value", "state": "open"}
            | {"detected_by": "consumer", "tables": list(tables), "opened_at": clock.now(), "detected_at": clock.now()},
        )
        write(tx, context, number, EntryKind.DECISION, Topic.OPENED, "Takings are off", release=1)
    return number


def _is_plain(column):
    return not column.nullable and not column.primary_key and not column.name.endswith("_at")


def restate(shop, first, last, **options):
    return shop.restate("takings", day(first), day(last), **options)


def publish(shop, **options):
    return restatement.publish(shop.context(), **options)


def set_policy(shop, policy, product="takings"):
    old = "    customProperties:\n"
    shop.edit(f"contracts/{product}.odcs.yaml", old, f"{old}      - {{property: versionPolicy, value: {policy}}}\n")


def exported(shop):
    return shop.read("exports/takings.csv").splitlines()[1:]
