"""SQL that makes one column of the two sides comparable.

A value that the common type cannot hold exactly keeps its own text, so a conversion never hides a difference.
"""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from tidegate import sql
from tidegate.engines.compare import types
from tidegate.engines.dialect import SqlDialect
from tidegate.engines.readers.values import conversions
from tidegate.project.contracts.comparison_settings import PLACES, Tolerance
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column

SideName = Literal["left", "right"]
HANDS: tuple[SideName, SideName] = ("left", "right")


@dataclass(frozen=True)
class ColumnPair:
    # Its type is the common one.
    column: Column
    own_types: dict[SideName, str]
    tolerance: Tolerance
    scaled: SideName

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def is_number(self) -> bool:
        return types.is_number(self.column.type)

    @property
    def is_exact(self) -> bool:
        """Whether its values are compared as they are, in SQL that every engine runs."""
        fits = all(types.always_fits(type, self.column.type) for type in self.own_types.values())
        is_simple = self.is_number or types.is_moment(self.column.type) or self.column.type in ("VARCHAR", "BOOLEAN")
        return fits and is_simple and self.tolerance == Tolerance()

    def factor(self, hand: SideName) -> Decimal:
        return self.tolerance.factor if self.tolerance.factor and hand == self.scaled else Decimal(1)

    def identity(self, hand: SideName, value: str) -> str:
        """Give what is equal on both sides exactly when their values are, tolerances aside."""
        own = self.own_types[hand]
        text = f"{value}::VARCHAR" if own == "JSON" else conversions.as_text(value, own)
        if self.tolerance.factor or self.tolerance.round is not None:
            # A number too large to scale must not pass for its unscaled twin.
            mark = f"case when isfinite(try_cast({text} as DOUBLE)) then ' x {self.factor(hand):f}' else '' end"
            unadjusted = f"{text} || {mark}" if self.tolerance.factor else text
            return f"coalesce({self._adjusted(hand, value)}::VARCHAR, {unadjusted})"
        if all(types.always_fits(type, self.column.type) for type in self.own_types.values()):
            return value if own == self.column.type else f"cast({value} as {self.column.type})"
        if self.column.type == "VARCHAR":
            return text
        converted = converted_to(self.column, value, own)
        # Adding zero turns -0.0 into 0.0.
        return f"coalesce((({converted}){' + 0' if self.column.type == 'DOUBLE' else ''})::VARCHAR, {text})"

    def differs(self, left: str, right: str) -> str:
        unlike = f"({self.identity('left', left)} is distinct from {self.identity('right', right)})"
        forgiven = []
        if self.tolerance.tolerance:
            gap = f"abs({self._adjusted('left', left)} - {self._adjusted('right', right)})"
            forgiven.append(f"try({gap} <= {_literal(self.tolerance.tolerance)})")
        if self.tolerance.relative_tolerance:
            first, second = self._double("left", left), self._double("right", right)
            # The sliver keeps a value that lies right on the limit inside it, whichever way the doubles round.
            limit = f"abs({first}) * ({float(self.tolerance.relative_tolerance)!r}::DOUBLE * (1 + 1e-12))"
            forgiven.append(f"(isfinite({first}) and abs({first} - {second}) <= {limit})")
        if not forgiven:
            return unlike
        return f"case when {unlike} then not coalesce({' or '.join(forgiven)}, false) else false end"

    def total(self, dialect: SqlDialect, hand: SideName) -> str:
        """Give the sum of a side's own column, before its factor."""
        value, own = sql.name(self.name), self.own_types[hand]
        if types.digits(own):
            return dialect.total(value)
        if types.is_number(own) or self.column.type == "DOUBLE":
            return dialect.float_total(f"try_cast({value} as DOUBLE)")
        return dialect.total(self._exact(hand, value))

    @property
    def _places(self) -> int:
        sizes = [types.digits(type) for type in self.own_types.values()]
        return max(*(size[1] if size else PLACES for size in sizes), _places_of(self.tolerance.tolerance))

    def _exact(self, hand: SideName, value: str) -> str:
        """Give a decimal, in which 1.01 - 1 is 0.01. A float counts as its shortest text."""
        own, target = self.own_types[hand], types.decimal(types.DIGITS, self._places)
        if types.is_text(own):
            return converted_to(replace(self.column, type=target), value, own)
        return f"try_cast({value}{'' if types.digits(own) else '::VARCHAR'} as {target})"

    def _adjusted(self, hand: SideName, value: str) -> str:
        number = self._exact(hand, value)
        if self.tolerance.factor:
            target = types.decimal(types.DIGITS, min(self._places + _places_of(self.tolerance.factor), types.DIGITS))
            number = f"try(({number} * {_literal(self.factor(hand))})::{target})"
        return number if self.tolerance.round is None else f"try(round({number}, {self.tolerance.round}))"

    def _double(self, hand: SideName, value: str) -> str:
        if self.tolerance.factor or self.tolerance.round is not None:
            return f"{self._adjusted(hand, value)}::DOUBLE"
        own = self.own_types[hand]
        if types.is_text(own):
            return f"({converted_to(replace(self.column, type='DOUBLE'), value, own)})"
        return f"{value}::VARCHAR::DOUBLE"


def converted_to(column: Column, value: str, type: str) -> str:
    """Give a value in a column's type, or NULL where that would change it."""
    if types.is_text(type):
        return conversions.from_text(f"{value}::VARCHAR", column, Dialect())
    return conversions.from_typed(value, type, column)


def _places_of(number: Decimal | None) -> int:
    return len(f"{number or 0:f}".partition(".")[2].rstrip("0"))


def _literal(number: Decimal) -> str:
    return f"'{number:f}'::{types.decimal(len(str(int(number))), _places_of(number))}"
