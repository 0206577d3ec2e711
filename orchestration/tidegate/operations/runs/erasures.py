"""Erasures in words, and finishing those that were cut short, which each run does first."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from tidegate import prose, sql
from tidegate.errors import TidegateError
from tidegate.governance.privacy.requests import Task
from tidegate.operations.runs import wording
from tidegate.storage.context import Context

if TYPE_CHECKING:
    from tidegate.governance.privacy.erasure import Erased


def finish_erasures(context: Context) -> list[str]:
    """An erasure that cannot go on now must not stop a run: intake keeps the person out meanwhile."""
    # Slow to import, and seldom needed by a run.
    from tidegate.governance.privacy import erasure

    try:
        return [line for erased in erasure.finish(context) for line in described(erased)[1]]
    except TidegateError as error:
        return [f"An erasure is unfinished: {error}"]


def described(erased: "Erased") -> tuple[dict[str, object], list[str]]:
    """Return its JSON value and its lines."""
    request, files, rows = erased.request, Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    columns: dict[tuple[str, str], set[str]] = {}
    for hit in erased.hits:
        place = (hit.holding.table.name, str(hit.holding.form)) if hit.holding else ("", "messages, queries or code")
        files[place] += 1
        rows[place] += len(hit.rows) if hit.holding else 0
        changed = (name for row in hit.rows if hit.holding for name in row.changed)
        columns.setdefault(place, set()).update(name for name in changed if not name.startswith(sql.RESERVED_PREFIX))
    places = [
        {"table": t or None, "form": form, "files": files[t, form], "rows": rows[t, form], "columns": sorted(own)}
        for (t, form), own in sorted(columns.items())
    ]

    def lines() -> Iterator[str]:
        if not request:
            yield "An erasure would swap the person for a token in:"
        elif erased.is_news:
            yield f"Erasure {request.id} swapped the person for {request.token} in:"
        else:
            yield f"The person was erased on {request.at:%Y-%m-%d}, by erasure {request.id}, which is {request.state}."
        for (table, form), own in sorted(columns.items()):
            detail = f", {prose.count(rows[table, form], 'row')} ({', '.join(sorted(own))})" if own else ""
            yield f"  {table + ', ' if table else ''}{form}: {prose.count(files[table, form], 'file')}{detail}"
        yield from wording.delivery_lines(erased.deliveries)
        if erased.drills:
            yield f"{'Removed' if request else 'It would remove'} the copies of {prose.count(erased.drills, 'drill')}."
        if erased.left:
            yield f"Numbers, dates and codes stay as they are, since totals rest on them: {', '.join(erased.left)}."
        for each in erased.held:
            yield (
                f"NOT ERASED: {prose.count(each.files, 'file')} of incident {each.incident}, under a legal hold "
                f"({each.reason}). Lifting the hold finishes the erasure."
            )
        yield from task_lines(erased.tasks)

    facts: dict[str, object] = {
        "erasure": request and request.id,
        "token": request and request.token,
        "state": request and request.state,
        "places": places,
        "left": erased.left,
        "held": list(map(asdict, erased.held)),
        "tasks": list(map(asdict, erased.tasks)),
        "deliveries": list(map(asdict, erased.deliveries)),
    }
    return facts, list(lines())


def task_lines(tasks: Iterable[Task]) -> Iterator[str]:
    return (f"Task {task.id}, for {task.owner or 'you'}: {task.text}" for task in tasks)
