"""Loading a large project's Dagster definitions, as the UI and every launched run do."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import PEERS, Bench, Row, agree, in_turns, once, timed
from benchmarks.models import grow
from benchmarks.shops import Guarded, Unguarded

_MODELS, _CONTRACTS = 500, 100
_LOAD = """
from tidegate.defs.location import definitions

repository = definitions().get_repository_def()
repository.load_all_definitions()
print(sum("dagster_dbt/unique_id" in node.metadata for node in repository.asset_graph.asset_nodes))
"""


def definitions(bench: Bench) -> Iterator[Row]:
    def create(root: Path) -> None:
        grow(Guarded(bench, root).create(1).root, _MODELS, _CONTRACTS)
        Unguarded(bench, root / "unguarded").create(root)

    root = once(bench.folder / f"models-{_MODELS}", create)
    own = partial(timed, root, sys.executable, "-c", _LOAD)
    alone = partial(timed, root / "unguarded", sys.executable, PEERS / "usual_wiring.py")
    took = in_turns(bench.repeats, {"own": own, "alone": alone})
    agree("the number of models", tidegate=took["own"].json, alone=took["alone"].json, expected=_MODELS)
    work = f"Loading definitions, {_MODELS} models and {_CONTRACTS} contracts"
    yield Row(work, took["own"], "dagster-dbt alone", took["alone"], 1.25)
