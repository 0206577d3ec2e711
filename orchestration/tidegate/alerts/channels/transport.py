"""What every channel needs: its secrets, HTTP, and a failure in our own words, since a server's can quote a secret."""

import os
import time
from base64 import b64encode
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import TYPE_CHECKING
from urllib.parse import unquote_to_bytes, urlsplit

from tidegate import clock
from tidegate.project.contracts.copies import VARIABLE

if TYPE_CHECKING:
    from requests import Response

CONNECT_SECONDS, ANSWER_SECONDS = 5, 20
# A pause up to the first is sat out on the spot. One beyond the second is cut short.
_SHORT_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2, 3600


class SendError(Exception):
    """`final` is not worth another try. `passing` says nothing against the route, so nothing falls back at once."""

    def __init__(self, reason: str, *, final: bool = False, passing: bool = False, retry_after: int = 0) -> None:
        super().__init__(reason)
        self.final, self.passing, self.retry_after = final, passing, retry_after


def unconfirmed(seconds: float) -> SendError:
    """It has probably arrived, and a receiver that cannot tell a repeat would show it again at each try."""
    return SendError(f"it took the message, and did not confirm it within {seconds:g} seconds", final=True)


def filled(text: str) -> str:
    for name in VARIABLE.findall(text):
        if not os.environ.get(name):
            raise SendError(f"the environment variable {name} is not set")
    return VARIABLE.sub(lambda found: os.environ[found[1]].strip(), text)


def split_login(url: str) -> tuple[str, dict[str, str]]:
    """Turn a URL's `user:token@` into a header. urllib cannot use it, and requests only if it is Latin-1."""
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    if not login:
        return url, {}
    encoded = b64encode(unquote_to_bytes(login if ":" in login else f"{login}:")).decode()
    return parts._replace(netloc=host).geturl(), {"Authorization": f"Basic {encoded}"}


def request(
    method: str,
    url: str,
    body: object = None,
    headers: Mapping[str, str] | None = None,
    *,
    repeatable: bool = True,
    patience: float | None = None,
) -> "Response":
    """Return a successful answer, for the caller to close. `repeatable` says that a second copy does no harm."""
    import requests

    (url, login), seconds = split_login(url), patience or ANSWER_SECONDS
    headers, timeout = {**(headers or {}), **login}, (CONNECT_SECONDS, seconds)
    for first in (True, False):
        began = clock.steady_seconds()
        try:
            # A redirect would turn the POST into a GET, which could be answered with 200.
            answer = requests.request(
                method, url, json=body, headers=headers, timeout=timeout, allow_redirects=False, stream=True
            )
        except (requests.RequestException, ValueError) as error:
            # A TLS handshake that hangs is a ReadTimeout too. Only the length of the wait tells the two apart.
            is_late = isinstance(error, requests.ReadTimeout) and clock.steady_seconds() - began >= seconds
            if is_late and not repeatable:
                raise unconfirmed(seconds) from None
            raise SendError(f"it cannot be reached ({type(error).__name__})") from None
        if 200 <= (status := answer.status_code) < 300:
            return answer
        answer.close()
        pause = _pause(answer.headers.get("Retry-After", "").strip())
        if not (first and status == 429 and 0 < pause <= _SHORT_PAUSE_SECONDS):
            break
        time.sleep(pause)
    final = status < 500 and status not in (408, 429)
    raise SendError(f"it answered {status}", final=final, passing=status == 429, retry_after=pause)


def _pause(asked: str) -> int:
    """`Retry-After` is a number of seconds, or a date."""
    until = parsedate_tz(asked)
    seconds = mktime_tz(until) - int(clock.machine_seconds()) if until else int(asked) if asked.isdecimal() else 0
    return max(0, min(seconds, _LONGEST_PAUSE_SECONDS))
