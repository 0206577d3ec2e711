"""A past incident as a drill: its pinned batches land again, and its code runs again."""

import shutil
import zipfile
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from sqlalchemy import select

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.incidents.facts.evidence import behind
from tidegate.operations.drills.samples import CleanRows
from tidegate.operations.drills.trials import TrialRunner, check_ready, throwaway
from tidegate.operations.drills.verdicts import Trial, TrialOutcome
from tidegate.pipeline.gate.inputs import same_time
from tidegate.pipeline.labels.incident_data import called_bad
from tidegate.project.project import Project
from tidegate.project.source_files import read_sources
from tidegate.storage.context import Context, load_context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import incidents
from tidegate.storage.records.state import LedgerState, read_state


@dataclass(frozen=True)
class PastIncident:
    incident: int
    feed: str
    # The partition to load again, of that feed and of those that run in step with it.
    chosen: dict[str, str]
    bad: tuple[Batch, ...]
    # The stored contracts and dbt code of the time, if they built something else than today's do.
    archive: str | None


def recall(real: Context, incident: int) -> PastIncident:
    check_ready(real)
    project = real.project
    with real.ledger.read() as tx:
        (bad, built), state = called_bad(tx, project, incidents.get(tx, incident)), read_state(tx)
        wrong = sorted((v for v in built if v.product in project.products), key=lambda v: (v.partition, v.id))
        # An incident that was declared on a product names no batch. The bad one is then the input that was replaced.
        # Tables without partitions are replaced all the time, so they count only if nothing else has changed.
        in_force = {batch.id for held in state.accepted.values() for batch in held}
        inputs = [batch for batch in behind(tx, wrong)[0] if batch.id not in in_force]
        then = {version.project: project_named(tx, version.project) for version in wrong}
        edited = next((digest for digest, old in then.items() if _code(old) != _code(project)), None)
        archive = tx.scalar(select(schema.projects.c.archive).where(schema.projects.c.digest == edited))
    bad = bad or [batch for batch in inputs if batch.partition] or ([] if archive else inputs)
    bad = [batch for batch in bad if batch.feed in project.feeds and batch.id not in in_force]
    bad.sort(key=lambda batch: (batch.partition, batch.id))
    if not bad and not archive:
        raise TidegateError(
            f"Incident {incident} pins no batch or code that has since been replaced, so there is no corrected data "
            "to compare the fault with. Correct the data first, or run a drill without --incident."
        )
    feed, key = (bad[0].feed, bad[0].partition) if bad else _read_by(project, state, wrong[0])
    in_step = (name for name in project.feeds if project.tables[name].grain == project.tables[feed].grain)
    chosen = {name: key for name in in_step if any(b.partition == key and b.rows for b in state.accepted.get(name, ()))}
    if feed not in chosen:
        raise TidegateError(f"{prose.subject(feed, key)} has no good batch to compare with. Land its correction first.")
    # A file that was bad twice comes once, as it first was.
    first = {batch.name: batch for batch in reversed(bad) if (batch.feed, batch.partition) == (feed, key)}
    return PastIncident(incident, feed, chosen, tuple(first.values()), archive)


def _code(project: Project) -> dict[str, str]:
    contracts = {name: table.digest for name, table in project.tables.items()}
    return contracts | {name: product.code for name, product in project.products.items()}


def _read_by(project: Project, state: LedgerState, version: Version) -> tuple[str, str]:
    product, behind = project.products[version.product], project.ancestors(version.product)
    for feed in sorted(behind & state.accepted.keys(), key=lambda name: (not project.tables[name].grain, name)):
        keys = same_time(project, product, version.partition, feed)
        if own := [batch.partition for batch in state.accepted[feed] if batch.partition in keys]:
            return feed, own[-1]
    subject = prose.subject(product.name, version.partition)
    raise TidegateError(f"No accepted batch is behind {subject}. Land one first.")


def replay(runner: TrialRunner, past: PastIncident, *, as_it_was: bool) -> tuple[Trial, list[str]]:
    """Return what became of it, and the feed or models that are at fault.

    Unless it is played `as_it_was`, it meets today's contracts, and today's code too if a batch was at fault.
    """
    key, name = past.chosen[past.feed], f"incident {past.incident}"
    if reason := runner.obstacle(past.feed):
        return Trial(past.feed, key, name, TrialOutcome.UNTRIED, reason), []
    models = (
        _put_back(runner, past.archive, contracts=as_it_was) if past.archive and (as_it_was or not past.bad) else []
    )
    if past.feed not in runner.context.project.feeds:
        raise TidegateError(f"The contracts of incident {past.incident} lack {past.feed}. Run a drill without it.")

    def land(rows: CleanRows) -> None:
        replaced = {batch.name for batch in past.bad}
        good = [batch for batch in runner.edge.batches[past.feed] if batch.name not in replaced]
        rows.land_totals()
        for position, batch in enumerate([*(good if key or not past.bad else ()), *past.bad]):
            path = rows.path(f".{position}{''.join(PurePosixPath(batch.name).suffixes[-1:])}")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(rows.context.store.path(batch.original), path)

    words = [f"batch {batch.id} ({batch.name}) lands again" for batch in past.bad]
    words += [f"{model} has its old code" for model in models]
    trial = runner.load(past.feed, name, " and ".join(words) or "the old contracts apply", land, whole=as_it_was)
    return trial, [past.feed] if past.bad else models


def check_today(real: Context, incident: int) -> Trial:
    past = recall(real, incident)
    with throwaway(real, past.chosen) as runner:
        return replay(runner, past, as_it_was=False)[0]


def _put_back(runner: TrialRunner, archive: str, *, contracts: bool) -> list[str]:
    """Give the copy the files of the time, and return the models that differ."""
    context, home = runner.context, runner.context.home
    today, dbt = read_sources(home), home.path(home.settings.dbt_project)
    with zipfile.ZipFile(context.store.path(archive)) as stored:
        files = {name: stored.read(name) for name in stored.namelist()}
    old = replace(today, dbt={name[4:]: content for name, content in files.items() if name.startswith("dbt/")})
    for name in today.dbt:
        (dbt / name).unlink()
    old.write_dbt(dbt)
    if contracts:
        for name in today.contracts:
            home.path(name).unlink()
        for name in (name for name in files if name.startswith("contracts/")):
            inside = name.removeprefix("contracts/").removeprefix(f"{home.settings.contracts}/")
            (home.path(home.settings.contracts) / inside.replace("/", "-")).write_bytes(files[name])
    runner.rehearsal.go_to_start()
    runner.rehearsal = replace(runner.rehearsal, context=replace(load_context(home), actor=context.actor))
    runner.rehearsal.keep_start()
    models = (node for node in runner.context.project.nodes.values() if not node.is_test)
    return sorted({node.name for node in models if old.dbt.get(node.file) != today.dbt.get(node.file)})
