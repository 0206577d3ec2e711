"""Which columns are compared and how, decided from the two sides' types alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tidegate.engines.compare import types
from tidegate.engines.compare.column_pairs import ColumnPair, SideName
from tidegate.engines.compare.options import CompareOptions
from tidegate.errors import TidegateError, suggest
from tidegate.project.contracts.comparison_settings import Tolerance
from tidegate.project.contracts.tables import Column

# Each side's column names and types.
Shapes = Mapping[SideName, Mapping[str, str]]


@dataclass(frozen=True)
class ComparePlan:
    keys: tuple[ColumnPair, ...]
    values: tuple[ColumnPair, ...]
    missing_columns: tuple[str, ...]
    extra_columns: tuple[str, ...]

    @property
    def pairs(self) -> tuple[ColumnPair, ...]:
        return (*self.keys, *self.values)

    @property
    def naming(self) -> tuple[ColumnPair, ...]:
        """The columns that tell one difference from another."""
        return self.keys or self.values


def make_plan(shapes: Shapes, key: Sequence[str], options: CompareOptions) -> ComparePlan:
    left, right = shapes["left"], shapes["right"]
    for name in key:
        require(shapes, name, "key column")
    known = {*left, *right}
    for name in options.columns or ():
        if name not in known:
            raise TidegateError(f"Neither side has a column {name}. {suggest(name, known)}")
    known.update(column.name for column in options.declared)
    for name in (*options.ignore, *options.tolerance):
        if name not in known:
            raise TidegateError(f"Neither side has a column {name}. {suggest(name, known)}")

    def wanted(name: str) -> bool:
        return name not in key and name not in options.ignore and (options.columns is None or name in options.columns)

    plan = ComparePlan(
        keys=tuple(_pair(shapes, name, options, in_key=True) for name in dict.fromkeys(key)),
        values=tuple(_pair(shapes, name, options, in_key=False) for name in left if name in right and wanted(name)),
        missing_columns=tuple(name for name in left if name not in right and wanted(name)),
        extra_columns=tuple(name for name in right if name not in left and wanted(name)),
    )
    if not plan.pairs:
        raise TidegateError(
            f"The two sides have no column to compare. The left has {', '.join(left)}; the right has "
            f"{', '.join(right)}. Give them the same names, or list aliases in a contract."
        )
    if not key and any(pair.tolerance.tolerance or pair.tolerance.relative_tolerance for pair in plan.values):
        raise TidegateError("A tolerance needs a key to pair rows by. Name the key, or round the numbers instead.")
    return plan


def require(shapes: Shapes, name: str, role: str) -> None:
    for hand, shape in shapes.items():
        if name not in shape:
            raise TidegateError(f"The {hand} side has no {role} {name}. {suggest(name, shape)}")


def declared_column(name: str, options: CompareOptions) -> Column:
    column = next((column for column in options.declared if column.name == name), Column(name))
    return replace(column, timezone=options.timezone or column.timezone)


def _pair(shapes: Shapes, name: str, options: CompareOptions, *, in_key: bool) -> ColumnPair:
    own = {hand: shape[name] for hand, shape in shapes.items()}
    column = declared_column(name, options)
    column = replace(column, type=types.common(own["left"], own["right"], column.type))
    tolerance = options.tolerance.get(name, Tolerance())
    if types.is_number(column.type) and not in_key:
        tolerance = tolerance.over(options.numbers)
    elif tolerance != Tolerance():
        reason = "is part of the key, which is matched exactly" if in_key else "does not hold plain numbers"
        remedy = "Remove that setting." if in_key else "Remove that setting, or declare its type in a contract."
        raise TidegateError(f"{name} {reason}, so it takes no tolerance, rounding or factor. {remedy}")
    return ColumnPair(column, own, tolerance, options.scaled)
