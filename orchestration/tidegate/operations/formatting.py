"""Values as JSON, as aligned text, and as the cells of a spreadsheet."""

import base64
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, time
from decimal import Decimal


def plain(text: str) -> str:
    """Show control characters, so that a data value cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def jsonable(value: object) -> object:
    """The released JSON has +00:00, nan and 100 where pydantic would write Z, NaN and 1E+2."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    native = value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if native else str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> Iterator[str]:
    """Align columns, and never cut or wrap a value: people copy from these tables."""
    from rich.cells import cell_len

    listed: list[Sequence[object]] = [header, *rows]
    cells = [
        [
            plain("" if value is None else str(jsonable(value))).replace("\n", "\\n").replace("\t", "\\t")
            for value in row
        ]
        for row in listed
    ]
    widths = [min(max(cell_len(row[index]) for row in cells), 80) for index in range(len(header))]
    numeric = [any(isinstance(row[index], int | float | Decimal) for row in listed) for index in range(len(header))]
    for row in cells:
        pads = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        padded = (pad + text if right else text + pad for text, pad, right in zip(row, pads, numeric, strict=True))
        yield (indent + "  ".join(padded)).rstrip()


def spreadsheet_cell(value: object) -> object:
    """A quote goes before text that a spreadsheet would run as a formula."""
    shown = json.dumps(value) if isinstance(value, list | dict) else jsonable(value)
    return f"'{shown}" if isinstance(shown, str) and re.match(r"'*\s*[=+@-]", shown) else shown
