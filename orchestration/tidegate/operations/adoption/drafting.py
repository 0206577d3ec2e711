"""Turns a survey into draft contracts."""

from collections import Counter
from collections.abc import Mapping
from datetime import date

from tidegate import prose
from tidegate.next_action import NextAction
from tidegate.operations.adoption.batch_windows import propose_for_batches
from tidegate.operations.adoption.dbt_facts import add_facts
from tidegate.operations.adoption.drafts import CustomProperty, DraftColumn, DraftContract
from tidegate.operations.adoption.freshness import add_freshness
from tidegate.operations.adoption.guesses import guess_from_history, guess_key, guess_personal, has_long_history
from tidegate.operations.adoption.row_keys import is_measure, repeats
from tidegate.operations.adoption.samples import TableSample
from tidegate.operations.adoption.survey import DbtSurvey
from tidegate.operations.adoption.windows import ProposedWindow, Windows
from tidegate.project import dbt_side_effects
from tidegate.project.contracts.types import MAY_NEED_TEXT
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.partitions import Grain
from tidegate.quality.classification.scanning import scan
from tidegate.quality.lineage.steps import SourceStep

_FROM_DBT = "Types are those of today's data. Keys, codes and references are those of its dbt tests, unless noted."


def draft_all(survey: DbtSurvey, owner: str | None, start: date | None) -> dict[str, DraftContract]:
    """Return drafts by dbt node, feeds first. Without a `start`, no product is partitioned."""
    graph, needed = survey.graph, survey.needed()
    proposals = _proposals(survey, start) if start else {}
    feeds = [node for node in survey.feeds if node in needed and node not in survey.owners]
    uncovered = graph.in_order(survey.wanted - survey.owners.keys())
    products = [node for node in uncovered if node in proposals or _deserves_a_contract(survey, node)]
    names = _names(survey, [*feeds, *products])
    drafts = {node: _feed(survey, node, names[node]) for node in feeds}
    drafts |= {node: _product(survey, node, names[node], proposals.get(node)) for node in products}
    add_facts(drafts, graph)
    for node in feeds:
        add_freshness(survey, node, drafts[node])
    keys = {node: table.key for node, table in survey.owners.items()}
    for node in graph.in_order(needed - survey.owners.keys()):
        keys[node] = proven_key(survey, node, keys)
        if draft := drafts.get(node):
            survey.progress(f"Drafting {draft.name}")
            draft.owner = owner
            if keys[node] and not draft.key:
                draft.key = keys[node]
                draft.notes.append(f"Its SQL gives one row for each {' + '.join(draft.key)}, so that is the key.")
            _guess(survey, node, draft, proposals[node].sample if node in proposals else survey.samples[node])
            keys[node] = draft.key or keys[node]
    return drafts


def _guess(survey: DbtSurvey, node: str, draft: DraftContract, sample: TableSample) -> None:
    guess_personal(survey.space, draft, survey.samples[node])
    if node.startswith(("source.", "seed.")):
        guess_from_history(survey.space, draft, sample)
    elif node not in survey.histories:
        behind = (survey.samples[each] for each in survey.graph.walk_up([node])[0] if each in survey.feeds)
        guess_key(survey.space, draft, sample, may_block=all(map(has_long_history, behind)))


def proven_key(survey: DbtSurvey, node: str, keys: Mapping[str, tuple[str, ...]]) -> tuple[str, ...]:
    """Return the key that follows from a model's SQL and its inputs' `keys`, if today's rows bear it out."""
    from tidegate.operations.adoption.query_keys import key_of_query

    graph, config = survey.graph, survey.graph.nodes[node]["config"]
    # In these cases its SQL gives only some of its rows.
    adds_up = node in survey.histories or config.get("post-hook") or is_microbatch(config)
    if adds_up or not node.startswith("model.") or node not in survey.compiled or node not in survey.samples:
        return ()
    sources, known = [], {}
    for parent in sorted(graph.walk_up(graph.parents(node), survey.samples)[1]):
        at, names = graph.relation(parent), tuple(column.name for column in survey.samples[parent].columns)
        sources.append(SourceStep(parent, at.schema, at.identifier, names))
        known[at.schema.lower(), at.identifier.lower()] = frozenset(map(str.lower, keys.get(parent, ()))) or None
    found, sample = key_of_query(survey.compiled[node], sources, known) or frozenset(), survey.samples[node]
    parts = [column for column in sample.columns if column.name.lower() in found]
    if not parts or len(parts) < len(found) or any(is_measure(part) or part.type == "JSON" for part in parts):
        return ()
    names = tuple(part.name for part in parts)
    return () if repeats(survey.space, sample.rows, names) else names


def _proposals(survey: DbtSurvey, start: date) -> dict[str, ProposedWindow]:
    windows = Windows(survey.space, survey.session, survey.graph, start, dict(survey.samples), survey.compiled)
    found = {}
    for node in survey.graph.in_order(survey.wanted - survey.histories.keys()):
        survey.progress(f"Checking input windows of {survey.graph.name(node)}")
        in_batches = is_microbatch(survey.graph.nodes[node]["config"])
        if proposal := propose_for_batches(windows, node) if in_batches else windows.propose(node):
            found[node] = proposal
    return found


def _deserves_a_contract(survey: DbtSurvey, node: str) -> bool:
    """A view or a seed of lookups that only other models read is published under its dbt tests alone."""
    graph, found = survey.graph, survey.graph.nodes[node]
    if node.startswith("seed.") and _acts_as_source(survey, node):
        return True
    exposed = any(node in each["depends_on"]["nodes"] for each in graph.manifest["exposures"].values())
    is_read = any(node in graph.walk_up(graph.parents(other), survey.wanted)[1] for other in survey.wanted)
    # Without a contract, its columns would have to be learnt from a build on no rows.
    own = graph.walk_up(graph.parents(node), survey.wanted)[0] | {node}
    needs_rows = any(
        graph.nodes[each].get("language") == "python" or dbt_side_effects.queries_at_compile_time(graph.code(each))
        for each in own
    )
    between = found["config"]["materialized"] in ("view", "seed") and found.get("access") != "public"
    # Only a contract can say that a column is personal, or has to be kept as text.
    if any(column.native in MAY_NEED_TEXT and column.type == "VARCHAR" for column in survey.samples[node].columns):
        return True
    return exposed or needs_rows or not is_read or not between or bool(scan(survey.space, survey.samples[node].rows))


def _acts_as_source(survey: DbtSurvey, seed: str) -> bool:
    """A seed of lookups is joined to other tables' rows. One that is a source is all that some model reads."""
    graph = survey.graph
    inputs = (graph.parents(node) for node in survey.needed() if node.startswith("model."))
    alone = any(seed in each and all(parent.startswith("seed.") for parent in each) for each in inputs)
    return alone or seed in graph.seeds_behind.values()


def _names(survey: DbtSurvey, nodes: list[str]) -> dict[str, str]:
    """Models keep their names. A source that shares one gets its source's name in front."""
    graph = survey.graph
    everything = graph.of_type("source", "model", "seed", "snapshot")
    uses = Counter(graph.name(node["unique_id"]).lower() for node in everything)
    models = Counter(graph.name(node["unique_id"]).lower() for node in everything if "source_name" not in node)
    names, taken = {}, {table.name.lower() for table in survey.owners.values()}
    for node in nodes:
        found, name = graph.nodes[node], graph.name(node)
        if (uses if "source_name" in found else models)[name.lower()] > 1:
            name = f"{found.get('source_name') or found['package_name']}_{name}"
            taken |= uses.keys()
        while name.lower() in taken and name != graph.name(node):
            name += "_source"
        names[node] = name
        taken.add(name.lower())
    return names


def _feed(survey: DbtSurvey, node: str, name: str) -> DraftContract:
    source, origin = survey.graph.nodes[node], survey.feeds[node]
    qualified = f"{source['source_name']}.{source['name']}"
    return DraftContract(
        name,
        list(map(DraftColumn, origin.sample.columns)),
        [f"Drafted from the dbt source {qualified}. {origin.note}", _FROM_DBT],
        physical_name=qualified if name != source["name"] else None,
        server=origin.server,
        partition_column=origin.partition_column,
        extras=list(origin.extras),
    )


def _product(survey: DbtSurvey, node: str, name: str, proposal: ProposedWindow | None) -> DraftContract:
    graph = survey.graph
    notes = [f"Drafted from {graph.file(graph.nodes[node])}. Only the columns that are listed here are published."]
    if node.startswith("seed."):
        notes.append("Each edit of the seed is checked against this contract before models read it.")
    if node in survey.histories:
        notes.append("It keeps history: each build goes on from its published rows.")
    draft = DraftContract(name, list(map(DraftColumn, survey.samples[node].columns)), [*notes, _FROM_DBT])
    draft.physical_name = node.partition(".")[2] if name != graph.name(node) else None
    if proposal:
        grain, window = proposal.sample.grain, proposal.window
        why = (
            f"Proposed: {prose.count(proposal.checked, str(grain))} came out the same from this window alone as from "
            f"all of the data. Check it again with: {NextAction('verify', rebuild=True)}"
        )
        draft.partition_column = proposal.column
        draft.extras += [CustomProperty("grain", str(grain))] if grain is not Grain.DAY else []
        if window:
            draft.extras.append(CustomProperty("inputWindow", {"before": window.before, "after": window.after}, why))
    return draft
