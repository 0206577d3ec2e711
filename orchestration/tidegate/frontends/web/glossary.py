"""Business terms, and the tables and columns that they stand for. Pure."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from tidegate.project.contracts.tables import Table


@dataclass
class Term:
    name: str
    definition: str = ""
    # By table, its columns. The table itself is the empty name.
    places: dict[str, list[str]] = field(default_factory=dict)


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def terms_of(defined: Mapping[str, str], tables: Iterable[Table]) -> list[Term]:
    """A term is a `businessName`, or is `defined`. It also stands for whatever is named or tagged like it."""
    terms = {_folded(name): Term(name, definition) for name, definition in defined.items()}
    named = []
    for table in tables:
        listing = table.listing
        own = [("", listing.term, table.description, (table.name, *listing.tags))]
        for column in table.columns:
            term, tags = listing.column_terms.get(column.name, ""), listing.column_tags.get(column.name, ())
            own.append((column.name, term, column.description, (column.name, *tags)))
        for column_name, term, description, others in own:
            if term:
                terms.setdefault(_folded(term), Term(term, description))
            named.append((table.name, column_name, {_folded(name) for name in (term, *others)}))
    for table_name, column_name, names in named:
        for name in names & terms.keys():
            terms[name].places.setdefault(table_name, []).append(column_name)
    return [terms[name] for name in sorted(terms) if name]
