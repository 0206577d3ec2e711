"""The type in which two differently typed columns meet."""

import re

_INTEGER_DIGITS = {"TINYINT": 3, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 20, "HUGEINT": 39}
_FLOATS = ("FLOAT", "DOUBLE")
_WALL_TIMES = ("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS")
DIGITS = 38


def digits(type: str) -> tuple[int, int] | None:
    """Return how many digits an exact number can have before and after its point."""
    if decimal := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", type):
        return int(decimal[1]) - int(decimal[2]), int(decimal[2])
    whole = _INTEGER_DIGITS.get(type.removeprefix("U"))
    return (whole, 0) if whole else None


def is_number(type: str) -> bool:
    return type in _FLOATS or digits(type) is not None


def is_text(type: str) -> bool:
    return type == "VARCHAR" or (type.startswith("ENUM(") and type.endswith(")"))


def is_moment(type: str) -> bool:
    return type in ("DATE", "TIMESTAMPTZ", *_WALL_TIMES)


def decimal(whole: int, places: int) -> str:
    return f"DECIMAL({min(whole + places, DIGITS)},{places})"


def readable(type: str) -> str:
    """Return the contract type in which text is read to meet a column of this type."""
    if type in _FLOATS:
        return "DOUBLE"
    if size := digits(type):
        return "BIGINT" if type in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT") else decimal(*size)
    if type in _WALL_TIMES:
        return "TIMESTAMP"
    return type if type in ("BOOLEAN", "DATE", "TIME", "TIMESTAMPTZ") else "VARCHAR"


def common(left: str, right: str, declared: str = "VARCHAR") -> str:
    if is_text(left) and is_text(right):
        return readable(declared)
    if left == right:
        return left
    if is_text(left) or is_text(right):
        return readable(right if is_text(left) else left)
    if (first := digits(left)) and (second := digits(right)):
        return decimal(max(first[0], second[0]), max(first[1], second[1]))
    if is_number(left) and is_number(right):
        return "DOUBLE"
    if is_moment(left) and is_moment(right):
        return "TIMESTAMPTZ" if "TIMESTAMPTZ" in (left, right) else "TIMESTAMP"
    return "BOOLEAN" if "BOOLEAN" in (left, right) else "VARCHAR"


def always_fits(type: str, target: str) -> bool:
    """Whether a plain cast keeps every value."""
    if (own := digits(type)) and (room := digits(target)):
        return own[0] <= room[0] and own[1] <= room[1]
    return type == target
