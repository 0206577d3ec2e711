"""Writes a postmortem's two files, after taking in what people have answered."""

from itertools import count

from tidegate.errors import Refusal, TidegateError
from tidegate.incidents.postmortem import html, markdown, notes, sections
from tidegate.incidents.postmortem.facts import read_postmortem_facts
from tidegate.incidents.review import blame
from tidegate.operations.definitions.learning import Postmortem
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult
from tidegate.project.documents import decode
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import IncidentState, Topic

FOLDER = "postmortems"


def postmortem(call: Call, given: Postmortem) -> OperationResult:
    for each in (each for each in given.answers if "=" not in each):
        raise TidegateError(f'The answer {each} has no text. Write it like "lucky=The month was not closed".')
    answers = {key.strip(): text for key, text in (each.split("=", 1) for each in given.answers)}
    context, number, approver = call.context, given.incident, given.approve
    with context.ledger.read() as tx:
        if incidents.get(tx, number).state is IncidentState.OPEN and approver is not None:
            raise Refusal(f"Incident {number} is still open. Its postmortem can be approved once it is closed.")
    home = context.home
    text = (given.output.absolute() if given.output else home.root / FOLDER) / f"incident-{number}.md"
    edits = markdown.Edits({}, elsewhere=False)
    if text.exists():
        edits = markdown.read_edits(decode(text.read_bytes(), home.shown(text)), home.shown(text))
    notes.answer(context, number, {**edits.answers, **answers})
    known = read_postmortem_facts(context, number)
    revision = sections.revise(known)
    if approver is not None:
        notes.approve(context, number, approver, revision)
    made, lines = sections.compose(known, given.short), []
    if edits.elsewhere:
        aside = next(path for n in count(1) if not (path := text.with_suffix(f".edited-{n}.md")).exists())
        text.rename(aside)
        lines += [f"{home.shown(text)} was edited outside its answers. That version is now {home.shown(aside)}."]
    files = {text: markdown.render(made), text.with_suffix(".html"): html.render(made)}
    text.parent.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        path.write_text(content, encoding="utf-8")
    unanswered = [question.key for question in made.questions if not question.answer]
    causes = [note.text for key, note in known.answers.items() if key in notes.ABOUT_CAUSES]
    causes += [each.text for each in known.findings] + [e.text for e in known.case.entries(Topic.ROOT_CAUSE)[-1:]]
    warnings = blame.warnings(context, causes)
    lines += [
        f"{made.title} (revision {revision}, {made.status})",
        *(block.text for block in made.body[0].blocks if block.kind == "paragraph"),
        *map(str, known.budgets),
        f"Wrote {' and '.join(map(home.shown, files))}.",
        *([f"Only people can answer these, in the Markdown file: {', '.join(unanswered)}."] if unanswered else []),
        *warnings,
    ]
    facts = {"id": number, "status": made.status, "revision": revision, "short": made.short}
    return OperationResult(
        facts | {"files": list(map(str, files)), "unanswered": unanswered, "warnings": warnings}, lines
    )
