"""Comparing two relations by key."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal

from tidegate import sql
from tidegate.engines.errors import BadData
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.values.conversions import short_name
from tidegate.engines.workspace import Workspace
from tidegate.quality.compare import difference_rows, periods, types
from tidegate.quality.compare.column_pairs import HANDS, ColumnPair, SideName
from tidegate.quality.compare.matching import differences
from tidegate.quality.compare.options import CompareOptions
from tidegate.quality.compare.plan import ComparePlan, declared_column, make_plan, require
from tidegate.quality.compare.results import ColumnSummary, Comparison, DifferenceKind

_EXACTLY = CompareOptions()
_UNROUNDED = Context(prec=100)


@dataclass(frozen=True)
class _Totals:
    rows: int
    nulls: dict[str, int]
    sums: dict[str, Decimal | None]


def compare(
    workspace: LocalWorkspace, left: str, right: str, key: Sequence[str], options: CompareOptions = _EXACTLY
) -> Comparison:
    """Compare two relations, each of which can follow `from`. With an empty key, their rows count as multisets.

    Columns are paired by name, and Tidegate's own are left out. NULL equals NULL, in keys too. Each relation is read
    several times and must give the same rows each time.
    """
    relations: dict[SideName, str] = {"left": left, "right": right}
    shapes = {hand: shape_of(workspace, relation) for hand, relation in relations.items()}
    plan = make_plan(shapes, key, options)
    if options.export:
        difference_rows.check_export(options.export)
    if span := options.period:
        require(shapes, span.column, "period column")
        column = declared_column(span.column, options)
        relations = {hand: periods.within(relations[hand], span, column, shapes[hand][span.column]) for hand in HANDS}
    return _compare(workspace, plan, relations, options)


def compare_on(
    space: Workspace, left: str, right: str, key: Sequence[str], options: CompareOptions = _EXACTLY
) -> Comparison:
    if not space.capabilities.rows_are_local:
        left, right = (sql.read_parquet([space.fetch(rows)]) for rows in (left, right))
    return compare(space.local, left, right, key, options)


def _compare(
    workspace: LocalWorkspace, plan: ComparePlan, relations: dict[SideName, str], options: CompareOptions
) -> Comparison:
    key = plan.keys
    totals = {hand: _totals(workspace, plan, hand, relations[hand]) for hand in HANDS}
    rows = {hand: totals[hand].rows for hand in HANDS}
    with differences(workspace, plan, relations, rows, may_narrow=options.may_narrow) as found:
        size = "count(*)" if key else "sum(abs(nl - nr))"
        counts = dict(workspace.rows(f"select kind, {size} from {found} group by kind"))
        flags = {pair.name: f"d{index}" for index, pair in enumerate(plan.values) if key}
        tallies = ", ".join(f"count(*) filter ({test})" for test in ("kind = 'duplicate' and unequal", *flags.values()))
        unequal_duplicates, *changes = workspace.row(f"select {tallies} from {found}")
        samples = tuple(
            sample
            for kind in DifferenceKind
            if kind in counts
            for sample in difference_rows.samples(workspace, plan, found, kind, options.samples)
        )
        if options.export:
            difference_rows.export(workspace, plan, found, options.export, options.mask)
    changed, left, right = dict(zip(flags, changes, strict=True)), totals["left"], totals["right"]
    return Comparison(
        left_rows=left.rows,
        right_rows=right.rows,
        missing=counts.get(DifferenceKind.MISSING, 0),
        extra=counts.get(DifferenceKind.EXTRA, 0),
        changed=counts.get(DifferenceKind.CHANGED, 0),
        duplicate_keys=counts.get(DifferenceKind.DUPLICATE, 0),
        unequal_duplicates=unequal_duplicates,
        key=tuple(pair.name for pair in plan.keys),
        columns=tuple(_summary(pair, changed.get(pair.name, 0), left, right) for pair in plan.pairs),
        missing_columns=plan.missing_columns,
        extra_columns=plan.extra_columns,
        retyped_columns=tuple(pair.name for pair in plan.pairs if pair.own_types["left"] != pair.own_types["right"]),
        samples=samples,
    )


def shape_of(workspace: LocalWorkspace, relation: str) -> dict[str, str]:
    columns = workspace.columns(relation).items()
    return {name: short_name(type) for name, type in columns if not name.startswith(sql.RESERVED_PREFIX)}


def _totals(workspace: LocalWorkspace, plan: ComparePlan, hand: SideName, relation: str) -> _Totals:
    # Apart from the sums, so that Parquet's own statistics can answer.
    counts = ", ".join(f"count({sql.name(pair.name)})" for pair in plan.pairs)
    rows, *filled = workspace.row(f"select count(*), {counts} from {relation}")
    nulls = {pair.name: rows - count for pair, count in zip(plan.pairs, filled, strict=True)}
    return _Totals(rows, nulls, _sums(workspace, [pair for pair in plan.values if pair.is_number], hand, relation))


def _sums(
    workspace: LocalWorkspace, pairs: Sequence[ColumnPair], hand: SideName, relation: str
) -> dict[str, Decimal | None]:
    if not pairs:
        return {}
    try:
        totals = workspace.row(f"select {', '.join(f'{pair.total(hand)}::VARCHAR' for pair in pairs)} from {relation}")
    except BadData:
        # A sum of more than 38 digits is left out, and the comparison goes on.
        if len(pairs) == 1:
            return {}
        return {name: total for pair in pairs for name, total in _sums(workspace, [pair], hand, relation).items()}
    sums: dict[str, Decimal | None] = {}
    for pair, text in zip(pairs, totals, strict=True):
        total = _UNROUNDED.multiply(Decimal(text or 0), pair.factor(hand))
        sums[pair.name] = total if types.digits(pair.own_types[hand]) else total.normalize(_UNROUNDED)
    return sums


def _summary(pair: ColumnPair, changed: int, left: _Totals, right: _Totals) -> ColumnSummary:
    name = pair.name
    return ColumnSummary(
        name,
        pair.own_types["left"],
        pair.own_types["right"],
        changed,
        left_nulls=left.nulls[name],
        right_nulls=right.nulls[name],
        left_sum=left.sums.get(name),
        right_sum=right.sums.get(name),
    )
