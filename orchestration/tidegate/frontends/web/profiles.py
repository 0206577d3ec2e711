"""A table's column statistics and sample rows. This is all that the site reads of the data itself."""

from collections.abc import Collection
from dataclasses import dataclass, field

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.frontends.web.measures.audience import Audience
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot
from tidegate.project.contracts.tables import Code, Column, Table
from tidegate.project.settings.access import Mask
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.classification.samples import MaskedSample, sample
from tidegate.quality.rules.rule_context import current_batches, files_of
from tidegate.storage.context import Context
from tidegate.storage.records.state import LedgerState

# So that making the site takes no longer as a table grows old.
PARTITIONS = 30


@dataclass(frozen=True)
class Statistics:
    filled: int
    distinct: int
    least: str | None = None
    most: str | None = None
    mean: float | None = None
    # Rows by listed code.
    codes: dict[Code, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Profile:
    partitions: list[str] = field(default_factory=list)
    rows: int = 0
    # A column whose values are hidden has none.
    columns: dict[str, Statistics] = field(default_factory=dict)
    sample: MaskedSample | None = None
    unreadable: bool = False


def read_profile(context: Context, state: LedgerState, audience: Audience, name: str) -> Profile:
    table, view, settings = context.project.tables[name], audience.views[name], context.home.settings
    batches = current_batches(table, state.accepted.get(name, []))
    by_partition = state.published.get(name, {})
    keys = sorted({*by_partition, *(batch.partition for batch in batches)})[-PARTITIONS:]
    if view is None or not keys:
        return Profile()

    def rows(chosen: Collection[str]) -> str:
        if not by_partition:
            return stored_rows(table, context.store.paths(files_of(b for b in batches if b.partition in chosen)))
        snapshot = ReleaseSnapshot(0, context.project, {name: {key: by_partition[key] for key in chosen}})
        return snapshot.rows(context.store, name)

    hidden, limit = audience.hidden(name), settings.site.sample_rows
    try:
        with open_workspace(settings.memory_limit) as space:
            space.run(f"set TimeZone = {sql.text(context.project.calendar.timezone)}")
            count, columns = _statistics(space, view.over(rows(keys)), table.as_read, hidden)
        shown = None
        # The newest partition may have no row that this audience sees.
        for chosen in (keys[-1:], keys) if limit and count else ():
            if (shown := sample(context, audience.classes, name, rows(chosen), audience.role, limit)) and shown.rows:
                break
    except (TidegateError, EngineError):
        return Profile(keys, unreadable=True)
    return Profile(keys, count, columns, shown and _without(shown, hidden - shown.masks.keys()))


def _without(shown: MaskedSample, columns: set[str]) -> MaskedSample:
    rows = [
        tuple(REDACTED if name in columns else value for name, value in zip(shown.columns, row, strict=True))
        for row in shown.rows
    ]
    return MaskedSample(shown.columns, rows, shown.masks | dict.fromkeys(sorted(columns), Mask.REDACT))


def _statistics(space: LocalWorkspace, rows: str, table: Table, hidden: set[str]) -> tuple[int, dict[str, Statistics]]:
    shown = [column for column in table.columns if column.name not in hidden]
    count, *found = space.row(f"select {', '.join(['count(*)', *map(_figures, shown)])} from {rows}")
    return count, {
        column.name: Statistics(filled, distinct, least, most, mean, dict(zip(column.codes, codes, strict=True)))
        for column, (filled, distinct, least, most, mean, *codes) in zip(shown, found, strict=True)
    }


def _figures(column: Column) -> str:
    """The ends of a text column are left out: they are two of its values, and tell little."""
    name = sql.name(column.name)
    ordered = column.is_numeric or column.is_temporal
    ends = [f"{end}({name})::varchar" if ordered else "null" for end in ("min", "max")]
    mean = f"avg({name}::double)" if column.is_numeric else "null"
    codes = [f"count(*) filter ({name} = try_cast({sql.text(code.value)} as {column.type}))" for code in column.codes]
    return f"row({', '.join([f'count({name})', f'count(distinct {name})', *ends, mean, *codes])})"
