"""Takes a case through both sides, step by step, and finds where they differ."""

import re
import shutil
from collections import Counter
from dataclasses import dataclass, field

from tests.comparison import sides
from tests.comparison.cases import DATABASE, Case
from tests.harness import Shop

# The subject of a verdict that no one table accounts for.
PROJECT = "(project)"


@dataclass
class Comparison:
    said: dict[str, str] = field(default_factory=dict)
    # By kind and subject: the step in which a difference first shows, and how.
    differences: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)


def differences(build, built, refusal, published, before):
    """Yield each as a kind, a subject and evidence. `before` is what was published before this run."""
    if build.failed and not refusal:
        yield from (("passed", name, message) for name, message in build.failed.items())
    if refusal and not build.failed:
        behind = [name for table, name in build.names.items() if built.get(table) != published.get(table)]
        yield from (("blocked", name, refusal) for name in behind or [PROJECT])
        return
    for table in sorted(built.keys() | published.keys() | build.bad):
        name, ours, theirs = build.names.get(table, table.partition(".")[2]), published.get(table), built.get(table)
        if table in build.bad:
            # The warehouse has an empty table for a product that has never been published.
            if ours != before.get(table) and (table in before or ours.rows):
                yield "passed", name, f"dbt failed on {', '.join(build.failed)}, but {table} changed"
        # dbt goes on with whatever does not follow from a failure. Tidegate may, or may wait.
        elif ours == theirs or (refusal and ours and ours == before.get(table)):
            continue
        elif ours is None:
            yield "missing", name, f"{table} is not published. {refusal or ''}"
        elif theirs is None:
            yield "rows", name, f"dbt has no {table}"
        elif ours.types != theirs.types:
            yield "types", name, f"dbt has {theirs.types}, and Tidegate {ours.types}"
        else:
            left, right = Counter(theirs.rows), Counter(ours.rows)
            yield "rows", name, f"only dbt has {[*left - right][:3]}, and only Tidegate {[*right - left][:3]}"


def compare(case: Case, folder) -> Comparison:
    plain, gated, found = Shop(folder / "plain"), Shop(folder / "gated"), Comparison()
    began, published, last = [sides.now()], {}, None
    case.steps[0](plain)
    if case.built_before:
        assert not sides.dbt_build(plain, case.seed_first).failed
    shutil.copytree(plain.root, gated.root)
    found.said = sides.adopt(gated)
    for number, change in enumerate(case.steps):
        began.append(sides.now())
        if number:
            change(plain)
            change(gated)
        build, refusal, before = sides.dbt_build(plain, case.seed_first), sides.tidegate_run(gated), published
        assert bool(build.failed) == (number in case.failing), f"step {number}: {build.failed or 'dbt passed'}"
        (database,) = plain.root.glob("*.duckdb")
        built, untouched = sides.read_tables(plain, database.name, began), sides.read_tables(gated, DATABASE, began)
        # What is left has been written by dbt, and is no source.
        built = {name: table for name, table in built.items() if name in build.names or table != untouched.get(name)}
        assert (built, build.failed) != last, f"step {number} changes nothing"
        last = built, build.failed
        published = sides.read_tables(gated, "published.duckdb", began)
        published = {name: table for name, table in published.items() if ".tidegate_" not in name}
        for kind, subject, evidence in differences(build, built, refusal, published, before):
            found.differences.setdefault((kind, subject), (number, evidence))
    return found


def names(text: str, subject: str, words: str) -> bool:
    """Whether one statement, which may go on in indented lines, has both."""
    statements = (" ".join(each.split()) for each in re.split(r"\n(?! {3})", text))
    return any(words in each and re.search(rf"(?<!\w){re.escape(subject)}(?!\w)", each) for each in statements)
