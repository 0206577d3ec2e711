"""Drill every example with the faults that move a figure, and count how many of those are stopped.

A fault moves a figure if the models alone, with no rule, monitor, dbt test or gate, turn it into a product with
another cell than the clean rows give. It is left out if it does not fit the feed's types, or the models fail on it.
"""

import argparse
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.measuring import REPOSITORY, Void
from examples.commerce import generate as commerce
from examples.commerce.stage import copy_project
from examples.statistics import generate as statistics
from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.factory import in_process
from tidegate.engines.local.dbt_session import Session
from tidegate.engines.readers.conform import conform
from tidegate.engines.relations import in_partition, rows_digest
from tidegate.grouping import grouped
from tidegate.operations.drills import wording
from tidegate.operations.drills.faults import Alteration, Fault
from tidegate.operations.drills.samples import CleanRows, sample
from tidegate.operations.drills.trials import Selection, TrialRunner, throwaway
from tidegate.operations.drills.verdicts import Trial, TrialOutcome
from tidegate.operations.runs import pipeline_run, requests
from tidegate.pipeline.build.attempt import Attempt, attempt, bind_stored
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.project.contracts.rules import FINDING_PREFIX
from tidegate.project.settings.settings_file import FILE_NAME, find_project
from tidegate.storage.context import Context, load_context

TARGET = 0.9
REPORTS = REPOSITORY.parent / "shared/data/covid/daily"
# A late partition is the same load as a missing one.
_FAULTS = [fault for fault in Fault if fault is not Fault.LATE]


@dataclass(frozen=True)
class BareModels:
    """The models below a feed, as views of the SQL that dbt compiled. That spares a dbt run for each fault."""

    build: Attempt
    clean: CleanRows
    # The feed's other files that they read.
    others: Sequence[str]

    def fingerprints(self, change: Alteration | None) -> list[object] | None:
        context, space, table = self.build.context, self.clean.space, self.clean.table
        files = list(self.others)
        if not change or change.query:
            with space.tidied():
                typed = conform(space, self.clean.rows(change), table)
                if space.rows(f"from {typed.relation} where {sql.MISTYPED} is not null limit 1"):
                    return None
                engine = in_process(space)
                files.append(engine.freeze(engine.to_store(table, typed.relation), context.store, "batches").key)
        bind_stored(context, self.build.space, table.name, files)
        try:
            return [self._fingerprint(name, keys) for name, keys in self.build.targets.items()]
        except EngineError:
            return None

    def _fingerprint(self, name: str, partitions: Sequence[str]) -> object:
        project = self.build.context.project
        product = project.products[name]
        wanted = " or ".join(in_partition(product.table, key, project.calendar.timezone) for key in partitions)
        typed = ", ".join(f"{sql.name(c.name)}::{c.type} as {sql.name(c.name)}" for c in product.table.columns)
        rows = f"(from (select {typed} from {project.target.name_of(product.relation)}) where {wanted})"
        return self.build.space.local.row(rows_digest(product.table, rows))


def moving_a_figure(runner: TrialRunner, feed: str, changes: Sequence[Alteration]) -> list[Alteration]:
    context, project, drilled = runner.context, runner.context.project, runner.edge.batches[feed]
    built = grouped(runner.clean.decision.passing, lambda version: version.product)
    targets = {name: sorted(v.partition for v in built[name]) for name in project.descendants(feed) if name in built}
    with attempt(context, ProjectedState(project, runner.state), targets) as build, sample(context, drilled) as clean:
        session = Session(build.space.local, project.target, project.calendar.timezone)
        for run in sorted(build.runs.values(), key=lambda run: run.position):
            if run.model and run.compiled:
                session.bind(run.model.relation, f"(\n{run.compiled}\n)")
        own = {batch.rows for batch in drilled}
        models = BareModels(build, clean, [file for file in build.bound[feed] if file not in own])
        right = models.fingerprints(None)
        if right is None or right != models.fingerprints(None):
            raise Void(f"The products of {feed} do not come out the same twice from its clean rows.")
        return [change for change in changes if models.fingerprints(change) not in (None, right)]


def trials(real: Context) -> Iterator[Trial]:
    with throwaway(real) as runner:
        for feed in real.project.feeds:
            if reason := runner.obstacle(feed):
                raise Void(f"{feed} cannot be drilled: {reason}.")
            plans = runner.plans(Selection([feed], _FAULTS))
            changes = [plan for _, plan in plans if isinstance(plan, Alteration)]
            yield from (runner.attempt(feed, change) for change in moving_a_figure(runner, feed, changes))


def _copy(name: str, folder: Path) -> None:
    leftovers = shutil.ignore_patterns("landing", ".tidegate", "*.duckdb", "exports", "corrections")
    shutil.copytree(REPOSITORY / "examples" / name, folder, ignore=leftovers)


def _commerce(folder: Path) -> None:
    copy_project(folder)
    commerce.generate(folder / "landing", days=10, orders_per_day=500)


def _covid(folder: Path) -> None:
    if not REPORTS.is_dir():
        raise Void(f"The COVID-19 reports are not part of the repository, and {REPORTS} is absent.")
    _copy("covid", folder)
    (folder / "landing").mkdir()
    for report in REPORTS.glob("0[12]-*.csv"):
        shutil.copyfile(report, folder / "landing" / report.name)


def _statistics(folder: Path) -> None:
    _copy("statistics", folder)
    statistics.generate(folder / statistics.DATABASE.name)


EXAMPLES: dict[str, Callable[[Path], None]] = {"commerce": _commerce, "covid": _covid, "statistics": _statistics}


def drill(example: str) -> list[Trial]:
    """Make the example's data in a temporary folder, run it once, and try the faults."""
    with TemporaryDirectory(prefix="tidegate-") as parent:
        EXAMPLES[example](folder := Path(parent, example))
        real = load_context(find_project(folder))
        with redirect_stderr(StringIO()):  # Its alerts would break up the table.
            pipeline_run.carry_out(real, requests.everything(real.project, None, None))
        # The COVID-19 example only records what monitors find, so that its past loads without answers.
        settings = folder / FILE_NAME
        settings.write_text(settings.read_text().replace("sensitivity: record", "sensitivity: normal"))
        return list(trials(load_context(find_project(folder))))


def _stopped(found: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in found if trial.fate is TrialOutcome.STOPPED]


def _line(name: str, found: Sequence[Trial]) -> str:
    stopped, flagged = _stopped(found), Counter(trial.fate for trial in found)[TrialOutcome.FLAGGED]
    by_monitors = sum(all(rule.startswith(FINDING_PREFIX) for _, rule in trial.stopped_by) for trial in stopped)
    counts = (len(found), len(stopped), by_monitors, flagged, len(found) - len(stopped) - flagged)
    return f"| {' | '.join(map(str, (name, *counts)))} | {len(stopped) / len(found):.0%} |"


def print_drills(examples: Sequence[str] = (), *, with_misses: bool = False) -> bool:
    """Return whether the target holds."""
    print("| Example | Faults that move a figure | Stopped | By monitors | Only flagged | Neither | Share stopped |")
    print("|---|---|---|---|---|---|---|", flush=True)
    every: list[Trial] = []
    for example in examples or EXAMPLES:
        every += (found := drill(example))
        print(_line(example, found), flush=True)
    holds = len(_stopped(every)) >= TARGET * len(every)
    print(f"{_line('All', every)}\n\nThe target is {TARGET:.0%}{'.' if holds else ': **missed**'}\n", flush=True)
    for trial in every if with_misses else ():
        if trial.fate is not TrialOutcome.STOPPED:
            print(f"{trial.feed}, {trial.fault}: {trial.change}: {trial.fate}, {wording.gist(trial)}")
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.drills", description=__doc__)
    parser.add_argument("examples", nargs="*", metavar="EXAMPLE", help=f"any of {', '.join(EXAMPLES)} (all)")
    options = parser.parse_args()
    if unknown := set(options.examples) - EXAMPLES.keys():
        parser.error(f"there is no example {min(unknown)}. Choose from {', '.join(EXAMPLES)}")
    try:
        return int(not print_drills(options.examples, with_misses=True))
    except Void as void:
        parser.exit(2, f"{void}\n")


if __name__ == "__main__":
    sys.exit(main())
