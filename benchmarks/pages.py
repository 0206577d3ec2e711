"""The console's pages, over HTTP, with 500 tables and a year of history."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import takewhile
from pathlib import Path

import httpx2

from benchmarks import large_project
from benchmarks.large_project import NOW, table_name
from benchmarks.measuring import TIDEGATE, Bench, Row, Timing, Void, once, typical
from tidegate import clock
from tidegate.frontends.web.formats import address
from tidegate.pipeline.labels import suspicions
from tidegate.pipeline.release import holds
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import Context, open_context
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import EntryKind, Topic

_LIMIT = Timing(0.3, 0, "")
# It is built from two feeds, and three products are built from it.
_PRODUCT = table_name(3, "sales")
_PAGES = {
    "What needs you": "",
    "The catalog": "index.html",
    "Operations": "operations.html",
    "A table": address("table", _PRODUCT),
    "An incident": "incident-1.html",
    "A postmortem": "postmortem-1.html",
    "A team": "team-team_1.html",
    "The executive view": "executive.html",
    "The lineage graph's data": "graph.js",
}
Fetch = Callable[[str], Timing]
# It is given a reason.
Write = Callable[[str], object]


@contextmanager
def _console(root: Path) -> Iterator[Fetch]:
    command = [str(TIDEGATE), "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (said := "".join(takewhile(lambda line: line != "}\n", server.stdout or ()))):
                raise Void(f"`tidegate serve` did not start in {root}.")
            announced = json.loads(said + "}")
            with httpx2.Client(base_url=announced["url"], timeout=900, trust_env=False) as browser:
                browser.get(announced["sign_in"])

                def fetch(name: str) -> Timing:
                    began = time.perf_counter()
                    response, took = browser.get(f"/{name}"), time.perf_counter() - began
                    if not response.is_success:
                        raise Void(f"/{name} gave {response.status_code}:\n{response.text[-2000:]}")
                    peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())
                    return Timing(took, int(peak[0]) * 1024 / 1e6, response.text)

                yield fetch
        finally:
            server.terminate()


def _note(context: Context, text: str) -> None:
    with context.ledger.write() as tx:
        incidents.write(tx, context, 1, EntryKind.OBSERVATION, Topic.NOTE, text)


def _after(fetch: Fetch, page: str, repeats: int, do: Write, undo: Write | None) -> Timing:
    """Time the first page after a write, which has to show the write's reason."""
    timings = []
    for _ in range(repeats):
        do(reason := f"measuring at {time.monotonic_ns():x}")
        timings.append(fetch(page))
        if undo:
            undo("measured")
            fetch(page)
        if reason not in timings[-1].output:
            raise Void(f"/{page} does not show what was written just before it.")
    return typical(timings)


def pages(bench: Bench) -> Iterator[Row]:
    root = once(bench.folder / "large-project", large_project.create)
    with clock.fixed_at(NOW), _console(root) as fetch:
        yield Row("The console's first page after it starts", fetch("executive.html"), "the limit", _LIMIT)
        for name, page in _PAGES.items():
            timings = [fetch(page) for _ in range(2 * bench.repeats + 2)]
            yield Row(f"Page: {name}", typical(timings[1:]), "the limit", _LIMIT, 1)
        unseen = [fetch(address("table", table_name(n, "daily"))) for n in range(2 * bench.repeats + 1)]
        yield Row("Page: a table that nobody has opened yet", typical(unseen), "the limit", _LIMIT, 1)

        context = open_context(find_project(root))
        day = context.project.calendar.between("2025-12-01", "2025-12-01")
        hold = partial(holds.hold, context, _PRODUCT), partial(holds.resume, context, _PRODUCT)
        doubt = partial(suspicions.mark, context, _PRODUCT, day), partial(suspicions.lift, context, _PRODUCT, day)
        after: dict[str, tuple[str, Write, Write | None]] = {
            "an incident, after a note on it": ("incident-1.html", partial(_note, context), None),
            "a table, after a hold on it": (_PAGES["A table"], *hold),
            "Operations, after that hold": ("operations.html", *hold),
            "a table, after its labels changed": (_PAGES["A table"], *doubt),
        }
        for name, (page, do, undo) in after.items():
            yield Row(f"First page: {name}", _after(fetch, page, bench.repeats, do, undo), "the limit", _LIMIT, 1)
