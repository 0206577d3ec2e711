import dagster as dg

from tidegate.defs.catalog import Catalog
from tidegate.ledger.context import Context


def definitions(catalog: Catalog, context: Context) -> dg.Definitions:
    return dg.Definitions()
