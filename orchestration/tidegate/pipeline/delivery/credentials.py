"""`${NAME}`: filled in at the last moment, and taken out again of whatever is said."""

import os
import re
from urllib.parse import quote

from tidegate.engines.readers.databases.locations import without_password
from tidegate.errors import TidegateError
from tidegate.project.contracts.copies import VARIABLE

_USER = re.compile(r"(?<=://)[^/]*@")


def filled(text: str) -> str:
    for name in VARIABLE.findall(text):
        if not os.environ.get(name):
            raise TidegateError(f"The environment variable {name} is not set. Export it where Tidegate runs.")
    return VARIABLE.sub(lambda found: os.environ[found[1]], text)


def filled_url(url: str) -> str:
    """A user name or a password can hold any character, so it is percent-encoded."""

    def encoded(found: re.Match[str]) -> str:
        return VARIABLE.sub(lambda variable: quote(filled(variable[0]), safe=""), found[0])

    return filled(re.sub(r"password=[^&]*", encoded, _USER.sub(encoded, url)))


def public_url(url: str) -> str:
    """Return a database's URL without user, password and settings, or as written if it cannot be filled in."""
    try:
        scheme, _, rest = filled(_USER.sub("", url).partition("?")[0]).partition("://")
    except TidegateError:
        return _USER.sub("", url).partition("?")[0]
    return f"{scheme}://{without_password(rest).rpartition('@')[2].partition('?')[0]}" if rest else url


def scrubbed(message: str, *written: str) -> str:
    """Put back each `${NAME}` of `written` where a message holds its value."""
    spellings: dict[str, str] = {}
    for name in {name for text in written for name in VARIABLE.findall(text)}:
        value = os.environ.get(name, "")
        spellings |= dict.fromkeys((value, quote(value, safe=""), without_password(value)), f"${{{name}}}")
    known = sorted(filter(None, spellings), key=len, reverse=True)
    return re.sub("|".join(map(re.escape, known)), lambda found: spellings[found[0]], message) if known else message
