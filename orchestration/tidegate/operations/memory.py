"""The memory that `check` and `diff` may use."""

import re

from tidegate.errors import TidegateError
from tidegate.storage.context import Context


def memory_limit(flag: str | None, context: "Context | None" = None) -> str:
    if flag is not None and not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)? ?[MGT]i?B", flag, re.IGNORECASE):
        raise TidegateError(f"--memory {flag} is no size. Write it like 500MB or 2GB.")
    return flag or (context.home.settings.memory_limit if context else None) or "2GB"
