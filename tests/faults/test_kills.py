"""SIGKILL at every boundary between two lasting effects, and at random moments."""

import random
import shutil
import signal

import pytest

from tests.faults.processes import Command, Fate
from tests.faults.reading import a_reader
from tests.faults.scenarios import SCENARIOS
from tests.governance.support import ANN, ours, traces

# A sender that dies keeps its message for two minutes, since it might only be slow.
AFTER_THE_LEASE = Fate(later=121)


def never_began(name, trial, stage):
    """A decision that did not reach the ledger has to be taken again. Anything else is the next run's work."""
    if name == "erase":
        return not trial.project.json("privacy", "list")["requests"]
    return name in ("publish", "rollback") and trial.project.releases() != stage.after["releases"]


def kill_and_recover(name, stage, *, boundary=None, seconds=None):
    trial = stage.trial()
    with a_reader(trial.project, trial.product) as seen:
        victim = Command(trial.project, *trial.command, fate=Fate(boundary))
        if seconds is not None and victim.wait(seconds) is None:
            victim.send(signal.SIGKILL)
        killed = victim.ends_with(-signal.SIGKILL, stage.status).wait() == -signal.SIGKILL
    where = f"killed before {victim.boundaries[-1:]}, boundary {len(victim.boundaries) - 1}"
    stage.assert_whole({view: [*seen[view], state] for view, state in trial.views().items()})
    again = trial.command if never_began(name, trial, stage) else ["run"]
    Command(trial.project, *again, fate=AFTER_THE_LEASE).ends_with(0, 1)
    assert trial.outcome() == stage.after, where
    assert name != "erase" or not traces(ANN, *ours(trial.project)), where
    shutil.rmtree(trial.project.root)
    return killed


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_kill_at_a_boundary(stages, name, sized, tally):
    stage = stages(name)
    every = range(len(stage.boundaries))
    swap = stage.boundaries.index("rename published.duckdb")
    sent = [place + 1 for place, effect in enumerate(stage.boundaries) if effect == "send"]
    for boundary in sized([swap, *sent[:1]], every):
        assert kill_and_recover(name, stage, boundary=boundary)
        tally(f"kills at a boundary of {name}")


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_kill_at_a_random_moment(stages, name, sized, tally, seed):
    stage, moments = stages(name), random.Random(f"{seed} {name}")
    for _ in range(sized(1, 40)):
        # One that comes too late kills nothing and does not count, and the next try is earlier.
        latest = stage.seconds
        while not kill_and_recover(name, stage, seconds=(latest := moments.uniform(0, latest))):
            pass
        tally("kills at a random moment")


def test_the_run_that_is_killed_has_an_alert_to_lose(stages):
    assert any("quarantined" in title for title in stages("run").after["told"])
