"""The spelling of dates and times: the JDK's patterns, which the standard prescribes, as strptime's."""

import re

from tidegate.project.contracts.tables import YEAR_FROM_2000
from tidegate.project.documents import YamlNode

_JAVA_LETTERS = {
    **dict.fromkeys(("yyyy", "uuuu", "YYYY", "y", "u"), "%Y"),
    **dict.fromkeys(("Z", "ZZ", "ZZZ", "ZZZZZ", "X", "XX", "XXX", "x", "xx", "xxx", "z", "zz", "zzz"), "%z"),
    **dict.fromkeys(("yy", "uu", "YY"), YEAR_FROM_2000),
    **dict.fromkeys(("MM", "M"), "%m"),
    **dict.fromkeys(("dd", "DD", "d"), "%d"),
    **dict.fromkeys(("HH", "H"), "%H"),
    **dict.fromkeys(("hh", "h"), "%I"),
    **dict.fromkeys(("mm", "m"), "%M"),
    **dict.fromkeys(("ss", "s"), "%S"),
    **dict.fromkeys(("E", "EE", "EEE"), "%a"),
    **{"S" * digits: "%g" if digits == 3 else "%f" if digits <= 6 else "%n" for digits in range(1, 10)},
    "MMMM": "%B",
    "MMM": "%b",
    "DDD": "%j",
    "a": "%p",
    "EEEE": "%A",
    "T": "T",
}
_ISO_NAMES = re.compile(r"date|time|date-?time|timestamp|iso([ _-]?8601)?|rfc[ _-]?3339", re.IGNORECASE)
_OPTIONAL = re.compile(r"\[([^\[\]]*)\]")
_MOST_OPTIONAL_PARTS = 4


def read_format(spelling: str, node: YamlNode, column_type: str) -> list[str]:
    """Return the strptime formats that a spelling stands for. One with a % is taken as strptime already."""
    if _ISO_NAMES.fullmatch(spelling):
        # A column that has any format takes ISO 8601 too, and no other spelling.
        return ["%H:%M:%S" if column_type == "TIME" else "%Y-%m-%d"]
    if "%" in spelling:
        if unknown := re.search(r"%(?!-?[aAbBdfgHIjmMpSyYz])", spelling):
            message = f"The format {spelling} has an unknown code at position {unknown.end()}."
            raise node.error(message, "Write it like %d/%m/%Y %H:%M.")
        return [spelling]

    def translate(match: re.Match[str]) -> str:
        if match[0].startswith("'"):
            return match[0][1:-1].replace("''", "'") or "'"
        if match[0] not in _JAVA_LETTERS:
            message = f"The format {spelling} has the unknown part {match[0]}."
            raise node.error(message, "Write it like dd/MM/yyyy HH:mm.")
        return _JAVA_LETTERS[match[0]]

    if spelling.count("[") > _MOST_OPTIONAL_PARTS:
        message = f"The format {spelling} has more than {_MOST_OPTIONAL_PARTS} optional parts."
        raise node.error(message, "List its spellings under the custom property formats.")
    return [re.sub(r"'(?:[^']|'')*'|([A-Za-z])\1*", translate, each) for each in dict.fromkeys(_choices(spelling))]


def _choices(spelling: str) -> list[str]:
    """Spell it with and without each [optional] part."""
    if not _OPTIONAL.search(re.sub("'[^']*'", "", spelling)):
        return [spelling]
    return [each for kept in (r"\1", "") for each in _choices(_OPTIONAL.sub(kept, spelling, count=1))]
