"""What engines spell differently. The rest of an operation's SQL is standard, with names in double quotes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

from tidegate import sql


class SqlDialect(ABC):
    """Types are named as contracts name them. Every other argument is SQL, unless it is said to be plain text."""

    @abstractmethod
    def text(self, plain: str) -> str: ...

    @abstractmethod
    def type(self, type: str) -> str: ...

    @abstractmethod
    def as_text(self, value: str) -> str:
        """Give the text that messages show. It is the same on every engine."""

    @abstractmethod
    def instant(self, zone: str, wall_time: str) -> str:
        """Give the instant at which a zone's clocks show a time. Both are plain text."""

    @abstractmethod
    def matches(self, text: str, pattern: str) -> str:
        """Tell whether a pattern, which is plain text in RE2's syntax, is found anywhere."""

    @abstractmethod
    def has_key(self, map: str, key: str) -> str: ...

    @abstractmethod
    def total(self, number: str) -> str:
        """Give a sum that may outgrow its column's type."""

    @abstractmethod
    def mean(self, number: str) -> str:
        """Give a float, even of decimals."""

    @abstractmethod
    def float_total(self, number: str) -> str:
        """Give a sum of floats, with as little rounding as the engine can manage."""

    @abstractmethod
    def hash(self, values: Iterable[str]) -> str:
        """Give 64 bits that are equal for equal values. They are the engine's own, so never store them."""

    def texts(self, plain: Iterable[str]) -> str:
        return ", ".join(map(self.text, plain))

    def cast(self, value: str, type: str) -> str:
        return f"cast({value} as {self.type(type)})"

    def literal(self, plain: str, type: str) -> str:
        return self.cast(self.text(plain), type)


class _DuckDB(SqlDialect):
    def text(self, plain: str) -> str:
        return sql.text(plain)

    def type(self, type: str) -> str:
        return type

    def as_text(self, value: str) -> str:
        return f"({value})::varchar"

    def instant(self, zone: str, wall_time: str) -> str:
        return f"timezone({sql.text(zone)}, {sql.text(wall_time)}::timestamp)"

    def matches(self, text: str, pattern: str) -> str:
        return f"regexp_matches({text}, {sql.text(pattern)})"

    def has_key(self, map: str, key: str) -> str:
        return f"map_contains({map}, {key})"

    def total(self, number: str) -> str:
        return f"sum({number})"

    def mean(self, number: str) -> str:
        return f"avg({number})"

    def float_total(self, number: str) -> str:
        return f"fsum({number})"

    def hash(self, values: Iterable[str]) -> str:
        return f"hash({', '.join(values)})"


DUCKDB = _DuckDB()
