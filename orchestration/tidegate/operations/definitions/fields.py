"""The fields that several operations have."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Annotated

from annotated_types import Interval
from pydantic import AfterValidator, BeforeValidator

from tidegate.errors import TidegateError
from tidegate.operations.operation import Argument, Input, Option
from tidegate.project.settings.console import Right
from tidegate.project.settings.settings_file import known_zone


def _day(written: object) -> object:
    try:
        return datetime.strptime(written, "%Y-%m-%d").date() if isinstance(written, str) else written
    except ValueError:
        raise TidegateError(f"{written} is no day. Write it like 2026-03-09.") from None


def _time(written: object) -> object:
    if not isinstance(written, str):
        return written
    with suppress(ValueError):
        if (moment := datetime.fromisoformat(written)) and ":" in written:
            return moment
        raise TidegateError(f"{written} has no time of day. Write it like 2026-03-01T14:30.")
    raise TidegateError(f"{written} is no time. Write it like 2026-03-01T14:30.")


def _zone(name: str | None) -> str | None:
    try:
        return name and known_zone(name)
    except ValueError as error:
        raise TidegateError(f"--timezone {name} is no time zone. {error}") from None


def _size(written: str | None) -> str | None:
    if written is not None and not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)? ?[MGT]i?B", written, re.IGNORECASE):
        raise TidegateError(f"--memory {written} is no size. Write it like 500MB or 2GB.")
    return written


AS_DAY, AS_TIME = BeforeValidator(_day), BeforeValidator(_time)
AS_ZONE, AS_SIZE = AfterValidator(_zone), AfterValidator(_size)
PORT = Interval(ge=0, le=65535)

Reason = Annotated[str, Option("Why. It stays on the record.")]
ProductName = Annotated[str, Argument("The product's name, as in its contract.", "PRODUCT")]
AnyProduct = Annotated[str | None, Argument("Only this product.")]
TableName = Annotated[str, Argument("A feed's or a product's name.", "TABLE")]
AnyTable = Annotated[str | None, Argument("Only this feed or product.", "[TABLE]")]
First = Annotated[str | None, Option("The first partition, such as 2026-03-01.", "PARTITION", ["--from"])]
Last = Annotated[str | None, Option("The last partition, which is included.", "PARTITION", ["--to"])]
FirstDay = Annotated[date | None, AS_DAY, Option("The first day, in UTC.", "DAY", ["--from"])]
LastDay = Annotated[date | None, AS_DAY, Option("The last day, in UTC.", "DAY", ["--to"])]
IncidentId = Annotated[int, Argument("The incident's number.", "ID")]
ForIncident = Annotated[int | None, Option("The incident that this is for.", "ID")]
Text = Annotated[str, Argument(metavar="TEXT")]
Preview = Annotated[bool, Option("Only say what would change.", flags=["--plan"])]
Yes = Annotated[bool, Option("Do not ask, even on a terminal.", in_dagster=False, needs=None)]
Limit = Annotated[int, Interval(ge=0, le=10**9), Option("How many failing rows to show for each rule.")]
Export = Annotated[Path | None, Option("Write all failing rows to this CSV file.", "FILE")]
Unmasked = Annotated[
    bool, Option("Show classified values. In a project, it is audited.", in_dagster=False, needs=Right.ADMIN)
]


@dataclass(init=False, eq=False, kw_only=True)
class OfIncident(Input):
    incident: IncidentId
