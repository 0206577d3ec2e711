"""Measure Tidegate against its targets, and print a Markdown table. Exit 1 if one is missed."""

import argparse
import os
import platform
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import commands, definitions, files, growth, outputs, pages, pipeline
from benchmarks.drills import print_drills
from benchmarks.measuring import REPOSITORY, Bench, Row, Void
from benchmarks.monitors.accuracy import print_accuracy
from benchmarks.monitors.cost import added_time
from benchmarks.spark import print_spark

GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "check": files.check,
    "diff": files.diff,
    "large": files.large,
    "backfill": pipeline.backfill,
    "run": pipeline.run,
    "history": pipeline.long_history,
    "models": pipeline.many_models,
    "monitors": added_time,
    "outputs": outputs.outputs,
    "commands": commands.commands,
    "pages": pages.pages,
    "definitions": definitions.definitions,
    "growth": growth.growth,
    # It has a table of its own.
    "spark": lambda bench: iter(()),
}


def _line(row: Row) -> str:
    limits = [f"{row.most_ratio:g}"] if row.most_ratio else []
    limits += [f"{row.most_megabytes:,} MB"] if row.most_megabytes else []
    limits += [f"{row.most_seconds:g} s"] if row.most_seconds else []
    cells = (
        row.work,
        f"{row.own.seconds:.2f} s, {row.own.megabytes:,.0f} MB",
        f"{row.peer}: {row.theirs.seconds:.2f} s" + f", {row.theirs.megabytes:,.0f} MB" * bool(row.theirs.megabytes),
        f"{row.ratio:.2f}",
        ", ".join(limits) + ("" if row.holds else ": **missed**"),
    )
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)} (all)")
    parser.add_argument("--folder", type=Path, default=REPOSITORY / ".bench", help="keeps data and peers (.bench)")
    parser.add_argument("--workloads", type=Path, default=REPOSITORY.parent / "shared/bench", help="(../shared/bench)")
    parser.add_argument("--repeats", type=int, default=3, choices=range(1, 10), metavar="N", help="(3)")
    options = parser.parse_args()
    if unknown := set(options.groups) - GROUPS.keys():
        parser.error(f"there is no group {min(unknown)}. Choose from {', '.join(GROUPS)}")
    bench = Bench(options.folder.resolve(), options.workloads.resolve(), options.repeats)
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    try:
        missed = "monitors" in (options.groups or GROUPS) and not all([print_accuracy(bench), print_drills()])
        missed |= "spark" in (options.groups or GROUPS) and not print_spark(bench)
        print("| Work | Tidegate | Against | Ratio | Target |\n|---|---|---|---|---|", flush=True)
        for group in options.groups or GROUPS:
            for row in GROUPS[group](bench):
                print(_line(row), flush=True)
                missed |= not row.holds
    except Void as void:
        parser.exit(2, f"{void}\n")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
