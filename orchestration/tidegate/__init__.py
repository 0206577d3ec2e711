"""Tidegate stops bad data before anyone reads it. The names in `__all__` are its Python API; all else is private."""

from importlib import import_module
from typing import TYPE_CHECKING

from tidegate.errors import TidegateError

if TYPE_CHECKING:
    from tidegate.frontends.api import (
        CheckResult,
        DiffResult,
        HoldResult,
        Partition,
        RuleResult,
        RunResult,
        check,
        diff,
        hold,
        read,
        run,
    )
    from tidegate.frontends.dagster.user_definitions import TidegateComponent, with_tidegate

__all__ = [
    "CheckResult",
    "DiffResult",
    "HoldResult",
    "Partition",
    "RuleResult",
    "RunResult",
    "TidegateComponent",
    "TidegateError",
    "check",
    "diff",
    "hold",
    "read",
    "run",
    "with_tidegate",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        # Loaded on first use, because every command imports this package, and most need no Dagster.
        if name not in __all__:
            raise AttributeError(f"module 'tidegate' has no attribute {name!r}")
        needs_dagster = name in ("TidegateComponent", "with_tidegate")
        return getattr(
            import_module("tidegate.frontends.dagster.user_definitions" if needs_dagster else "tidegate.frontends.api"),
            name,
        )
