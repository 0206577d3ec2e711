"""The custom properties that guard a table or a column."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from tidegate.project.classes import Clearance, Trace
from tidegate.project.odcs.options import Options


class TableGuard(Options):
    clearance: Clearance | None = None


class ColumnGuard(Options):
    drop: bool = Field(default=False, strict=True)
    may_hold: Annotated[
        tuple[Trace, ...], BeforeValidator(lambda each: each if isinstance(each, list) else [each])
    ] = ()
