"""What a message must not say: secrets, and values of classified columns."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from tidegate.alerts.levels import Detail
from tidegate.alerts.messages import one_line
from tidegate.alerts.routing import all_routes
from tidegate.project.contracts.copies import VARIABLE
from tidegate.project.project import Project
from tidegate.project.settings.routes import Channel
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths
from tidegate.quality.classification.masking import WITHHELD, Masker
from tidegate.quality.classification.patterns import scrubbed
from tidegate.quality.classification.table_masks import meets_classified
from tidegate.storage.ledger.types import Outcome, Result

_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIAL|(^|_)KEY($|_)", re.IGNORECASE)
_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*(?=@)|(?<=password=)[^&\s]+", re.IGNORECASE)
_SHORTEST_SECRET = 6


def free_text(project: Project, tables: Iterable[str], text: str) -> str:
    """An error's own words can quote any value that passed through these tables."""
    return f"The message is {WITHHELD}" if any(meets_classified(project, name) for name in tables) else scrubbed(text)


def detail_of(masker: Masker, result: Result, beside: Sequence[Result] = ()) -> Detail:
    """An alert leaves the machine, so it does not rely on finding the values in words that are not ours."""
    shown = masker.result(result, beside)
    is_ours = masker.rule(result) or result.is_finding
    if masker.may_quote(result, beside) and (result.outcome is Outcome.ERRORED or not is_ours):
        how = "failed" if result.outcome is Outcome.FAILED else "could not be run"
        shown = replace(shown, message=f"{result.rule} {how}. The rest is {WITHHELD}", actual="")
    return Detail(shown.message, shown.rule, shown.column, shown.expected, shown.actual)


def redacted(home: ProjectPaths, value: Any) -> Any:
    """Take secrets and control characters out of every text in a JSON value."""
    secrets = sorted(_secrets(home), key=len, reverse=True)

    def clean(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: clean(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [clean(item) for item in part]
        # An enum is one of our own words.
        if type(part) is not str:
            return part
        for secret in secrets:
            part = part.replace(secret, "***")
        return one_line(_PASSWORD.sub("***", part))

    return clean(value)


def _secrets(home: ProjectPaths) -> set[str]:
    settings = home.settings
    names = {name for name in os.environ if _SECRET_NAME.search(name)}
    with suppress(OSError):
        names.update(VARIABLE.findall((home.root / FILE_NAME).read_text(encoding="utf-8", errors="replace")))
    found = {os.environ.get(name, "") for name in names}
    for route in all_routes(settings).values():
        if route.channel is not Channel.EMAIL and not route.is_slack_channel:
            found.update((route.target, *route.headers.values()))
    found.update(settings.alerts.app_secrets)
    found.update((settings.alerts.heartbeat or "", settings.alerts.smtp.password if settings.alerts.smtp else ""))
    found = {secret for secret in found if len(secret) >= _SHORTEST_SECRET and not VARIABLE.fullmatch(secret)}
    return found | {quote(secret, safe="", errors="replace") for secret in found}
