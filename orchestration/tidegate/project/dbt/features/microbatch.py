"""Which batches dbt runs of a microbatch model. A build starts from an empty database, so that is all since `begin`."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

Batch = tuple[datetime, datetime]
# What stands for the bounds of a batch in the SQL that is recorded for the model as a whole.
NO_START, NO_END = "-infinity", "infinity"
_MOST_HOURS = {"hour": 1, "day": 24, "month": 31 * 24, "quarter": 92 * 24, "year": 366 * 24}
_KNOWS_ITS_BATCH = re.compile(r"""\bmodel\s*(\.|\[\s*['"]|\.get\(\s*['"])batch\b|_microbatch_event_time_""")
_READS_ITSELF = re.compile(r"\{[{%][^}]*\b(this|is_incremental)\b")
_CONFIG = re.compile(r"\bconfig\s*\(.*?\)\s*-?\}\}", re.DOTALL)


def is_microbatch(config: Mapping[str, Any]) -> bool:
    return config.get("materialized") == "incremental" and config.get("incremental_strategy") == "microbatch"


def lookback(config: Mapping[str, Any]) -> int:
    return 1 if config["lookback"] is None else int(config["lookback"])


def reach(config: Mapping[str, Any], grain: str) -> int:
    """Return how many partitions of a grain the model's `lookback` can span."""
    return math.ceil(lookback(config) * _MOST_HOURS[config["batch_size"]] / _MOST_HOURS[grain])


def reads_itself(code: str) -> bool:
    """Whether a batch may depend on those before it."""
    return _READS_ITSELF.search(_CONFIG.sub("}}", code)) is not None


def depends_only_on_its_inputs(code: str) -> bool:
    return not reads_itself(code) and not _KNOWS_ITS_BATCH.search(code)


def joined(batches: Sequence[Batch], apart: Collection[int]) -> list[Batch]:
    """Make one batch of each stretch between those that stay apart.

    Batches whose inputs are empty run the same query, and each keeps the rows of its own time. So one over all of
    their time gives the same rows. The first stays apart, because dbt keeps all its rows, whatever their time.
    """
    found: list[Batch] = []
    for position, (start, end) in enumerate(batches):
        joins = position > 1 and position not in apart and position - 1 not in apart and found[-1][1] == start
        found.append((found.pop()[0] if joins else start, end))
    return found


def for_batch(compiled: str, start: datetime, end: datetime) -> str:
    """Put bounds into the SQL of the model as a whole."""
    return compiled.replace(f"'{NO_START}'", f"'{start}'").replace(f"'{NO_END}'", f"'{end}'")


def for_all_batches(compiled: str, start: datetime, end: datetime) -> str:
    return compiled.replace(f"'{start}'", f"'{NO_START}'").replace(f"'{end}'", f"'{NO_END}'")
