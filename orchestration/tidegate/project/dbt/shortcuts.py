"""Spares dbt work that has no effect on what it builds."""

from dbt_common.behavior_flags import BehaviorFlagRendered


def take_shortcuts() -> None:
    # To name a module in a warning, dbt reads the source of the whole call stack, for each flag of each invocation.
    BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt.adapters")  # type: ignore[method-assign]
