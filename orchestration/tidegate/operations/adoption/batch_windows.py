"""A microbatch model's partitions and `inputWindow`, from its `event_time`, `batch_size` and `lookback`."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.operations.adoption.origins import differ
from tidegate.operations.adoption.samples import PARTITION, TableSample, partition_of
from tidegate.operations.adoption.windows import ProposedWindow, Windows
from tidegate.project.contracts.tables import Window
from tidegate.project.dbt.features import microbatch
from tidegate.project.partitions import Calendar, Grain, KeyRange

_MOST_CHECKED = 40
_CALENDAR = Calendar()


def propose_for_batches(windows: Windows, product: str) -> ProposedWindow | None:
    """Partitions have to hold all of today's rows. A window has to give them too, or there is none."""
    graph, whole = windows.graph, windows.samples[product]
    config = graph.nodes[product]["config"]
    column = next((c for c in whole.columns if c.name.lower() == str(config["event_time"]).strip('"').lower()), None)
    dated = [each for node in graph.walk_up([product])[0] if (each := windows.samples.get(node)) and each.grain]
    if not (column and dated) or config["batch_size"] not in tuple(Grain):
        return None
    grain = Grain(config["batch_size"])
    if column.type not in ("TIMESTAMP", "TIMESTAMPTZ", *(() if grain is Grain.HOUR else ("DATE",))):
        return None
    keys, key = _covered(windows, grain, dated), partition_of(column, grain)
    outside = f"{key} is null or {key} not between {sql.text(keys[0])} and {sql.text(keys[-1])}" if keys else "true"
    if not keys or windows.space.rows(f"from {whole.rows} where {outside} limit 1"):
        return None
    sample = replace(whole, rows=f"(select *, {key} as {PARTITION} from {whole.rows})", grain=grain, partitions=keys)
    # dbt builds a batch again for `lookback` batches. A row may come that late, or be dated that far ahead.
    reach = microbatch.lookback(config)
    checked = _check(windows, product, sample, key, window := Window(reach, reach))
    windows.samples[product] = sample
    return ProposedWindow(column.name, window if checked else None, checked, sample)


def _covered(windows: Windows, grain: Grain, dated: list[TableSample]) -> tuple[str, ...]:
    """Return the partitions that the inputs reach into, unless one of them would wait for more."""
    own = dated[0].grain
    if not own or not dated[0].partitions or any(each.grain is not own for each in dated):
        return ()
    start, last = _CALENDAR.begins_on(windows.start), dated[0].partitions[-1]
    reached = _CALENDAR.overlapping(grain, _CALENDAR.period(own, last)).last
    end = _CALENDAR.overlapping(own, _CALENDAR.period(grain, reached)).last
    needed = tuple(own.keys(_CALENDAR.key_at(own, start), end))
    is_whole = all(each.partitions == needed for each in dated)
    return tuple(grain.keys(_CALENDAR.key_at(grain, start), reached)) if is_whole else ()


def _check(windows: Windows, product: str, sample: TableSample, key: str, window: Window) -> int:
    """Return how many partitions were built again from the window alone, or 0 as soon as one differs."""
    graph, samples, grain = windows.graph, windows.samples, sample.grain
    inside, met = graph.walk_up(graph.parents(product), samples)
    if not grain or product not in windows.compiled or microbatch.reads_itself(graph.code(product)):
        return 0
    if not all(map(windows.is_plain, inside)):
        return 0
    begin = grain.key(datetime.fromisoformat(graph.nodes[product]["config"]["begin"]))
    begun = [key for key in sample.partitions if key >= begin]
    keys = begun[:: -1 - (max(len(begun), 1) - 1) // _MOST_CHECKED]
    try:
        with suppress(EngineError):
            for node in windows.models(inside):
                windows.session.bind(graph.relation(node), f"(\n{windows.compiled[node]}\n)")
            for own in keys:
                period = _CALENDAR.period(grain, own, window.before, window.after)
                for node in (node for node in met if samples[node].grain):
                    within = _within(_CALENDAR.overlapping(samples[node].grain, period))
                    windows.session.bind(graph.relation(node), samples[node].for_dbt(within))
                bounds = (grain.start(each).replace(tzinfo=UTC) for each in (own, grain.shift(own, 1)))
                built = f"(\n{microbatch.for_batch(windows.compiled[product], *bounds)}\n)"
                expected = sample.for_dbt(_within(KeyRange(own, own)))
                if differ(windows.space, f"(from {built} where {key} = {sql.text(own)})", expected):
                    return 0
            return len(keys)
        return 0
    finally:
        for node in met:
            windows.session.bind(graph.relation(node), samples[node].for_dbt())


def _within(keys: KeyRange) -> str:
    return f"{PARTITION} between {sql.text(keys.first)} and {sql.text(keys.last)}"
