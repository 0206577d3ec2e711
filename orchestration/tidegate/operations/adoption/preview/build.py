"""Builds and audits what has changed, in a sandbox, and compares it with what is published."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tidegate import prose, scratch
from tidegate.errors import TidegateError
from tidegate.operations.adoption.preview.effects import consumers_of, effect_on
from tidegate.operations.adoption.preview.results import ChangePreview, FailedRule
from tidegate.operations.drills.project_copy import copy_ledger
from tidegate.operations.runs.wording import spans
from tidegate.pipeline.build.attempt import ABOUT_THE_CODE
from tidegate.pipeline.build.auditing import Auditor, RecordedAudits
from tidegate.pipeline.build.builder import Builder
from tidegate.pipeline.gate import version_policies
from tidegate.pipeline.gate.breaking_changes import CONTRACT, needs_rebuild
from tidegate.pipeline.gate.decision import Verdict
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import BuildPlan, Scope, partitions_in
from tidegate.pipeline.gate.readiness import Readiness
from tidegate.pipeline.intake.replay import Overlay, replay
from tidegate.pipeline.release import version_monitors
from tidegate.pipeline.release.survey import ask_gate, read_facts
from tidegate.project.contracts.rules import Group, Severity
from tidegate.project.partitions import Period
from tidegate.project.project import Project
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.quality.classification import scanning
from tidegate.quality.classification.clearances import CLEARANCE
from tidegate.storage.context import Context, load_context, open_store, project_named
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.types import BatchState, Outcome, Result, Version
from tidegate.storage.records import releases
from tidegate.storage.records.state import LedgerState, read_state
from tidegate.storage.recovery import pairing


@contextmanager
def sandbox(real: ProjectPaths, own: ProjectPaths, progress: Callable[[str], None]) -> Iterator[Context]:
    """Today's files over an environment's data. Its ledger and its store are only read.

    `own` is the caller's environment, which keeps the cache. Nothing that is queued here is ever sent.
    """
    if isinstance(real.ledger, Path) and not real.ledger.is_file():
        raise TidegateError(f"There is no ledger at {real.ledger}. Name the environment that publishes with --against.")
    with scratch.folder() as folder:
        places = {"state": str(own.state), "ledger": f"{folder}/ledger.sqlite", "store": f"{folder}/store"}
        # `site` may name the environment's own folder for logs.
        apart = {**places, "site": own.settings.site, "workers": None}
        home = replace(real, settings=real.settings.model_copy(update=apart))
        progress("Reading the ledger")
        # Whatever is cached of the environment goes in the caller's state folder.
        seen = {"ledger": str(real.ledger), "store": str(open_store(real).place())}
        stored = open_store(read := replace(home, settings=home.settings.model_copy(update=seen)))
        copy_ledger(pairing.checked(read, stored, may_migrate=False), copy := Ledger(home.ledger))
        progress("Reading the project")
        yield replace(load_context(home, copy), store=Overlay(home.store, stored), progress=progress)


def preview(context: Context, first: str | None, last: str | None) -> ChangePreview:
    """`context` is a sandbox's."""
    project = context.project
    period = project.calendar.between(first, last)
    with context.ledger.read() as tx:
        state, release = read_state(tx), releases.latest_number(tx)
        if not release:
            raise TidegateError(
                "Nothing is published in that environment yet, so there is nothing to compare with. "
                "Name another with --against."
            )
        newest = {
            name: max((entry.basis for entry in by_partition.values()), key=lambda version: version.id)
            for name, by_partition in state.published.items()
            if by_partition
        }
        recorded = {digest: project_named(tx, digest) for digest in {each.project for each in newest.values()}}
        deployed = project_named(tx, releases.get(tx, release).project)
    found = ChangePreview(context.home.environment, release)
    found.removed_products = [name for name in deployed.products if name not in project.products]
    _replay_feeds(context, deployed, state, period, found)
    reasons = _reasons(project, newest)
    found.rebuilt_by_run = [name for name in reasons if needs_rebuild(project.tables[name], state.contracts)]
    plan = _plan(project, state, reasons, period, found)
    Builder(context, state, plan).build_all()
    verdicts = _verdicts(context, state, plan, Scope(tuple(reasons), period))
    for name, why in reasons.items():
        own = [verdict for verdict in verdicts if verdict.product == name]
        found.failures += _failures(name, ((each.partition, _unwaived(context, each)) for each in own))
        built = [each.version for each in own if each.version and each.version.rows]
        if unbuilt := [each.partition for each in own if not (each.version and each.version.rows)]:
            found.notes.append(f"{prose.subject(name, spans(unbuilt))} could not be built.")
        if built:
            earlier = recorded[newest[name].project] if name in newest else None
            found.effects.append(effect_on(context, state, built, why, earlier))
            found.notes += _caveats(project, state, built, newest.get(name))
    found.consumers = consumers_of(context, deployed, found)
    return found


def _replay_feeds(
    context: Context, deployed: Project, state: LedgerState, period: Period, found: ChangePreview
) -> None:
    for name, feed in context.project.feeds.items():
        old = deployed.feeds[name].table if name in deployed.feeds else None
        if old and old.digest == feed.table.digest:
            continue
        found.feeds.append(name)
        if name not in state.accepted:
            found.notes.append(f"{name} has no accepted batch in that environment, so its contract was not tried.")
            continue
        accepted = (each for each in replay(context, name, period) if each.batch.state is BatchState.ACCEPTED)
        found.failures += _failures(name, ((each.batch.partition, each.breaches) for each in accepted))
        if old and (added := [column for column in feed.table.column_names if column not in old.column_names]):
            found.notes.append(f"Accepted batches of {name} lack {', '.join(added)}, which models read as NULL.")


def _reasons(project: Project, newest: Mapping[str, Version]) -> dict[str, str]:
    """Return why each product has to be built, in the project's order."""
    reasons: dict[str, str] = {}
    for name, product in project.products.items():
        if name not in newest or newest[name].code != product.code:
            reasons[name] = "changed" if name in newest else "new"
        elif reasons.keys() & set(product.upstream):
            reasons[name] = "downstream"
    return reasons


def _plan(
    project: Project, state: LedgerState, names: Iterable[str], period: Period, found: ChangePreview
) -> BuildPlan:
    """What is published is built again even where today's data is waiting, which is no fault of the change."""
    plan, readiness = BuildPlan(), Readiness(project, state)
    for product in (project.products[name] for name in names):
        by_partition = state.published.get(product.name, {})
        in_range = partitions_in(project, state, product, period)
        keys = [
            key
            for key in in_range
            if key in by_partition or not (by_partition or any(readiness.objections(product, key)))
        ]
        if keys:
            plan.builds[product.name] = keys
        else:
            found.notes.append(f"{product.name} was not tried: no partition in the range has all of its inputs there.")
    plan.forced = set(plan.partition_ids)
    return plan


def _verdicts(context: Context, state: LedgerState, plan: BuildPlan, scope: Scope) -> list[Verdict]:
    scanning.catch_up(context, plan.candidates.values())
    version_monitors.catch_up(context, plan.candidates.values())
    with context.ledger.read() as tx:
        facts = read_facts(tx, context, state, plan, scope, publish=False)
        recorded = RecordedAudits(tx, plan.candidates.values())
    with Auditor(context, recorded) as auditor:
        return list(ask_gate(facts, plan, scope, auditor.audit).verdicts.values())


def _unwaived(context: Context, verdict: Verdict) -> list[Result]:
    waived = {waiver.rule for waiver in verdict.waivers}
    results = (result for audit in verdict.audits for result in audit.worded(context.store))
    broken = [result for result in results if (result.blocks or result.warns) and result.rule not in waived]
    # A skipped rule is only the echo of another's failure, if there is one.
    broken = [result for result in broken if result.outcome is not Outcome.SKIPPED] or broken
    above = (each for each in verdict.objections if each.name in (CLEARANCE, CONTRACT))
    return broken + [Result(o.name, Group.SCHEMA, Severity.ERROR, Outcome.FAILED, message=o.message) for o in above]


def _failures(table: str, judged: Iterable[tuple[str, list[Result]]]) -> Iterator[FailedRule]:
    by_rule: dict[str, list[tuple[str, Result]]] = {}
    for partition, results in judged:
        for result in results:
            by_rule.setdefault(result.rule, []).append((partition, result))
    for rule, broken in by_rule.items():
        results = [result for _, result in broken]
        errors = (r.message for r in results if r.outcome is Outcome.ERRORED and ABOUT_THE_CODE.search(r.message))
        yield FailedRule(
            table,
            rule,
            blocks=any(result.blocks for result in results),
            outcome=results[0].outcome.value,
            partitions=tuple(sorted({partition for partition, _ in broken if partition})),
            failed_rows=sum(result.failed_rows for result in results),
            message=results[0].message if rule in (CLEARANCE, CONTRACT) else next(errors, ""),
        )


def _caveats(project: Project, state: LedgerState, built: list[Version], newest: Version | None) -> Iterator[str]:
    product, now = project.products[built[0].product], ProjectedState(project, state)
    by_partition = state.published.get(product.name, {})
    if outdated := [
        key
        for key in (version.partition for version in built if version.partition in by_partition)
        if newest
        and (
            by_partition[key].basis.code != newest.code
            or by_partition[key].basis.inputs != now.inputs(product, key).digest
        )
    ]:
        subject = prose.subject(product.name, spans(outdated))
        yield f"{subject} was published from other inputs or older code, which may explain some of its differences."
    revised = [v.partition for v in built if version_policies.is_revision(project, state, (v.product, v.partition), v)]
    if revised:
        yield f"A change to {prose.subject(product.name, spans(revised))} would be a numbered revision."
