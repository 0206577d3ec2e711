"""How long each reader had the bad data. An end is given only where something showed it."""

from datetime import timedelta

from tidegate import prose
from tidegate.incidents.consumers.copy_evidence import EvidenceKind
from tidegate.incidents.consumers.copy_exposure import CopyContent, CopyExposure
from tidegate.incidents.postmortem.facts import PostmortemFacts

_MINUTE = timedelta(minutes=1)


def length(between: timedelta) -> str:
    return prose.hours(between) if between >= _MINUTE else "under a minute"


def reached(known: PostmortemFacts) -> list[CopyExposure]:
    """Leave out those that got only rows which proved to be right."""
    return [each for each in known.exposures if each.got_at]


def held_for(known: PostmortemFacts, each: CopyExposure) -> str:
    assert each.got_at
    if each.taken_at:
        # Only Tidegate's own delivery dates the end. Otherwise that is when it was noticed.
        lasted = each.taken_at - each.got_at
        return length(lasted) if each.managed or lasted < _MINUTE else f"at most {length(lasted)}"
    ending = "end not known" if each.has is CopyContent.UNKNOWN else "not ended"
    return f"since {known.when(each.got_at)}, {ending}"


def taken_away(known: PostmortemFacts, each: CopyExposure) -> str:
    seen = f" Last seen there {known.when(each.seen_at)}." if each.seen_at and not each.managed else ""
    if each.taken_at:
        how = "" if each.managed else "Its owner agreed " if each.evidence is EvidenceKind.OWNER else "Found clear "
        return f"{how}{known.when(each.taken_at)}{seen and '.'}{seen}"
    return f"{'Not known' if each.has is CopyContent.UNKNOWN else 'Not yet'}.{seen}"


def still_waiting(known: PostmortemFacts) -> str:
    """Say who keeps the bad data from being taken from all readers."""
    left = [each for each in reached(known) if not each.taken_at]
    unknown = [each.name for each in left if each.has is CopyContent.UNKNOWN]
    having = [each.name for each in left if each.name not in unknown]
    groups = {"not yet for": having, "not known for": unknown}
    return "; ".join(f"{words} {', '.join(names)}" for words, names in groups.items() if names)
