"""Which names stand for the same column."""

from collections.abc import Callable, Iterable, Sequence

from tidegate.engines.readers.source_columns import fold
from tidegate.project.contracts.tables import Column


def renamed(headers: Iterable[str], columns: Sequence[Column]) -> dict[str, str]:
    """Give each header the name of the column that it spells most closely, and leave the others as they are."""
    found: dict[str, str] = {}
    listed = list(dict.fromkeys(headers))
    spellings: tuple[Callable[[str], str], ...] = (str, str.casefold, fold)
    for spell in spellings:
        free: dict[str, list[str]] = {}
        for header in listed:
            if header not in found:
                free.setdefault(spell(header), []).append(header)
        taken = set(found.values())
        for column in columns:
            fitting = next((free[key] for name in (column.name, *column.aliases) if (key := spell(name)) in free), [])
            if column.name not in taken and len(fitting) == 1:
                found.setdefault(fitting[0], column.name)
    return {header: found.get(header, header) for header in listed}
