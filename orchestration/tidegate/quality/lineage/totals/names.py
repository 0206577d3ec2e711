"""What a number column's name says of it. Pure."""

import re
from enum import StrEnum


class Measure(StrEnum):
    SUM = "sum"
    # An average, a ratio, a price or a running total: its rows can be averaged, and their sum means nothing.
    MEAN = "mean"
    # An id, a code or a year.
    LABEL = "label"


_IDENTIFIERS = {"id", "key", "sk", "pk", "fk", "uuid", "sku", "no", "nr", "num", "number", "code"}
_LABELS = {
    *("line", "seq", "sequence", "position", "rank", "version", "status", "type", "tier", "level", "priority"),
    *("zip", "zipcode", "postcode", "phone", "fips", "ean", "lat", "latitude", "lon", "lng", "longitude"),
    *("at", "ts", "date", "timestamp", "epoch"),
}
_PERIODS = {"year", "yr", "fy", "quarter", "month", "week", "weekday", "dow", "day", "hour", "period"}
_NOT_IDS = ("paid", "bid", "valid", "void", "covid", "liquid", "solid", "fluid", "acid", "grid", "hybrid")
_AVERAGES = {
    *("avg", "average", "mean", "median", "min", "minimum", "max", "maximum", "stddev", "std", "percentile"),
    *("ratio", "rate", "pct", "percent", "percentage", "share", "per", "aov", "arpu", "ctr", "cpc"),
    *("cumulative", "running", "rolling", "ytd", "mtd"),
}
_READINGS = {"price", "age", "score", "rating", "index", "temperature", "temp", "humidity", "pressure", "speed"}
# What readers look at first comes first.
_AMOUNTS = (
    {"revenue", "profit", "income", "turnover", "gmv"},
    {"sales", "amount", "total", "sum", "value", "cost", "spend", "net", "gross"},
    {"count", "cnt", "qty", "quantity", "units"},
)


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def by_name(name: str, by_sql: Measure | None = None) -> Measure | None:
    """Its SQL outweighs its name, unless the name says that it is an average. None where neither tells."""
    parts = words(name)
    first, last = parts[0], parts[-1]
    if "%" in name or not _AVERAGES.isdisjoint(parts):
        return Measure.LABEL if last in _IDENTIFIERS else Measure.MEAN
    if by_sql:
        return by_sql
    if len(parts) > 1 and first in ("n", "no", "num", "number"):
        return Measure.SUM
    if first == "id" or last in _IDENTIFIERS or (last.endswith("id") and not last.endswith(_NOT_IDS)):
        return Measure.LABEL
    if "unit" in parts and len(parts) > 1 and "count" not in parts:
        return Measure.MEAN
    if rank(name) < len(_AMOUNTS) and (last not in _LABELS | _PERIODS or len(parts) > 2):
        return Measure.SUM
    if last in _LABELS | _PERIODS or first in _PERIODS:
        return Measure.LABEL
    return None if _READINGS.isdisjoint(parts) else Measure.MEAN


def adds_up(name: str) -> bool:
    """For a column of which only the name is known."""
    return by_name(name) in (Measure.SUM, None)


def rank(name: str) -> int:
    """The lower, the likelier that it is the figure which readers care about."""
    parts = words(name)
    return next((place for place, known in enumerate(_AMOUNTS) if not known.isdisjoint(parts)), len(_AMOUNTS))
