"""Values as JSON, as aligned text, and as the cells of a spreadsheet."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import chain
from types import GeneratorType

from tidegate.spool import Spool, in_batches


def plain(text: str) -> str:
    """Show control characters, so that a data value cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def jsonable(value: object) -> object:
    """The released JSON has +00:00, nan and 100 where pydantic would write Z, NaN and 1E+2."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | GeneratorType):
        return [jsonable(item) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value if isinstance(value, float) and math.isfinite(value) else str(value)


def json_pieces(value: object) -> Iterator[str]:
    """Yield one JSON value, a line or more at a time. A generator's items are never all in memory."""
    if not isinstance(value, GeneratorType):
        yield json.dumps(jsonable(value), indent=2)
        return
    last = None
    for batch in in_batches(value):
        yield "[" if last is None else f"{last},"
        last = json.dumps(jsonable(batch), indent=2).removeprefix("[\n").removesuffix("\n]")
    yield "[]" if last is None else f"{last}\n]"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Align columns, and never cut or wrap a value: people copy from these tables."""
    from rich.cells import cell_len

    widths, numeric = [0] * len(header), [False] * len(header)

    def measured(index: int, value: object) -> str:
        text = plain("" if value is None else str(jsonable(value))).replace("\n", "\\n").replace("\t", "\\t")
        widths[index] = min(max(widths[index], cell_len(text)), 80)
        numeric[index] |= isinstance(value, int | float | Decimal)
        return text

    for row in Spool([measured(*each) for each in enumerate(row)] for row in chain([header], rows)):
        pads = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        padded = (pad + text if right else text + pad for text, pad, right in zip(row, pads, numeric, strict=True))
        yield (indent + "  ".join(padded)).rstrip()


def spreadsheet_cell(value: object) -> object:
    """A quote goes before text that a spreadsheet would run as a formula."""
    shown = json.dumps(value) if isinstance(value, list | dict) else jsonable(value)
    return f"'{shown}" if isinstance(shown, str) and re.match(r"'*\s*[=+@-]", shown) else shown
