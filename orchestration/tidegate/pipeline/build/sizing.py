"""Cuts a long build into ranges that one machine can hold. DuckDB cannot spill every join or grouping."""

from collections.abc import Iterator, Sequence

from tidegate.pipeline.gate.inputs import Inputs, ProjectedState
from tidegate.project.project import Product

# Rows times columns. Joins of so many fit the memory that a build has without a setting.
_MOST_CELLS = 120_000_000


def ranges_that_fit(projected: ProjectedState, product: Product, partitions: Sequence[str]) -> list[list[str]]:
    """What partitions share is read again for each range, so a range may always add as much as its first one reads."""
    ranges, read, room, last = list[list[str]](), set[tuple[str, int]](), 0, None
    for partition in partitions:
        inputs = projected.inputs(product, partition)
        # Without a window, all have the same.
        if inputs is not last:
            own = dict(_cells(projected, last := inputs))
            room -= sum(cells for part, cells in own.items() if part not in read)
            if not ranges or (room < 0 and not product.keeps_history):
                ranges.append([])
                read, room = set(), max(_MOST_CELLS - (first := sum(own.values())), first)
            read.update(own)
        ranges[-1].append(partition)
    return ranges


def _cells(projected: ProjectedState, inputs: Inputs) -> Iterator[tuple[tuple[str, int], int]]:
    held = [(each.feed, each.id, each.row_count) for each in inputs.batches]
    held += [(each.product, each.id, each.row_count) for each in inputs.upstream]
    for table, number, rows in held:
        yield (table, number), (rows or 0) * len(projected.project.tables[table].columns)
