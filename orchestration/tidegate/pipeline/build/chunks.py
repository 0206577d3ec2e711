"""Builds a long range in chunks, which any worker can take. They come back as candidates of the one plan."""

import os
import socket
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, replace
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tidegate import clock, digests, prose
from tidegate.errors import TidegateError
from tidegate.pipeline.build.builder import Builder
from tidegate.pipeline.build.pinned import recorded_dbt
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import BuildPlan
from tidegate.pipeline.gate.readiness import Objection
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.project import Product
from tidegate.storage.context import Context, project_named
from tidegate.storage.records import versions, work
from tidegate.storage.records.state import LedgerState, read_state

_POLL_SECONDS = 0.5


def build_in_chunks(
    context: Context, state: LedgerState, plan: BuildPlan, assignment: str, call: Callable[[int], None]
) -> str:
    """Build the whole plan, and say who did if it was split. `call` asks so many workers to help."""
    assert context.home.settings.workers
    size, products = context.home.settings.workers.chunk, context.project.products
    long = {name for name, keys in plan.builds.items() if len(keys) > size and not products[name].keeps_history}
    if not long:
        Builder(context, state, plan).build_all()
        return ""
    builders = Counter[str]()
    # One product after another, since a chunk may read any partition of those above it.
    for name in list(plan.builds):
        keys = plan.builds.pop(name)
        if name not in long:
            Builder(context, state, replace(plan, builds={name: keys})).build_all()
            continue
        parts = (keys[start : start + size] for start in range(0, len(keys), size))
        orders = dict(_order(context, state, plan, products[name], part) for part in parts)
        work.offer(context, assignment, orders)
        call(len(orders) - 1)
        for chunk in _see_through(context, assignment, name, set(orders)):
            builders[chunk.worker] += 1
            _adopt(context, plan, name, chunk.outcome)
    shares = ", ".join(f"{worker} ({count})" for worker, count in sorted(builders.items()))
    return f"Built in {prose.count(builders.total(), 'chunk')}, by {shares}."


def _order(
    context: Context, state: LedgerState, plan: BuildPlan, product: Product, keys: list[str]
) -> tuple[str, dict[str, Any]]:
    projected = ProjectedState(context.project, state, dict(plan.candidates))
    read = {*product.upstream, *product.tested_against}
    what = {
        "project": context.project.digest,
        "product": product.name,
        "partitions": keys,
        "forced": [key for key in keys if (product.name, key) in plan.forced],
        "candidates": sorted(version.id for (name, _), version in plan.candidates.items() if name in read),
    }
    inputs = [projected.inputs(product, key).digest for key in keys], projected.tested_against(product)
    now = os.environ.get(clock.VARIABLE) and clock.now().isoformat()
    signed = {"actor": context.actor, "run": context.run, "now": now}
    return digests.of({**what, "candidates": None}, inputs), what | signed


def _see_through(context: Context, assignment: str, product: str, keys: set[str]) -> list[work.Chunk]:
    """Build whatever nobody else has, which comes to include the chunks of workers that died or failed."""
    while True:
        built = False
        # It may have lost only that chunk. If it has lost all of the work, the check below says so.
        with suppress(work.TakenOver), work.claimed(context, assignment, worker_name()) as chunk:
            if chunk:
                _build(context, chunk)
                built = True
        with context.ledger.read() as tx:
            done = work.done(tx, assignment)
            work.check_held(tx, context, assignment)
        if keys <= done.keys():
            return [done[key] for key in sorted(keys, key=lambda key: done[key].order["partitions"])]
        if not built:
            context.progress(f"Waiting for {prose.count(len(keys - done.keys()), 'chunk')} of {product}")
            time.sleep(_POLL_SECONDS)


def _adopt(context: Context, plan: BuildPlan, product: str, outcome: dict[str, Any]) -> None:
    with context.ledger.read() as tx:
        made = versions.by_id(tx, outcome["versions"])
    plan.candidates.update({(product, made[number].partition): made[number] for number in outcome["versions"]})
    for key, objections in outcome["waiting"].items():
        plan.waiting[product, key] = [Objection(**each) for each in objections]


def _build(context: Context, chunk: work.Chunk) -> None:
    order, name = chunk.order, chunk.order["product"]
    with context.ledger.read() as tx:
        state, given = read_state(tx), versions.by_id(tx, order["candidates"]).values()
    plan = BuildPlan({name: list(order["partitions"])}, {(each.product, each.partition): each for each in given})
    plan.forced.update((name, key) for key in order["forced"])
    Builder(context, state, plan).build_all()
    made = [plan.candidates[name, key].id for key in order["partitions"] if (name, key) in plan.candidates]
    waiting = {key: list(map(asdict, objections)) for (_, key), objections in plan.waiting.items()}
    chunk.outcome.update(versions=made, waiting=waiting)


def help_with(context: Context, assignment: str) -> int:
    """Build chunks until none is free, and return how many. The code is the asker's, from the store."""
    built = 0
    while True:
        with work.claimed(context, assignment, worker_name()) as chunk:
            if chunk is None:
                return built
            order = chunk.order
            with clock.fixed_at(datetime.fromisoformat(order["now"])) if order["now"] else nullcontext():
                _build(_as_asked(context, order), chunk)
        built += 1


def _as_asked(context: Context, order: dict[str, Any]) -> Context:
    with context.ledger.read() as tx:
        project = project_named(tx, order["project"])
    # Beside the entries of the project's own files, so that it is cleared away as they are.
    entry = context.home.cache / "projects" / f"recorded-{project.digest[:32]}" / context.home.settings.engine
    if not entry.exists():
        entry.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=entry.parent, prefix=".") as staging:
            parsed = recorded_dbt(context, project, Path(staging, "entry"))
            try:
                parsed.folder.rename(entry)
            except OSError as error:
                if not entry.exists():
                    raise TidegateError(f"{entry} cannot be written: {error.strerror}. Check the disk.") from None
    os.utime(entry.parent)
    return replace(context, project=project, dbt=ParsedDbt(entry), actor=order["actor"], run=order["run"])


def worker_name() -> str:
    return os.environ.get("TIDEGATE_WORKER") or socket.gethostname()
