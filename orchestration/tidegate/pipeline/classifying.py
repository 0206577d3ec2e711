"""Declassifying and reclassifying, for the command line and for Dagster."""

from dataclasses import replace

from tidegate.errors import TidegateError, suggest
from tidegate.ledger.context import Context
from tidegate.pipeline.actions import Done, deliver
from tidegate.policy import declassifying
from tidegate.project.classes import Level


def declassify(context: Context, product: str, column: str, to: str, reason: str) -> Done:
    if to.lower() not in list(Level):
        raise TidegateError(f"{to} is no class. {suggest(to, Level)}")
    level = Level(to.lower())
    origins = declassifying.declassify(context, product, column, level, reason)
    said = (
        f"{product}.{column} is {level}, though it is made from {', '.join(origins)}. "
        "That covers no other classified column. What the gate has refused goes with the next run or backfill."
    )
    return _then_delivered(context, {"level": level, "origins": origins}, said)


def reclassify(context: Context, product: str, column: str, reason: str) -> Done:
    declassifying.reclassify(context, product, column, reason)
    said = f"{product}.{column} has the class of what it is made from again. What is published stays published."
    return _then_delivered(context, {}, said)


def _then_delivered(context: Context, facts: dict[str, object], said: str) -> Done:
    done = deliver(context)
    return replace(done, facts=facts | done.facts, lines=[said, *done.lines[1:]])
