"""The links, forms and messages for one visitor. What they may not do is not offered."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tidegate.errors import TidegateError
from tidegate.frontends.console.identity import Denied
from tidegate.frontends.console.night import links, messages
from tidegate.frontends.console.night.forms import Form, ShownEffect, Step
from tidegate.frontends.console.night.links import Link
from tidegate.frontends.console.night.messages import Paragraph
from tidegate.frontends.console.permissions import SERVED
from tidegate.frontends.console.visits import Visit
from tidegate.next_action import NextAction, recording
from tidegate.operations.execution import Caller, calling
from tidegate.operations.operation import Input
from tidegate.operations.previews import Previews
from tidegate.operations.result import OperationResult
from tidegate.storage.context import Context


def step_of(action: NextAction, *asked: str, heading: str = "") -> Step:
    return Step(SERVED[action.operation], links.values_of(action), asked, heading)


@dataclass(frozen=True)
class Offers:
    visit: Visit
    # Some of the project's tables, where those are all that matter. On a large project they are read much sooner.
    part: Context | None = None

    @property
    def context(self) -> Context:
        return self.part or self.visit.context

    def may(self, step: Step) -> bool:
        """While too little is filled in to tell, the right decides. The request itself is checked in full."""
        visit, needs = self.visit, step.operation.needs
        try:
            if given := step.draft():
                return visit.may(given)
        except TidegateError:
            pass
        return bool(needs and visit.identity.right.includes(needs) and visit.sees_all_tables)

    def link(self, action: NextAction, label: str = "", note: str = "") -> Link | None:
        return links.link_to(action, label, note) if action.operation in SERVED and self.may(step_of(action)) else None

    def links(self, *actions: NextAction) -> list[Link]:
        return [link for action in actions if (link := self.link(action))]

    def form(self, *steps: Step, label: str = "") -> Form | None:
        if not steps or not all(map(self.may, steps)):
            return None
        return Form(label or steps[-1].label, [(step, self.effect(step)) for step in steps], secrets.token_hex(16))

    def effect(self, step: Step) -> ShownEffect:
        rollbacks = []

        def look_up(given: Input) -> OperationResult:
            if given.operation.is_long:
                return self.visit.look_up(given)
            # It is part of an operation that they may ask for, and can have fields that no form offers.
            with calling(Caller(self.visit.home.root), self.visit.context) as call:
                result = call.execute(given)
            rollbacks.extend([result.value] if "candidates" in result.value else [])
            return result

        try:
            with recording() as actions:
                given = step.draft()
                if given and not self.visit.may(given):
                    return ShownEffect()
                lines = Previews(self.context, look_up).lines(given) if given else []
        except Denied:
            raise
        except TidegateError as error:
            return ShownEffect(paragraphs=self.said([str(error)], actions), problem=str(error))
        said = self.said(lines, actions)
        if rollbacks:
            # The form draws the table of releases, and its heading, as choices.
            said = [
                one
                for one, after in zip(said, [*said[1:], said[-1]], strict=True)
                if not (one.is_table or after.is_table)
            ]
        return ShownEffect(lines, said, rollbacks=rollbacks)

    def said(self, lines: Iterable[str], actions: Mapping[str, NextAction]) -> list[Paragraph]:
        # A line is often made only now, and its actions are recorded as it is.
        return messages.paragraphs(list(lines), actions, self.link)
