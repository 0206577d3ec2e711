"""How pages write sizes, times, amounts and each other's file names."""

import re
from datetime import timedelta
from functools import lru_cache

from tidegate import digests, prose
from tidegate.frontends.web.measures.costs import CostFigure


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 999.5 or unit == "TB":
            break
        count /= 1000
    return f"{count:,.{int(count < 10 and unit != 'bytes')}f} {unit}"


def seconds(count: float) -> str:
    return f"{count:.1f} s" if count < 120 else prose.duration(timedelta(seconds=count))


def age(length: timedelta) -> str:
    """Minutes mean nothing beside days."""
    return prose.duration(timedelta(hours=length // timedelta(hours=1)) if length.days else length)


def share(part: float, whole: float) -> str:
    """Never round to all or to none."""
    if not whole:
        return ""
    return f"{100 * part / whole:.0f}%" if part in (0, whole) else f"{min(max(100 * part / whole, 0.1), 99.9):.1f}%"


def number(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00") if 0.1 <= abs(value) < 1e15 else f"{value:.3g}"


def cost(figure: CostFigure, currency: str) -> str:
    if figure.name == "Cost":
        return f"{currency} {figure.now:,.{2 if figure.now >= 0.01 or not figure.now else 4}f}".strip()
    return size(figure.now) if figure.name == "Storage" else seconds(figure.now)


@lru_cache(maxsize=10_000)
def address(kind: str, name: object) -> str:
    """Any name gives a plain one, which differs from every other even where case is ignored."""
    written = str(name)
    plain = re.sub(r"[^a-z0-9_]+", "-", written.lower()).strip("-")[:60]
    return f"{kind}-{plain}.html" if plain == written else f"{kind}-{plain}.{digests.of(written)[:8]}.html"
