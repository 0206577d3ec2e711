"""Checks after every dbt build that it read what Tidegate put in place, which dbt promises nowhere.

They go by dbt's results, so they hold whatever became of the manifest's edits and of the callbacks.
"""

import re
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from math import inf
from typing import Any

from tidegate.errors import TidegateError
from tidegate.project.dbt.private_api import remedy

# Each node that dbt ran, as its result, with the ids of those that it reads.
Readers = Collection[tuple[Any, Collection[str]]]
# dbt cuts its times to microseconds.
_ROUNDING = 1e-5


def check_sources(readers: Readers, bound: Mapping[str, str], rendered: Callable[[str], str]) -> None:
    """`bound` has the relation with each source's accepted batches, and `rendered` asks dbt what it reads instead."""
    # A model may ask for a source without naming it in its SQL. Only then is dbt invoked again.
    doubted = {
        source
        for ran, parents in readers
        for source in bound.keys() & parents
        if ran.node.compiled_code and not _names(ran.node.compiled_code, bound[source])
    }
    for source in sorted(doubted):
        if not _names(instead := rendered(source), bound[source]):
            raise _stop(f"dbt read {source} from {instead or 'an unknown place'}, not from its accepted batches")


def check_inputs_kept(before: Mapping[str, object], after: Mapping[str, object]) -> None:
    """Both have what each input's relation stood for. One that was dropped gave no rows to anything."""
    if replaced := sorted(name for name in before.keys() & after.keys() if before[name] != after[name]):
        cause = f"The checked rows of {replaced[0]} were replaced while dbt ran"
        raise _stop(cause, "If a hook or a model writes to that table, remove it. Otherwise: ")


def check_swaps(readers: Readers, products: Collection[str], swaps: Mapping[str, tuple[float, float]]) -> None:
    """`swaps` has when the swap of each product's view began and ended, by dbt's clock."""
    results = {ran.node.unique_id: ran for ran, _ in readers}
    for product in sorted(products):
        if product not in results:
            raise _stop(f"dbt did not run {product}, although it was selected")
        if product not in swaps and results[product].status != "success":
            continue
        began, ended = swaps.get(product, (-inf, inf))
        if began + _ROUNDING < max((_seconds(step.completed_at) for step in results[product].timing), default=inf):
            raise _stop(f"dbt did not call back after it built {product}, so its view was not swapped")
        for ran, parents in readers:
            if product in parents and (ran.timing or ran.status not in ("skipped", "error")):
                started = min((_seconds(step.started_at) for step in ran.timing), default=-inf)
                if started + _ROUNDING < ended:
                    raise _stop(f"dbt started {ran.node.unique_id} before the view of {product} was swapped")


def _names(code: str, relation: str) -> bool:
    # A Python model has the name in a string, with its quotes escaped.
    code, relation = (re.sub(r'["`\\]', "", text).lower() for text in (code, relation))
    return re.search(rf"(?<![\w./']){re.escape(relation)}(?![\w./])", code) is not None


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _stop(cause: str, first: str = "") -> TidegateError:
    return TidegateError(f"{cause}. Nothing from this build is published.\n{first}{remedy()}")
