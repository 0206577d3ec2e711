"""Gives the shop classified columns, and roles."""

RECEIPTS, TAKINGS, BRANCHES = (f"contracts/{name}.odcs.yaml" for name in ("receipts", "takings", "branches"))


def classify(shop, contract, column, level):
    shop.edit(contract, f"{{name: {column},", f"{{name: {column}, classification: {level},")


def levels(classes, table):
    return {name: each.level for name, each in classes.tables[table].items()}
