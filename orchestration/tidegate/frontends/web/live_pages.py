"""One page at a time, as the ledger stands, for the console. Any thread may ask."""

import threading
from collections.abc import Mapping
from pathlib import Path

from tidegate.frontends.web.facts import SiteFacts
from tidegate.frontends.web.pages import Site, static_files
from tidegate.frontends.web.summaries.project_summary import Summaries
from tidegate.storage.context import Context


class LivePages:
    """A role is taken as given: None sees everything, whatever TIDEGATE_ROLE or the settings say."""

    def __init__(self, templates: Path | None = None) -> None:
        """`templates` is the console's folder, which has the parts `console/*.html` that the site's pages include."""
        self._templates = [templates] if templates else []
        self._summaries: Summaries | None = None
        self._lock = threading.Lock()

    def facts(self, context: Context, role: str | None) -> SiteFacts:
        with self._lock:
            if not (self._summaries and self._summaries.is_for(context)):
                self._summaries = Summaries(context)
            summaries = self._summaries
        return SiteFacts(context, summaries.current(context), role)

    def prepare(self, context: Context) -> None:
        """Do now what the next page would wait for: after a run of a large project, that is every table's history."""
        self.page(context, None, "executive.html", None)

    def page(
        self, context: Context, role: str | None, name: str, console: object | None, facts: SiteFacts | None = None
    ) -> str | None:
        """Return the file that the static site has under this name, or None if it has none for the role."""
        if name in static_files():
            return static_files()[name]
        make = Site(context, facts or self.facts(context, role), console, self._templates).files().get(name)
        return make() if make else None

    def render(
        self, context: Context, role: str | None, template: str, values: Mapping[str, object], console: object | None
    ) -> str:
        """Render one of the console's own templates, which has all that the site's have."""
        return Site(context, self.facts(context, role), console, self._templates).render(template, values)
