"""How candidates differ from what readers last had, by key and in totals."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field

from tidegate import prose
from tidegate.engine.choosing import scratch_for
from tidegate.engine.database import Scratch
from tidegate.engine.relations import stored_rows
from tidegate.ledger.context import Context
from tidegate.ledger.differences import Difference, Total
from tidegate.ledger.records import Version
from tidegate.ledger.releases import Slot
from tidegate.ledger.state import State
from tidegate.policy.screens import screen_for
from tidegate.rules.surroundings import files_of

Moves = Mapping[Slot, Version | None]
_SAMPLES = 3


@dataclass
class Measures:
    """Comparing is slow, so it is done ahead of the transaction that asks for the figures."""

    known: dict[tuple[int | None, int | None], Difference] = field(default_factory=dict)

    @staticmethod
    def of(differences: Iterable[Difference]) -> "Measures":
        return Measures({(each.before, each.after): each for each in differences})

    def take(self, context: Context, state: State, moves: Moves) -> None:
        if missing := {slot: after for slot, after in moves.items() if _pair(state, slot, after) not in self.known}:
            with scratch_for(context.home) as space:
                for slot, after in missing.items():
                    found = _measure(context, space.executors, slot, state.last_read(slot), after)
                    self.known[found.before, found.after] = found

    def cover(self, state: State, moves: Moves) -> bool:
        return all(_pair(state, slot, after) in self.known for slot, after in moves.items())

    def get(self, state: State, moves: Moves) -> tuple[Difference, ...]:
        return tuple(self.known[_pair(state, slot, after)] for slot, after in moves.items())


def _pair(state: State, slot: Slot, after: Version | None) -> tuple[int | None, int | None]:
    before = state.last_read(slot)
    return before.id if before else None, after.id if after else None


def _measure(context: Context, space: Scratch, slot: Slot, before: Version | None, after: Version | None) -> Difference:
    from tidegate.compare.comparing import Options, compare

    context.progress(f"Comparing {prose.subject(*slot)}")
    table = context.project.tables[slot[0]]
    old, new = (stored_rows(table, context.store.paths(files_of([each] if each else []))) for each in (before, after))
    with space.tidied():
        found = compare(space, old, new, table.key, Options(samples=_SAMPLES))
    # The figures go into the ledger, and into notices.
    found = screen_for(context, table.name).comparison(found)
    samples = list(map(asdict, found.samples))
    return Difference(
        *slot,
        before=before.id if before else None,
        after=after.id if after else None,
        rows_before=found.left_rows,
        rows_after=found.right_rows,
        added=found.extra,
        removed=found.missing,
        changed=found.changed + found.unequal_duplicates,
        totals=tuple(
            Total(column.name, column.left_sum, column.right_sum)
            for column in found.columns
            if column.left_sum is not None and column.right_sum is not None
        ),
        samples=context.store.put_json("evidence", samples) if samples else None,
    )
