"""Declassifying and reclassifying, for the command line and for Dagster."""

from dataclasses import replace

from tidegate.errors import TidegateError, suggest
from tidegate.operations.actions import OperationResult, deliver
from tidegate.project.data_classes import DataClass
from tidegate.quality.classification import declassification
from tidegate.storage.context import Context


def declassify(context: Context, product: str, column: str, to: str, reason: str) -> OperationResult:
    if to.lower() not in list(DataClass):
        raise TidegateError(f"{to} is no class. {suggest(to, DataClass)}")
    level = DataClass(to.lower())
    origins = declassification.declassify(context, product, column, level, reason)
    said = (
        f"{product}.{column} is {level}, though it is made from {', '.join(origins)}. "
        "That covers no other classified column. What the gate has refused goes with the next run or backfill."
    )
    return _then_delivered(context, {"level": level, "origins": origins}, said)


def reclassify(context: Context, product: str, column: str, reason: str) -> OperationResult:
    declassification.reclassify(context, product, column, reason)
    said = f"{product}.{column} has the class of what it is made from again. What is published stays published."
    return _then_delivered(context, {}, said)


def _then_delivered(context: Context, facts: dict[str, object], said: str) -> OperationResult:
    done = deliver(context)
    return replace(done, facts=facts | done.facts, lines=[said, *done.lines[1:]])
