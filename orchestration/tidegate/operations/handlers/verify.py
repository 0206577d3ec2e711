"""`verify`: reconciling sources, products and the real copies."""

from dataclasses import asdict

from tidegate.engines.near_files import start_cluster
from tidegate.errors import TidegateError
from tidegate.operations.definitions.recovery import Verify
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult, refused_if
from tidegate.pipeline.verify import verification
from tidegate.pipeline.verify.wording import verification_lines
from tidegate.quality.classification import table_masks


def verify(call: Call, given: Verify) -> OperationResult:
    if given.copy and (given.product or given.first or given.last or given.rebuild):
        raise TidegateError(
            "--copy compares whole copies and nothing else. Give it without a product or other options."
        )
    context = call.context
    context = table_masks.unmasked(context, context.project.tables) if given.unmasked else context
    start_cluster(context.home)
    if given.copy:
        made = verification.verify_copies(context, given.copy)
    else:
        period = context.project.calendar.between(given.first, given.last)
        products = [] if given.product is None else [given.product]
        made = verification.verify_as_a_stage(context, products, period, rebuild=given.rebuild)
    status = refused_if(not made.passed)
    return OperationResult({"passed": made.passed, **asdict(made)}, verification_lines(made), status)
