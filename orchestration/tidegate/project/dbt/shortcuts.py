"""Spares dbt work that has no effect on what it builds."""

from functools import cache

from dbt.plugins.manager import PluginManager
from dbt_common.behavior_flags import BehaviorFlagRendered


@cache
def take_shortcuts() -> None:
    # To name a module in a warning, dbt reads the source of the whole call stack, for each flag of each invocation.
    BehaviorFlagRendered._default_source = staticmethod(lambda: "dbt.adapters")  # type: ignore[method-assign]
    # It lists every installed module at each invocation, to look for plugins.
    PluginManager.get_prefixed_modules = cache(PluginManager.get_prefixed_modules)  # type: ignore[method-assign]
