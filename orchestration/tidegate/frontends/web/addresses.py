"""The file name of each page."""

import re

from tidegate import digests


def address(kind: str, name: object) -> str:
    """Any name gives a plain one, which differs from every other even where case is ignored."""
    written = str(name)
    plain = re.sub(r"[^a-z0-9_]+", "-", written.lower()).strip("-")[:60]
    return f"{kind}-{plain}.html" if plain == written else f"{kind}-{plain}.{digests.of(written)[:8]}.html"
