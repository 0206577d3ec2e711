"""Prints what monitors catch in three real series, and how often they are wrong."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial, reduce
from operator import add
from pathlib import Path

from benchmarks.measuring import Bench, Void
from benchmarks.monitors.scoring import Case, Level, Score, cases, held_out, score
from benchmarks.monitors.series import Arrival, arrivals, drafted
from tidegate.grouping import grouped
from tidegate.project.contracts.tables import Table
from tidegate.project.settings.monitors import Sensitivity
from tidegate.quality.monitors.verdict import THRESHOLDS

_HEADER = "Faults | Stopped | Stopped or warned of | Untouched days | Stopped | Stopped or warned of"


def _played(file: Path, folder: Path) -> tuple[Table, list[Arrival]]:
    table = drafted(file, folder / f"series-{file.stem}")
    return table, list(arrivals(file, table))


def _line(label: str, found: Score, *, has_targets: bool = False) -> str:
    shares = [
        f"{share:.1%}" + (": **missed**" if has_targets and not holds else "")
        for share, holds in zip(found.shares, found.holds, strict=True)
    ]
    cells = [label, f"{found.faults.total():,}", *shares[:2], f"{found.untouched.total():,}", *shares[2:]]
    return f"| {' | '.join(cells)} |"


def print_accuracy(bench: Bench) -> bool:
    """Return whether the targets hold."""
    folder = bench.workloads.parent / "data/years"
    if len(files := sorted(folder.glob("*.parquet"))) < 2:
        raise Void(f"Thresholds are chosen on some series and tried on another, and {folder} has fewer than two.")
    with ProcessPoolExecutor() as pool:
        played = pool.map(_played, files, [bench.folder] * len(files))
        series = {file.stem: list(cases(*each)) for file, each in zip(files, played, strict=True)}
    every = [case for own in series.values() for case in own]
    print(f"| Judged by | {_HEADER} |\n|---|---|---|---|---|---|---|\n| Target | | 80% | 95% | | 1% | 4% |")
    by_series = held_out(series)
    for name, (chosen, found) in by_series.items():
        print(_line(f"{name}, at the thresholds of the others ({chosen.unusual:g} and {chosen.broken:g})", found))
    total = reduce(add, (found for _, found in by_series.values()))
    print(_line("**All three, each held out**", total, has_targets=True))
    judges: dict[str, Callable[[Case], Level]] = {
        f"`sensitivity: {each}`": partial(Case.by_both, thresholds=THRESHOLDS[each])
        for each in Sensitivity
        if each.enforces
    }
    judges |= {"The drafted rules alone": Case.by_rules, "A z-score on 14 days: 3 warns, 6 stops": Case.by_z_score}
    for label, judge in judges.items():
        print(_line(label, score(every, judge)))
    _print_kinds([case for case in every if case.arrival.fault])
    return all(total.holds)


def _print_kinds(faulty: Sequence[Case]) -> None:
    print("\n| Kind of fault, at `normal` | Tried | Stopped | Stopped or warned of |\n|---|---|---|---|")
    for kind, own in grouped(faulty, lambda case: case.arrival.fault and case.arrival.fault.kind).items():
        levels = Counter(case.by_both(THRESHOLDS[Sensitivity.NORMAL]) for case in own)
        stopped, seen = levels[Level.STOPPED] / len(own), 1 - levels[Level.PASSED] / len(own)
        print(f"| {kind} | {len(own)} | {stopped:.0%} | {seen:.0%} |")
    print(flush=True)
