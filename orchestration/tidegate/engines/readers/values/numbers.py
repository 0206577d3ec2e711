"""SQL that reads numbers exactly, and gives NULL where it would have to round or guess."""

import re

from tidegate import sql
from tidegate.engines.readers.values.expressions import let, matches, replaced, trimmed
from tidegate.project.contracts.dialect import DecimalSeparator

_SIGN = "[-+]?"
_LOOK_ALIKES = {"\u2212": "-", **{chr(ord(plain) + 0xFEE0): plain for plain in "0123456789+-.,"}}
_GAPS = " '\u2019\u00a0\u202f"
# Excel rounds whole numbers of twelve digits or more to the likes of 1.23457E+11 when it saves a CSV file.
_ROUNDED_EXPONENT = 11


def scale(type: str) -> int | None:
    """Return the places that a numeric type keeps, or None for a float."""
    if type == "DOUBLE":
        return None
    places = re.search(r",\s*(\d+)\)", type)
    return int(places[1]) if places else 0


def tidied(text: str) -> str:
    """Give a number ASCII digits and a leading minus, where a ledger would write (5) or 5-."""
    wide, plain = "".join(_LOOK_ALIKES), "".join(_LOOK_ALIKES.values())
    ascii = f"translate({trimmed(text)}, {sql.text(wide)}, {sql.text(plain)})"
    return replaced(ascii, r"^(?:\((\d.*)\)|(\d.*)-)$", r"-\1\2")


def pattern(separator: DecimalSeparator | None) -> str:
    """Match numbers written with a decimal separator. With None, a point is the separator and commas are refused."""
    point = re.escape(separator or ".")
    other = {".": ",", ",": ".", None: ""}[separator]
    # A leading zero is left unmatched: it marks a code, and a number would lose it.
    wholes = ["0", r"[1-9]\d*", rf"[1-9]\d{{0,2}}([{_GAPS}]\d{{3}})+"]
    if other:
        wholes.append(rf"[1-9]\d{{0,2}}([{other}]\d{{3}})+")
    if other == ",":
        wholes.append(r"[1-9]\d?(,\d\d)+,\d{3}")  # lakhs and crores
    return rf"{_SIGN}(({'|'.join(wholes)})({point}\d*)?|{point}\d+)([eE][-+]?\d{{1,3}})?"


def two_way(mark: str) -> str:
    """Match the numbers in which a mark could set off either thousands or decimals."""
    return rf"{_SIGN}[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def from_text(text: str, type: str, separator: DecimalSeparator | None) -> str:
    places = scale(type)
    marks = {".": ",", ",": ".", None: ""}[separator] + _GAPS + "+"
    plain = f"translate(_number, {sql.text((separator or '.') + marks)}, '.')"
    readable = matches("_number", pattern(separator))
    if separator is None and places is not None and places < 3:
        # Three places are more than the column keeps, so 1.500 may well be fifteen hundred.
        readable += f" and not {matches('_number', two_way('.'))}"
    general = let("_number", tidied(text), f"case when {readable} then {from_plain(plain, type, complete=True)} end")
    if separator == ",":
        return general
    fraction = "" if places == 0 else rf"(\.\d{{1,{places or 30}}})?"
    usual = matches(text, r"-?(0|[1-9]\d{0,14})" + fraction)
    return f"case when {usual} then try_cast({text} as {type}) else {general} end"


def from_plain(text: str, type: str, complete: bool = False) -> str:
    """Convert a number that is spelled as in JSON. With `complete`, a large one must spell out all of its digits."""
    places = scale(type)
    if places is None:
        return let("_plain", text, let("_double", "try_cast(_plain as DOUBLE)", _faithful_double()))
    parts = r"regexp_extract(_plain, '^-?(\d*)\.?(\d*)(?:[eE]([-+]?\d+))?$', ['whole', 'fraction', 'exponent'])"
    exponent = "coalesce(try_cast(_parts.exponent as BIGINT), 0)"
    digits = "rtrim(_parts.whole || _parts.fraction, '0')"
    fits = f"length({digits}) - length(_parts.whole) - {exponent} <= {places}"
    if complete:
        fits += f" and ({exponent} < {_ROUNDED_EXPONENT} or {exponent} <= length(_parts.fraction))"
    body = (
        f"case when _parts.whole || _parts.fraction = '' then null when {digits} = '' then 0::{type} "
        f"when {fits} then try_cast(_plain as {type}) end"
    )
    return let("_plain", text, let("_parts", parts, body))


def _faithful_double() -> str:
    vanished = f"_double = 0 and {matches('_plain', '[^eE]*[1-9].*')}"
    long_whole = matches("_plain", r"-?\d{16,}")
    shortest = replaced("_double::VARCHAR", r"e.*|[-.]", "")
    # A long whole number must be what the double is, or what it prints as.
    changed = f"printf('%.0f', _double) <> _plain and rtrim({shortest}, '0') <> trim(_plain, '-0')"
    return f"case when isfinite(_double) and not ({vanished}) and not ({long_whole} and {changed}) then _double end"


def from_float(value: str, type: str) -> str:
    """Convert a FLOAT or DOUBLE by its shortest text, forgiving the noise that float arithmetic leaves."""
    double = f"({value})::VARCHAR::DOUBLE"
    places = scale(type)
    if places is None:
        return double
    # Noise is tiny both against the value and against the last place kept.
    noise = f"least(greatest(abs(_float), 1e-{places}) * 1e-12, 1e-{places + 3})"
    exact = f"case when abs(_float - _rounded::VARCHAR::DOUBLE) <= {noise} then _rounded end"
    return let("_float", double, let("_rounded", f"try_cast(_float::VARCHAR as {type})", exact))
