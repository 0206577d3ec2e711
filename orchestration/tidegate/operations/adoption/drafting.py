"""Turns a survey into draft contracts."""

from collections import Counter
from datetime import date

from tidegate import prose
from tidegate.next_action import NextAction
from tidegate.operations.adoption.dbt_facts import add_facts
from tidegate.operations.adoption.drafts import CustomProperty, DraftColumn, DraftContract
from tidegate.operations.adoption.guesses import guess_from_history, guess_key, guess_personal
from tidegate.operations.adoption.survey import DbtSurvey
from tidegate.operations.adoption.windows import ProposedWindow, Windows
from tidegate.project import dbt_side_effects
from tidegate.project.partitions import Grain
from tidegate.quality.classification.scanning import scan

_FROM_DBT = "Types are those of today's data. Keys, codes and references are those of its dbt tests."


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
    for node, draft in drafts.items():
        survey.progress(f"Drafting {draft.name}")
        draft.owner = owner
        guess_personal(survey.space, draft, survey.samples[node])
        if node in feeds:
            guess_from_history(survey.space, draft, survey.samples[node])
        elif node not in survey.histories:
            guess_key(survey.space, draft, survey.samples[node])
    return drafts


def _proposals(survey: DbtSurvey, start: date) -> dict[str, ProposedWindow]:
    windows = Windows(survey.space, survey.session, survey.graph, start, dict(survey.samples), survey.compiled)
    found = {}
    for node in survey.graph.in_order(survey.wanted - survey.histories.keys()):
        survey.progress(f"Checking input windows of {survey.graph.name(node)}")
        if proposal := windows.propose(node):
            found[node] = proposal
    return found


def _deserves_a_contract(survey: DbtSurvey, node: str) -> bool:
    """A seed or a view that only other models read is published under its dbt tests, and follows its file's edits."""
    graph, found = survey.graph, survey.graph.nodes[node]
    exposed = any(node in each["depends_on"]["nodes"] for each in graph.manifest["exposures"].values())
    is_read = any(node in graph.walk_up(graph.parents(other), survey.wanted)[1] for other in survey.wanted)
    # Without a contract, its columns would have to be learnt from a build on no rows.
    own = graph.walk_up(graph.parents(node), survey.wanted)[0] | {node}
    needs_rows = any(
        graph.nodes[each].get("language") == "python" or dbt_side_effects.queries_at_compile_time(graph.code(each))
        for each in own
    )
    between = found["config"]["materialized"] in ("view", "seed") and found.get("access") != "public"
    # Only a contract can say that a column is personal.
    return exposed or needs_rows or not is_read or not between or bool(scan(survey.space, survey.samples[node].rows))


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
        draft.extras.append(CustomProperty("inputWindow", {"before": window.before, "after": window.after}, why))
    return draft
