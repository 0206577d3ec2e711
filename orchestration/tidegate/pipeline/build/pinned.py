"""Builds a backfill's own product from the inputs or the code of an earlier release. All else is built as today."""

import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection, select

from tidegate import prose, scratch
from tidegate.errors import Refusal, TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import BuildPlan, Scope
from tidegate.project.dbt.parsing import ParsedDbt, parse
from tidegate.project.project import Product, Project
from tidegate.project.source_files import SourceFiles
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, Published
from tidegate.storage.records import batches, releases, versions
from tidegate.storage.records.restatements import ExpectedInputs
from tidegate.storage.records.state import LedgerState
from tidegate.storage.store.files import repair_hint


def as_pinned(tx: Connection, today: Project, state: LedgerState, plan: BuildPlan, scope: Scope) -> ProjectedState:
    """Return the project and the state from which the backfill's own product is built."""
    name = scope.products[0]
    project = today if scope.code_of is None else _with_code_of(tx, today, name, scope.code_of)
    if scope.inputs_of is None:
        return ProjectedState(project, state, dict(plan.candidates))
    partitions = sorted(key for product, key in plan.forced if product == name)
    then = _with_inputs_of(tx, project, state, project.products[name], partitions, scope.inputs_of)
    return ProjectedState(project, then)


def _with_code_of(tx: Connection, today: Project, name: str, number: int) -> Project:
    """The models and dbt tests are that release's, and the rules are today's."""
    then = project_named(tx, releases.get(tx, number).project)
    if name not in then.products:
        raise TidegateError(f"Release {number} had no product {name}. See: {NextAction('history')}")
    old, table = then.products[name], today.tables[name]
    for each in (name, *old.feeds, *old.upstream):
        if each not in today.tables or _shape(then, each) != _shape(today, each):
            raise Refusal(
                f"The columns or partitions of {each} have changed since release {number}, so that code no longer "
                "fits its contract. Restore the model by hand, and backfill without --code-of."
            )
    return replace(then, products={**then.products, name: replace(old, table=table)})


def _shape(project: Project, name: str) -> object:
    table = project.tables[name]
    return [(column.name, column.type) for column in table.columns], table.grain, table.window, table.load


def _with_inputs_of(
    tx: Connection, project: Project, state: LedgerState, product: Product, partitions: list[str], number: int
) -> LedgerState:
    by_product = releases.published_at(tx, releases.get(tx, number).id)
    own = by_product.get(product.name, {})
    if absent := [key for key in partitions if key not in own]:
        subject = prose.subject(product.name, absent[0])
        raise Refusal(f"Release {number} did not hold {subject}, so it has no inputs for it. Narrow the range.")
    # The rest of the release counts where the range read nothing, since a window may have been widened.
    read = _batches_behind(tx, (own[key] for key in partitions))
    newest = _batches_behind(tx, own.values()) | read
    recorded = {place: position for position, place in enumerate([*newest, *read])}
    accepted: dict[str, list[Batch]] = {}
    for place, batch in sorted(newest.items(), key=lambda item: (item[1].partition, recorded[item[0]])):
        if (batch.found_bad or batch.expired) and place in read:
            subject = prose.subject(batch.feed, batch.partition)
            fault = "was found bad" if batch.found_bad else "has expired"
            raise Refusal(f"Release {number} read batch {batch.id} ({subject}), which {fault}. Name another release.")
        accepted.setdefault(batch.feed, []).append(batch)
    upstream = {name: by_product[name] for name in product.upstream if name in by_product}
    return replace(state, accepted=state.accepted | accepted, published=state.published | upstream)


def _batches_behind(tx: Connection, entries: Iterable[Published]) -> dict[tuple[str, str, str], Batch]:
    """Return the newest batch of each file that any of them read, in the order in which the latest build read them."""
    inputs = [entry.version.inputs for entry in sorted(entries, key=lambda entry: -entry.version.id)]
    members = versions.members_of(tx, set(inputs))
    ids = dict.fromkeys(batch for each in dict.fromkeys(inputs) for batch in members[each].batches)
    read = {batch.id: batch for batch in batches.by_id(tx, sorted(ids))}
    places = {number: (batch.feed, batch.partition, batch.name) for number, batch in read.items()}
    newest = {places[number]: read[number] for number in sorted(ids)}
    return {places[number]: newest[places[number]] for number in ids}


def recorded_code(context: Context, project: Project) -> SourceFiles:
    with context.ledger.read() as tx:
        key = tx.execute(select(schema.projects.c.archive).where(schema.projects.c.digest == project.digest)).one()[0]
    try:
        with zipfile.ZipFile(context.store.path(key)) as archive:
            code = {n.removeprefix("dbt/"): archive.read(n) for n in archive.namelist() if n.startswith("dbt/")}
    except zipfile.BadZipFile:
        raise TidegateError(f"The stored code {key} is damaged. {repair_hint()}") from None
    return SourceFiles({}, code, context.home.settings.dbt_project, None)


def recorded_dbt(context: Context, project: Project, folder: Path) -> ParsedDbt:
    """Parse the stored code of a project that the ledger knows into `folder`."""
    context.progress("Reading the recorded dbt project")
    return parse(recorded_code(context, project), project.target, folder, None)[0]


def build_pinned(context: Context, state: LedgerState, plan: BuildPlan, scope: Scope) -> None:
    from tidegate.pipeline.build.builder import Builder

    product = context.project.products[scope.products[0]]
    with context.ledger.read() as tx:
        as_pinned(tx, context.project, state, plan, scope)
    above = context.project.ancestors(product.name)
    first = {name: plan.builds.pop(name) for name in list(plan.builds) if name in above}
    Builder(context, state, replace(plan, builds=first)).build_all()
    if partitions := plan.builds.pop(product.name, None):
        now = ProjectedState(context.project, state, dict(plan.candidates))
        today = {key: now.inputs(product, key) for key in partitions}
        with context.ledger.read() as tx:
            pinned = as_pinned(tx, context.project, state, plan, scope)
        own = replace(plan, builds={product.name: partitions}, candidates=dict(pinned.candidates))
        with scratch.folder() as folder:
            same = pinned.project.digest == context.project.digest
            dbt = context.dbt if same else recorded_dbt(context, pinned.project, Path(folder, "dbt"))
            # With today's triggers, no run undoes it until something new arrives.
            triggers = {key: inputs.triggers for key, inputs in today.items()}
            Builder(replace(context, project=pinned.project, dbt=dbt), pinned.state, own, triggers).build_all()
        plan.candidates.update(own.candidates)
        for key in partitions:
            if version := own.candidates.get((product.name, key)):
                plan.expected_inputs[version.id] = ExpectedInputs(today[key].digest, product.code)
    Builder(context, state, plan).build_all()
