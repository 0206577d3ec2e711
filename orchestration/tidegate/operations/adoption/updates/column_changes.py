"""Which columns were added, renamed and removed, from two lists of them. Pure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from tidegate.errors import TidegateError, suggest
from tidegate.grouping import grouped
from tidegate.next_action import NextAction
from tidegate.operations.adoption.drafts import DraftColumn
from tidegate.project.contracts.tables import Column, Table


@dataclass(frozen=True)
class Observed:
    """What a table's model or newest file has, beside its contract."""

    # All its columns in order, under the contract's names where they have one.
    order: Sequence[str]
    new: Mapping[str, DraftColumn]
    absent: Sequence[str]
    # A feed's enums that have gained labels.
    widened: Sequence[Column] = ()


@dataclass
class ColumnChanges:
    # Each with the columns that come before it.
    added: list[tuple[DraftColumn, Sequence[str]]] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    # A further header for a column that keeps its name.
    aliased: dict[str, str] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    retyped: list[Column] = field(default_factory=list)


def find_renames(table: Table, seen: Observed, told: Mapping[str, str], *, may_guess: bool) -> dict[str, str]:
    """A new column is taken for one that is gone if it has its place and its kind of type. Any doubt is an error."""
    for old, new in told.items():
        if old not in seen.absent:
            raise TidegateError(f"--rename names {old}, which {table.name} has not lost. {suggest(old, seen.absent)}")
        if new not in seen.new or list(told.values()).count(new) > 1:
            others = [name for name in seen.new if name != new]
            raise TidegateError(f"{new} cannot be the new name of {table.name}.{old}. {suggest(new, others)}")
    found = dict(told)
    if not may_guess:
        return found
    before = [told.get(name, name) for name in table.column_names]
    for _, first, last, start, end in SequenceMatcher(None, before, seen.order, autojunk=False).get_opcodes():
        gone = grouped((table.column(name) for name in before[first:last] if name in seen.absent), _kind)
        names = (name for name in seen.order[start:end] if name in seen.new and name not in told.values())
        for kind, columns in grouped((seen.new[name].column for name in names), _kind).items():
            if len(gone.get(kind, ())) == len(columns):
                found |= {old.name: new.name for old, new in zip(gone[kind], columns, strict=True)}
    lost, gained = [n for n in seen.absent if n not in found], [n for n in seen.new if n not in found.values()]
    if lost and gained:
        example = NextAction("contract update", rename=f"{table.name}.{lost[0]}={gained[0]}")
        raise TidegateError(
            f"{table.name} has lost {', '.join(lost)} and gained {', '.join(gained)}, so nothing was changed. "
            f"Name each rename, as in `{example}`. If there is no other, add --no-guess."
        )
    return found


def _kind(column: Column) -> str:
    return "number" if column.is_numeric else re.sub(r"^(DATE|TIMESTAMP).*", "moment", column.type)


def additions(seen: Observed, renamed: Mapping[str, str]) -> list[tuple[DraftColumn, Sequence[str]]]:
    new = (name for name in seen.order if name in seen.new and name not in renamed.values())
    return [(seen.new[name], seen.order[: seen.order.index(name)]) for name in new]
