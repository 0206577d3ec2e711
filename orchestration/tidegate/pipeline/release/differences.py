"""How candidates differ from what readers last had, by key and in totals."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace

from tidegate import prose
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.factory import workspace_for
from tidegate.engines.workspace import Workspace
from tidegate.pipeline.gate.version_policies import Moves
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.totals.kinds import summed_columns
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Version
from tidegate.storage.records.differences import Difference, Total
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState

_SAMPLES = 3


@dataclass
class CandidateDifferences:
    """Comparing is slow, so it is done ahead of the transaction that asks for the figures."""

    known: dict[tuple[int | None, int | None], Difference] = field(default_factory=dict)

    @staticmethod
    def of(differences: Iterable[Difference]) -> "CandidateDifferences":
        return CandidateDifferences({(each.before, each.after): each for each in differences})

    def take(self, context: Context, state: LedgerState, moves: Moves) -> None:
        if missing := {
            partition_id: after
            for partition_id, after in moves.items()
            if _pair(state, partition_id, after) not in self.known
        }:
            adding = {name: summed_columns(context, name) for name in {name for name, _ in missing}}
            with workspace_for(context.home) as space:
                for partition_id, after in missing.items():
                    found = _measure(context, space, partition_id, state.last_read(partition_id), after)
                    totals = tuple(total for total in found.totals if total.column in adding[found.product])
                    self.known[found.before, found.after] = replace(found, totals=totals)

    def cover(self, state: LedgerState, moves: Moves) -> bool:
        return all(_pair(state, partition_id, after) in self.known for partition_id, after in moves.items())

    def get(self, state: LedgerState, moves: Moves) -> tuple[Difference, ...]:
        return tuple(self.known[_pair(state, partition_id, after)] for partition_id, after in moves.items())


def _pair(state: LedgerState, partition_id: PartitionId, after: Version | None) -> tuple[int | None, int | None]:
    before = state.last_read(partition_id)
    return before.id if before else None, after.id if after else None


def _measure(
    context: Context, space: Workspace, partition_id: PartitionId, before: Version | None, after: Version | None
) -> Difference:
    context.progress(f"Comparing {prose.subject(*partition_id)}")
    table = context.project.tables[partition_id[0]]
    old, new = (
        space.relation(table, context.store.paths(files_of([each] if each else []))) for each in (before, after)
    )
    with space.tidied():
        found = space.diff(old, new, table.key, CompareOptions(samples=_SAMPLES))
    # The figures go into the ledger, and into notices.
    found = masker_for(context, table.name).comparison(found)
    samples = list(map(asdict, found.samples))
    return Difference(
        *partition_id,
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
