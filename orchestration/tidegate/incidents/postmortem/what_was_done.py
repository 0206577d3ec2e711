"""The sections on the response, and on what is to be repaired."""

from collections.abc import Iterator

from tidegate import prose
from tidegate.incidents.breaches.check import DISCLAIMER, check_in
from tidegate.incidents.breaches.scope import why_check
from tidegate.incidents.consumers.copy_exposure import taken_from_all
from tidegate.incidents.postmortem import readers
from tidegate.incidents.postmortem.document import Block, Bullets, FactList, Grid, Heading, Paragraph, grid_or
from tidegate.incidents.postmortem.facts import PostmortemFacts
from tidegate.incidents.postmortem.what_happened import outcome
from tidegate.next_action import NextAction
from tidegate.project.settings.incidents import Control, IncidentRole
from tidegate.storage.records.incidents import Topic
from tidegate.storage.records.restatements import RestatementState

_ABOUT_RULES = (Control.SOURCE_CONTRACT, Control.LOAD_CHECK, Control.PUBLISH_GATE)
_GLOSSARY = {
    "Feed, product": "A table that arrives, and a table that dbt builds and Tidegate publishes.",
    "Release": "One numbered, atomic change of what is published.",
    "Hold": "A recorded stop on new versions. What is published stays readable.",
    "Spread stopped": "No more bad rows can be published. Those that are stay readable until they are taken away.",
    "Restatement": "A rebuild of published partitions, audited and released all at once.",
    "First signal": "When a rule first failed or a service level was first missed, whether or not anyone saw it.",
    "Observed, declared": "A consumer that runs or deliveries show to have had the data, and one that only could have.",
    "Error budget": "The bad partitions that a quality target allows in its window.",
    "SEV1 to SEV4": "Severity, from the worst. The worst criterion of the project's matrix decides.",
    "missing, did_not_fire, not_routed": "A control that was absent, one that let it pass, and one that nobody heard.",
}


def response(known: PostmortemFacts) -> Iterator[Block]:
    case = known.case
    holders = {role: entry.facts["holder"] for role, entry in case.latest(Topic.ROLE).items()}
    facts = {role.capitalize(): holders.get(role, "not assigned") for role in IncidentRole}
    how = " ".join(entry.text for entry in case.entries(Topic.CONTAINMENT))
    how = how or " ".join(f"{each.subject} was {each.kind}." for each in known.stops if each.kind != "resumed")
    never = "not yet" if known.incident.closed_at is None else "not recorded"
    facts["Spread stopped"] = f"{known.when(known.incident.contained_at, never)}. {how}".strip()
    if readers.reached(known) and not case.is_absence:
        facts["Taken from readers"] = known.when(taken_from_all(known.exposures), readers.still_waiting(known))
    yield FactList(facts)
    exchanged = case.entries(Topic.NOTICE, Topic.RETRIED, Topic.AGREED)
    said = [(known.when(entry.at), entry.about, entry.text) for entry in exchanged]
    yield grid_or("No notice to a consumer is on its record.", ("Time", "Consumer", "What"), said)


def restatement(known: PostmortemFacts) -> Iterator[Block]:
    case = known.case
    published = [each for each in known.restatements if each.state is RestatementState.PUBLISHED]
    for each in published:
        code = f"the code of release {each.code_of}" if each.code_of else "that day's code"
        inputs = f"the inputs of release {each.inputs_of}" if each.inputs_of else "that day's inputs"
        ended = f"went out as release {each.release}" if each.release else "confirmed the published rows"
        yield Paragraph(f"Restatement {each.id} was built from {inputs} and {code}, and {ended}.")
        rows = [
            (d.product, d.partition or "All", *(f"{count:,}" for count in (d.changed, d.added, d.removed)))
            for d in each.differences
        ]
        yield Grid(("Product", "Partition", "Changed", "Added", "Removed"), rows, (2, 3, 4))
    if not case.correction.done and not known.is_dismissed:
        yield Bullets(case.correction.lines())
    elif not published:
        yield Paragraph(f"No restatement of it was published. {outcome(known)}")
    yield from (Paragraph(entry.text) for entry in case.entries(Topic.CLOSED)[-1:])


def personal_data(known: PostmortemFacts) -> Iterator[Block]:
    if check := check_in(known.case.timeline):
        yield from (FactList(check.facts()), Paragraph(DISCLAIMER))
    elif due := why_check(known.context, known.case):
        assess = NextAction("breach assess", known.incident.id, help=True)
        yield Paragraph(f"None has been made, though {due}. See: {assess}")
    else:
        why = "no reader had the data" if known.case.reached_nobody else "no affected column is classified as personal"
        yield Paragraph(f"None was started: {why}.")


def root_cause(known: PostmortemFacts, short: bool = False) -> Iterator[Block]:
    recorded = known.case.entries(Topic.ROOT_CAUSE)
    yield Paragraph(recorded[-1].text if recorded else "No root cause is on the incident's record.")
    parts = {"Causal chain": "causal-chain", "Five whys": "five-whys", "Contributing factors": "contributing-factors"}
    for title, key in list(parts.items())[: 1 if short else None]:
        yield from (Heading(title), known.ask(key))


def rule_gaps(known: PostmortemFacts) -> Iterator[Block]:
    gaps = [*(f.text for f in known.findings if f.control in _ABOUT_RULES)]
    gaps += [f"Proposed: {each.text}" for each in known.proposed if each.control in _ABOUT_RULES]
    yield Bullets(list(dict.fromkeys(gaps))) if gaps else Paragraph("No gap in the rules is on record.")


def lessons(known: PostmortemFacts) -> Iterator[Block]:
    yield from map(known.ask, ("went-well", "went-badly", "lucky"))


def actions(known: PostmortemFacts) -> Iterator[Block]:
    found = [(str(each.id), each.control, each.failure_mode, each.text) for each in known.findings]
    found += [("proposed", each.control, each.failure_mode, each.text) for each in known.proposed]
    yield grid_or("No finding is on record.", ("Finding", "Control", "How it failed", "What"), found)
    planned = []
    for each in known.findings:
        if each.action:
            kind, owner = each.action_kind or "", each.action_owner or ""
            state = f"done {known.when(each.done_at)[:10]}" if each.done_at else "open"
            planned.append((str(each.id), each.action, kind, owner, str(each.action_due), state))
    yield grid_or("No action is planned.", ("Finding", "Action", "Kind", "Owner", "Due", "State"), planned)
    if known.proposed:
        accept = NextAction("finding accept", known.incident.id)
        yield Paragraph(f"{prose.count(len(known.proposed), 'finding')} proposed from the record. To accept: {accept}")


def glossary(_: PostmortemFacts) -> Iterator[Block]:
    yield FactList(_GLOSSARY)


def standards(known: PostmortemFacts) -> Iterator[Block]:
    used = ["Open Data Contract Standard 3, for the contracts and their rules.", "OpenLineage 2-0-2, for lineage."]
    checked = ["Regulation (EU) 2016/679 (GDPR), Articles 4(12), 30, 33 and 34, for the personal data check."]
    yield Bullets(used + checked * bool(check_in(known.case.timeline)))
