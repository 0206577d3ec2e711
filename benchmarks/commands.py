"""What on-call types first."""

import json
import shutil
import sys
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from benchmarks.measuring import Bench, Row, Timing, agree, in_turns, once, timed
from benchmarks.pipeline import with_history
from benchmarks.shops import START, Guarded, day

_PRODUCT = "fct_orders"
# Each job runs daily and sends two events a run. It reads the table of the job before it, in chains of ten.
_JOBS, _CHAIN, _RUNS = 1000, 10, 500
_FIRST_RUN = datetime(2024, 1, 1, tzinfo=UTC)
_BAD_RUNS = range(400, 407)


def _write_events(path: Path) -> None:
    def table(number: int | str) -> dict[str, object]:
        replaced = {"lifecycleStateChange": {"lifecycleStateChange": "OVERWRITE"}}
        return {"namespace": "lake", "name": f"table_{number}", "facets": replaced}

    with path.open("w") as file:
        for run in range(_RUNS):
            for job in range(_JOBS):
                began = _FIRST_RUN + timedelta(days=run, minutes=job)
                event = {
                    "run": {"runId": str(uuid.UUID(int=run * _JOBS + job))},
                    "job": {"namespace": "scheduler", "name": f"job_{job}"},
                    "inputs": [table(job - 1 if job % _CHAIN else "raw")],
                    "outputs": [table(job)],
                }
                for kind, at in (("START", began), ("COMPLETE", began + timedelta(seconds=30))):
                    print(json.dumps({**event, "eventType": kind, "eventTime": at.isoformat()}), file=file)


def _on_call(bench: Bench) -> Guarded:
    """A copy of the 90 days, with an open incident and a million events of other tools."""

    def create(root: Path) -> None:
        shutil.copytree(with_history(bench).root, root, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".ready"))
        shop, days = Guarded(bench, root), ("--from", START, "--to", day(6))
        _write_events(root / "events.jsonl")
        agree("new events", tidegate=shop.tidegate("lineage", "import", "events.jsonl").json["new"], sent=10**6)
        (root / "events.jsonl").unlink()
        shop.tidegate("incident", "open", "--product", _PRODUCT, "--class", "duplicate", *days, "--title", "Doubled")

    return Guarded(bench, once(bench.folder / "on-call", create))


def commands(bench: Bench) -> Iterator[Row]:
    shop = _on_call(bench)

    def hold() -> Timing:
        took = shop.tidegate("hold", "daily_revenue", "--reason", "measuring")
        shop.tidegate("resume", "daily_revenue", "--reason", "measured")
        return took

    first, last = ((_FIRST_RUN + timedelta(days=run)).date() for run in (_BAD_RUNS[0], _BAD_RUNS[-1]))
    took = in_turns(
        2 * bench.repeats + 1,
        {
            "import": partial(timed, shop.root, sys.executable, "-c", "import dagster"),
            "hold": hold,
            "status": partial(shop.tidegate, "status"),
            "incident show": partial(shop.tidegate, "incident", "show", 1),
            "impact": partial(shop.tidegate, "impact", "table_0", "--since", first, "--until", last),
        },
    )
    for command, target in {"hold": 0.6, "status": 0.6, "incident show": 1}.items():
        yield Row(f"`{command}`", took[command], "`import dagster`", took["import"], target)
    reached = {each["name"]: len(each["runs"]) for each in took["impact"].json["readers"] if each["kind"] == "job"}
    sent = {f"job_{job} (scheduler)": len(_BAD_RUNS) for job in range(1, _CHAIN)}
    agree("the affected runs", tidegate=reached, sent=sent)
    yield Row("`impact`, over a million events", took["impact"], "`status`", took["status"], 3)
