"""SQL that reads dates and times exactly, and gives NULL where it would have to drop a part or guess."""

from tidegate import sql
from tidegate.engines.readers.values.expressions import let, matches, replaced, trimmed
from tidegate.project.contracts.dialect import DateOrder
from tidegate.project.contracts.tables import YEAR_FROM_2000, Column

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_CLOCK = r"([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6}0*)?)?"
_OFFSET = r"[-+](?:0\d|1[0-5])(?::?[0-5]\d)?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:[ \x{a0}\x{202f}]?[ap]\.?m\.?)?"
_PARTS = rf"(?i)^(.+?)(?:(?:t|,? +)({_CLOCK}) ?(z|utc|gmt|(?:utc|gmt)?{_OFFSET})?)?$"

# Dates are matched in lower case, with a single space in place of each run of punctuation.
_NUMBER, _YEAR, _WORD = r"\d\d?", r"[1-9]\d{3}", "[a-z]+"
_PLAIN_DATES = {
    f"{_YEAR} {_NUMBER} {_NUMBER}": ["%Y %m %d"],
    r"(19|20)\d{6}": ["%Y%m%d"],
    f"{_NUMBER} {_WORD} {_YEAR}": ["%d %b %Y", "%d %B %Y"],
    f"{_NUMBER}{_WORD}{_YEAR}": ["%d%b%Y"],
    f"{_WORD} {_NUMBER} {_YEAR}": ["%b %d %Y", "%B %d %Y"],
    f"{_YEAR} {_WORD} {_NUMBER}": ["%Y %b %d", "%Y %B %d"],
    rf"{_NUMBER} {_WORD} \d\d": ["%d %b %y", "%d %B %y"],
    rf"{_WORD} {_NUMBER} \d\d": ["%b %d %y", "%B %d %y"],
}
_ORDERED_DATES: dict[DateOrder | None, dict[str, list[str]]] = {
    "dmy": {f"{_NUMBER} {_NUMBER} {_YEAR}": ["%d %m %Y"], rf"{_NUMBER} {_NUMBER} \d\d": ["%d %m %y"]},
    "mdy": {f"{_NUMBER} {_NUMBER} {_YEAR}": ["%m %d %Y"], rf"{_NUMBER} {_NUMBER} \d\d": ["%m %d %y"]},
    "ymd": {r"\d\d \d\d \d\d": ["%y %m %d"]},
    None: {},
}
# CST, IST and BST are left out: each names several zones.
_ZONES = {
    "-08": "PST",
    "-07": "PDT|MST",
    "-06": "MDT",
    "-05": "EST",
    "-04": "EDT",
    "+00": "Z|UTC|GMT|WET",
    "+01": "CET|WEST",
    "+02": "CEST|EET",
    "+03": "EEST",
    "+09": "JST",
}
_HOURS_OF_A_CENTURY = 36525 * 24
# Text that starts like this means another day in another order.
ORDER_MATTERS = r"(?i)([a-z]+,? )?\d\d?[-/. ]+\d\d?[-/. ]+\d.*"


def from_text(text: str, column: Column, order: DateOrder | None) -> str:
    """Try the column's formats and ISO 8601. A column without formats also takes the other common spellings."""
    attempts = [_by_format("_moment", format, column) for format in column.formats]
    if column.type == "TIME":
        attempts.append(_clock("_moment"))
    elif column.formats and order is None:
        attempts.append(f"case when {matches('_moment', _ISO_DATE + '.*')} then {_spelled(column, None)} end")
    else:
        attempts.append(_spelled(column, order))
    general = let("_moment", trimmed(text), f"coalesce({', '.join(attempts)})")
    if column.formats or column.type == "TIME":
        return general
    local = matches(text, f"{_ISO_DATE}([T ]{_ISO_CLOCK})?")
    branches = f"when {local} then {from_wall_time(f'try_cast({text} as TIMESTAMP)', column)}"
    if column.type.startswith("TIMESTAMP"):
        placed = matches(text, rf"{_ISO_DATE}[T ]([01]\d|2[0-3]):\d\d:\d\d(\.\d{{1,6}})?(Z|{_OFFSET})")
        branches = f"when {placed} then {from_instant(f'try_cast({text} as TIMESTAMPTZ)', column)} {branches}"
    return f"case {branches} else {general} end"


def from_wall_time(timestamp: str, column: Column) -> str:
    """Convert a TIMESTAMP to a DATE, TIMESTAMP or TIMESTAMPTZ column."""
    if column.type == "TIMESTAMP":
        return timestamp
    if column.type == "DATE":
        return let("_wall", timestamp, "case when _wall = _wall::DATE then _wall::DATE end")
    if column.timezone == "UTC":
        return f"timezone('UTC', {timestamp})"
    # When the clocks change, a wall time can name no instant, or two.
    zone = sql.text(column.timezone)
    twins = ", ".join(f"timezone({zone}, _instant + to_minutes({minutes}))" for minutes in (-60, -30, 30, 60))
    single = f"case when timezone({zone}, _instant) = _wall and _wall not in ({twins}) then _instant end"
    return let("_wall", timestamp, let("_instant", f"timezone({zone}, _wall)", single))


def from_instant(instant: str, column: Column) -> str:
    """Convert a TIMESTAMPTZ. A column without a zone gets the wall time in the zone that its contract names."""
    if column.type == "TIMESTAMPTZ":
        return instant
    return from_wall_time(f"timezone({sql.text(column.timezone)}, {instant})", column)


def _by_format(text: str, format: str, column: Column) -> str:
    from_2000, format = YEAR_FROM_2000 in format, format.replace(YEAR_FROM_2000, "%y")
    directives = format.replace("%%", "")
    zoned = "%z" in directives or "%Z" in directives
    if zoned and column.type == "TIME":
        return f"null::{column.type}"
    # strptime takes "epoch" and "infinity" under any format, and "20" as a year of four digits.
    sound = f"regexp_matches({text}, '[0-9]')" + (" and year(_parsed) >= 1000" if "%Y" in directives else "")
    if "%n" in directives:
        sound += " and nanosecond(_parsed) % 1000 = 0"
    if zoned:
        value = from_instant("_parsed::TIMESTAMPTZ", column)
    elif column.type == "TIME":
        value = "_parsed::TIMESTAMP::TIME"
    else:
        value = from_wall_time("_parsed::TIMESTAMP", column)
    parsed = f"try_strptime({text}, {sql.text(format)})"
    if "%z" in directives:
        parsed = f"coalesce({parsed}, try_strptime({_with_offset(text)}, {sql.text(format)}))"
    if from_2000:
        # The year is the one that is written, whichever it is in UTC.
        written = replaced(_with_offset(text), f"{_OFFSET}$", "+00") if format.endswith("%z") else text
        is_early = f"epoch(try_strptime({written}, {sql.text(format)})) < epoch(DATE '2000-01-01')"
        parsed += f" + to_hours(case when {is_early} then {_HOURS_OF_A_CENTURY} else 0 end)"
    return let("_parsed", parsed, f"case when {sound} then {value} end")


def _with_offset(text: str) -> str:
    """Write a zone's name as its offset."""
    text = replaced(text, r"(?:UTC|GMT)([-+]\d)", r"\1")
    for offset, names in _ZONES.items():
        text = replaced(text, rf"([^A-Za-z])(?:{names})\b", rf"\1{offset}")
    return text


def _spelled(column: Column, order: DateOrder | None) -> str:
    parts = f"regexp_extract(_moment, {sql.text(_PARTS)}, ['day', 'clock', 'zone'])"
    clock = f"case when _split.clock = '' then TIME '00:00:00' else {_clock('_split.clock')} end"
    wall = f"{_day('_split.day', order)} + {clock}"
    offset = f"coalesce(nullif({replaced('_split.zone', '[A-Za-z]', '')}, ''), '+00')"
    placed = from_instant(f"try_cast(_local::VARCHAR || {offset} as TIMESTAMPTZ)", column)
    value = f"case when _split.zone = '' then {from_wall_time('_local', column)} else {placed} end"
    return let("_split", parts, let("_local", wall, value))


def _day(text: str, order: DateOrder | None) -> str:
    words = replaced(f"lower({text})", r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +", "")
    words = replaced(replaced(words, r"(\d)(st|nd|rd|th)\b", r"\1"), r"\bsept\b", "sep")
    branches = " ".join(
        f"when {matches('_day', shape)} then try_strptime(_day, [{sql.texts(formats)}])::DATE"
        for shape, formats in (_ORDERED_DATES[order] | _PLAIN_DATES).items()
    )
    return let("_day", f"rtrim({replaced(words, '[-/., ]+', ' ')})", f"case {branches} end")


def _clock(text: str) -> str:
    # Digits past the microsecond are dropped only if they are zeros; any others fail to parse.
    tidy = replaced(f"replace(upper({text}), ',', '.')", r"(\.\d{6})0+", r"\1")
    tidy = replaced(tidy, r"[ \x{a0}\x{202f}]?([AP])\.?M\.?$", r" \1M")
    formats = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S.%f %p"]
    return f"case when {matches(text, '(?i)' + _CLOCK)} then try_strptime({tidy}, [{sql.texts(formats)}])::TIME end"
