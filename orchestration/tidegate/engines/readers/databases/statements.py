"""A user's query, made ready for a database driver."""

import re
from collections.abc import Callable, Mapping

# Text, quoted names and comments come first, so that a colon or a semicolon inside them is left alone.
_TOKEN = re.compile(
    r"""(?<!\w)[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|`[^`]*`|(?<!\w)\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$"""
    r"|(?P<comment>--[^\n]*|/\*.*?\*/)|::|(?<![\w'\"])\:(?P<name>[^\W\d]\w*)",
    re.DOTALL,
)


def bind(query: str, parameters: Mapping[str, object], mark: Callable[[int], str]) -> tuple[str, list[object]]:
    """Put a driver's numbered mark in place of each `:name`. Return the query, fit for brackets, and its values."""
    used: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        if token["comment"]:
            return " "
        if token["name"] not in parameters:
            return token[0]
        if token["name"] not in used:
            used.append(token["name"])
        return mark(used.index(token["name"]) + 1)

    return _TOKEN.sub(rewrite, query).rstrip("; \t\r\n"), [parameters[name] for name in used]
