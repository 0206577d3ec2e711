"""The custom properties that guard a table or a column."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from tidegate.project.data_classes import Clearance, PersonalPattern
from tidegate.project.odcs.options import Options


class TableGuard(Options):
    clearance: Clearance | None = None


class ColumnGuard(Options):
    drop: bool = Field(default=False, strict=True)
    may_hold: Annotated[
        tuple[PersonalPattern, ...], BeforeValidator(lambda each: each if isinstance(each, list) else [each])
    ] = ()
