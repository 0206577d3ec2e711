"""An operation's input as a form in Dagster's Launchpad."""

import re
from enum import Enum
from functools import cache
from typing import Any

import dagster as dg

from tidegate.frontends.dagster.names import offered
from tidegate.operations.operation import Operation, Parameter

# Each of these also takes `{env: NAME}`.
_TYPES: dict[type, Any] = {bool: dg.BoolSource, int: dg.IntSource, float: float}


def optional(kind: Any, description: str = "", default: object = None) -> dg.Field:
    return dg.Field(dg.Noneable(kind), default_value=default, description=description)


def form_of(operation: Operation) -> dict[str, dg.Field]:
    actor = optional(dg.StringSource, "Who is doing this. Dagster has no login, so it cannot tell.")
    return {each.name: _field(each) for each in offered(operation)} | {"actor": actor}


@cache
def choices(*values: str) -> Any:
    """Dagster wants one type for each name."""
    return dg.Enum("_".join(re.sub(r"\W", "_", each) for each in values), [dg.EnumValue(each) for each in values])


def _field(own: Parameter) -> dg.Field:
    is_choice = issubclass(own.type, Enum)
    kind = choices(*map(str, own.type)) if is_choice else _TYPES.get(own.type, dg.StringSource)  # type: ignore[call-overload]
    kind = dg.Array(kind) if own.many else kind
    if own.required:
        return dg.Field(kind, description=own.shown.help)
    return optional(
        kind, own.shown.help, [] if own.many else str(own.default) if is_choice and own.default else own.default
    )
