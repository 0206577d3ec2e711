"""Awkward text, and ways to work it into well-formed input."""

import copy

from hypothesis import strategies as st

AWKWARD = [
    "'",
    '"',
    "'); drop table takings; --",
    '" or ""="',
    "<script>alert(1)</script>",
    "[bold red]x[/]",
    "{{ 7 * 7 }} {0} %s ${UNSET_VARIABLE} {partition}",
    "=1+1",
    "../outside",
    "a/b\\c*?[",
    "line\nbreak\r\ttab\x1b[2J",
    "\u202eΩ😀\u0301",
    "x" * 70_000,
    "",
    " ",
    "-1",
    "0",
    "1e999",
    "NaN",
    "²",
    "9" * 30,
    "9" * 5000,
    "0001-01-01",
    "9999-12-31",
    "2026-02-30",
]
# A command line cannot carry the first. The second is how it carries bytes that are no UTF-8.
NUL, NOT_UTF8 = "nul\0", "bad\udcff"

TEXTS = st.sampled_from([*AWKWARD, NUL]) | st.text(max_size=12)
VALUES = st.recursive(
    TEXTS | st.none() | st.booleans() | st.sampled_from([-1, 0, 2**31, 2**70, 0.5, 1e300]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)


def _places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def spoiled_values(draw, document):
    """Replace, drop or repeat a part of a document, or rename a key."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 2))):
        if not (places := list(_places(document))):
            break
        parent, key = places[draw(st.integers(0, len(places) - 1))]
        match draw(st.sampled_from(["text", "text", "text", "value", "drop", "move"])):
            case "text":
                parent[key] = draw(TEXTS)
            case "value":
                parent[key] = draw(VALUES)
            case "drop":
                del parent[key]
            case "move" if isinstance(parent, dict):
                parent[draw(TEXTS)] = parent.pop(key)
            case "move":
                parent.append(copy.deepcopy(parent[key]))
    return document


@st.composite
def spoiled_bytes(draw, content):
    """Cut pieces out of a file, and put others in."""
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 0, 1, 1, 8, len(content)]))
        content = content[:start] + draw(st.binary(max_size=3) | TEXTS.map(str.encode)) + content[end:]
    return content
