"""A partition whose inputs have expired is sealed: building it again would lose rows. Pure."""

from tidegate.pipeline.gate.inputs import ProjectedState, same_time
from tidegate.project.contracts.tables import Load
from tidegate.project.project import Product

SEALED = "sealed"


def is_sealed(prospect: ProjectedState, product: Product, partition: str) -> bool:
    """Retention keeps all that a product without a window reads. One that is added later gets what is left."""
    project, state = prospect.project, prospect.state
    if not product.table.grain or not state.expired:
        return False
    for batch in prospect.inputs(product, partition).batches if state.expired.intersection(product.feeds) else ():
        is_whole = project.tables[batch.feed].load is Load.SNAPSHOT
        if batch.expired and (
            product.table.window or is_whole or batch.partition in same_time(project, product, partition, batch.feed)
        ):
            return True
    # It would wait for ever for upstream rows that can no longer be built.
    return any(
        key not in state.published.get(name, ()) and is_sealed(prospect, project.products[name], key)
        for name in product.upstream
        if (grain := project.tables[name].grain)
        for keys in [same_time(project, product, partition, name)]
        for key in grain.keys(keys.first, keys.last)
    )
