"""`diff`. It needs a project only for releases and candidates."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.engines.local.workspace import open_workspace
from tidegate.operations.definitions.files import Diff
from tidegate.operations.execution import Call
from tidegate.operations.handlers.diff.report import report
from tidegate.operations.handlers.diff.request import contract_table, file_settings_named, request_of
from tidegate.operations.result import OperationResult
from tidegate.project.contracts.tables import Table
from tidegate.quality.classification import masking, table_masks
from tidegate.quality.classification.masking import Masker
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.compare.loading import compare_sides
from tidegate.quality.compare.sides import RelationSide, Side, names_a_release, open_side
from tidegate.storage.context import Context


def diff(call: Call, given: Diff) -> OperationResult:
    described = contract_table(given.contract, given.table)
    context = call.context if names_a_release(given.left) or names_a_release(given.right) else None
    memory = given.memory or (context.home.settings.memory_limit if context else None) or "2GB"
    with open_workspace(memory) as space, file_settings_named():
        named = (given.left, given.left_query), (given.right, given.right_query)
        sides = [open_side(space, side, query, context) for side, query in named]
        request = request_of(given, sides[0], sides[1], described)
        maskers = _maskers(context, sides, described, given.unmasked)
        options = replace(request.options, mask=lambda name: REDACTED if any(s.hides(name) for s in maskers) else None)
        found = compare_sides(space, request.left, request.right, request.key, options)
    for masker in maskers:
        found = masker.comparison(found)
    return report(found, request)


def _maskers(context: Context | None, sides: Sequence[Side], described: Table | None, unmasked: bool) -> list[Masker]:
    """Two files of which no contract speaks are the user's own business."""
    if not context and not described:
        return []
    products = [side.table.name for side in sides if isinstance(side, RelationSide) and side.table]
    if context and unmasked:
        context = table_masks.unmasked(context, products)
    found = [table_masks.masker_for(context, name) for name in products] if context else []
    return found + ([masking.masker_of_contract(described)] if described and not unmasked else [])
