"""Comparing two relations by key."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from pathlib import Path

from tidegate import sql
from tidegate.engines.compare import difference_rows, periods, types
from tidegate.engines.compare.column_pairs import HANDS, ColumnPair, SideName
from tidegate.engines.compare.matching import differences
from tidegate.engines.compare.options import EXACTLY, CompareOptions
from tidegate.engines.compare.plan import ComparePlan, declared_column, make_plan, require
from tidegate.engines.compare.results import ColumnSummary, Comparison, DifferenceKind
from tidegate.engines.errors import BadData
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.values.conversions import short_name
from tidegate.engines.session import SqlSession

_UNROUNDED = Context(prec=100)


@dataclass(frozen=True)
class _Totals:
    rows: int
    nulls: dict[str, int]
    sums: dict[str, Decimal | None]


def compare(
    session: SqlSession, left: str, right: str, key: Sequence[str], options: CompareOptions = EXACTLY
) -> Comparison:
    """Compare two relations, each of which can follow `from`. With an empty key, their rows count as multisets.

    Columns are paired by name, and Tidegate's own are left out. NULL equals NULL, in keys too. Each relation is read
    several times and must give the same rows each time. Unless it `is_exact`, the session has to be DuckDB's.
    """
    relations: dict[SideName, str] = {"left": left, "right": right}
    shapes = {hand: shape_of(session, relation) for hand, relation in relations.items()}
    plan = make_plan(shapes, key, options)
    if options.export:
        difference_rows.check_export(options.export)
    if span := options.period:
        require(shapes, span.column, "period column")
        column = declared_column(span.column, options)
        relations = {hand: periods.within(relations[hand], span, column, shapes[hand][span.column]) for hand in HANDS}
    return _compare(session, plan, relations, options)


def compare_files(
    key: Sequence[str], options: CompareOptions, local: LocalWorkspace, sides: Sequence[Sequence[Path]]
) -> Comparison:
    return compare(local, local.files(sides[0]), local.files(sides[1]), key, options)


def is_exact(session: SqlSession, left: str, right: str, key: Sequence[str], options: CompareOptions) -> bool:
    """Tell whether it needs no tolerance, conversion, period or export, so that any engine can run it."""
    plan = make_plan({"left": shape_of(session, left), "right": shape_of(session, right)}, key, options)
    return not options.export and not options.period and all(pair.is_exact for pair in plan.pairs)


def _compare(
    session: SqlSession, plan: ComparePlan, relations: dict[SideName, str], options: CompareOptions
) -> Comparison:
    totals = {hand: _totals(session, plan, hand, relations[hand]) for hand in HANDS}
    rows = {hand: totals[hand].rows for hand in HANDS}
    with differences(session, plan, relations, rows, may_narrow=options.may_narrow) as found:
        size = "1" if plan.keys else "abs(nl - nr)"
        flags = {pair.name: f"d{index}" for index, pair in enumerate(plan.values) if plan.keys}
        tests = [*(f"kind = '{kind}'" for kind in DifferenceKind), "kind = 'duplicate' and unequal", *flags.values()]
        tallies = ", ".join(f"coalesce(sum(case when {test} then {size} end), 0)" for test in tests)
        tallied = session.row(f"select {tallies} from {found}")
        counts = dict(zip(DifferenceKind, tallied, strict=False))
        unequal_duplicates, *changes = tallied[len(counts) :]
        wanted = {kind: most for kind, count in counts.items() if (most := min(count, options.samples))}
        samples = tuple(difference_rows.samples(session, plan, found, wanted))
        if options.export:
            assert isinstance(session, LocalWorkspace)
            difference_rows.export(session, plan, found, options.export, options.mask)
    changed, left, right = dict(zip(flags, changes, strict=True)), totals["left"], totals["right"]
    return Comparison(
        left_rows=left.rows,
        right_rows=right.rows,
        missing=counts[DifferenceKind.MISSING],
        extra=counts[DifferenceKind.EXTRA],
        changed=counts[DifferenceKind.CHANGED],
        duplicate_keys=counts[DifferenceKind.DUPLICATE],
        unequal_duplicates=unequal_duplicates,
        key=tuple(pair.name for pair in plan.keys),
        columns=tuple(_summary(pair, changed.get(pair.name, 0), left, right) for pair in plan.pairs),
        missing_columns=plan.missing_columns,
        extra_columns=plan.extra_columns,
        retyped_columns=tuple(pair.name for pair in plan.pairs if pair.own_types["left"] != pair.own_types["right"]),
        samples=samples,
    )


def shape_of(session: SqlSession, relation: str) -> dict[str, str]:
    columns = session.columns(relation).items()
    return {name: short_name(type) for name, type in columns if not name.startswith(sql.RESERVED_PREFIX)}


def _totals(session: SqlSession, plan: ComparePlan, hand: SideName, relation: str) -> _Totals:
    # Apart from the sums, so that Parquet's own statistics can answer.
    counts = ", ".join(f"count({sql.name(pair.name)})" for pair in plan.pairs)
    rows, *filled = session.row(f"select count(*), {counts} from {relation}")
    nulls = {pair.name: rows - count for pair, count in zip(plan.pairs, filled, strict=True)}
    return _Totals(rows, nulls, _sums(session, [pair for pair in plan.values if pair.is_number], hand, relation))


def _sums(session: SqlSession, pairs: Sequence[ColumnPair], hand: SideName, relation: str) -> dict[str, Decimal | None]:
    if not pairs:
        return {}
    summed = ", ".join(session.dialect.cast(pair.total(session.dialect, hand), "VARCHAR") for pair in pairs)
    try:
        totals = session.row(f"select {summed} from {relation}")
    except BadData:
        # A sum of more than 38 digits is left out, and the comparison goes on.
        if len(pairs) == 1:
            return {}
        return {name: total for pair in pairs for name, total in _sums(session, [pair], hand, relation).items()}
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
