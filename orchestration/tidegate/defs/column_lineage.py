from tidegate.defs.catalog import Catalog
from tidegate.ledger.context import Context


def with_column_lineage(catalog: Catalog, context: Context) -> Catalog:
    return catalog
