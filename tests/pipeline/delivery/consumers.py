"""Declaring copies in the shop, and reading them as their consumers would."""

import json

from tidegate.pipeline.delivery.deliver import drain

SCHEMA = "dbt_project/models/schema.yml"


def declare(shop, product="takings", **copies):
    for name, options in copies.items():
        exposure = {
            "name": name,
            "type": "application",
            "owner": {"name": "finance"},
            "depends_on": [f"ref('{product}')"],
            "config": {"meta": {"tidegate": options}},
        }
        shop.append(SCHEMA, f"\n  - {json.dumps(exposure)}\n")


def deliver(shop, *again):
    """Return each delivery that was tried, by copy."""
    return {delivery.copy: delivery for delivery in drain(shop.context(), again)}


def totals_in(shop, name):
    return {int(line[8:10]): float(line.rpartition(",")[2]) for line in shop.read(name).splitlines()[1:]}


def labels_of(shop, name):
    labels = json.loads(shop.read(f"{name}.labels.json"))["labels"]
    return {int(each["partition"][-2:]): each["label"] for each in labels}


def findings(shop, *arguments):
    """Return the exit status of `verify`, and its findings by subject."""
    ran = shop.cli("verify", *arguments, "--json")
    return ran.status, {finding["subject"]: finding for finding in ran.json["findings"]}
