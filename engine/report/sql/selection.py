"""Choose the steps of a plan that SQL can state, and say why each other one is left out."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.report.sql.cells import written
from sketchfill.engine.report.sql.chain import SqlChain
from sketchfill.engine.report.sql.checks import holds
from sketchfill.engine.report.sql.dialects import SqlDialect
from sketchfill.engine.report.sql.evaluate import SqlEvaluator
from sketchfill.engine.report.sql.terms import Term, UnstatedError
from sketchfill.engine.rules.steps import Step, steps
from sketchfill.engine.rules.verify import Verdict


@dataclass(frozen=True, eq=False)
class Selection:
    plan: Plan
    observed: SqlEvaluator
    dialect: SqlDialect

    @property
    def chain(self) -> SqlChain:
        stated = [step for step, why in self._steps.items() if not why]
        verdicts = [each for each, why in self._rules.items() if not why]
        return SqlChain(
            self.observed,
            stated,
            verdicts,
            [*filter(self._is_readable, self.plan.columns.values())],
        )

    def notes(self, filled: Collection[str]) -> Iterator[str]:
        """What has become of each rule, where the query fills these columns."""
        for verdict, why in self._rules.items():
            own = {step: why for step, why in self._steps.items() if step.verdict is verdict}
            if all(own.values()):
                yield f"Left out: {verdict.rule.brief}"
                yield f"  because {why or next(iter(own.values()), 'it gives no column exactly')}"
                continue
            given = {step.column for step, why in own.items() if not why}
            yield f"Rule: {verdict.rule.brief}"
            yield f"  fills {', '.join(sorted(given & {*filled})) or 'nothing'}"
            lost = {step.column: why for step, why in own.items() if step.column not in given}
            yield from (f"  but not {name}, because {why}" for name, why in lost.items())
        yield from (f"Waiting for review: {rule.brief}" for rule in self.plan.holding("waiting"))

    @cached_property
    def _rules(self) -> Mapping[Verdict, str | None]:
        """Each rule with the reason for leaving it out, if there is one."""
        # The query checks them on the table itself.
        verdicts = (replace(Verdict.unchecked(rule), checked=True) for rule in self.plan.rules)
        return {verdict: self._against_rule(verdict) for verdict in verdicts}

    @cached_property
    def _steps(self) -> Mapping[Step, str | None]:
        """The same for the exact steps of the rules that remain."""
        ranked = steps(verdict for verdict, why in self._rules.items() if not why)
        return {step: self._against_step(step) for step in ranked if step.exact}

    def _is_readable(self, column: Column) -> bool:
        """A reference is not joined only to be looked at."""
        if column.kind is Kind.OPAQUE or (column.joined and column.name not in self.plan.inputs):
            return False
        return not self._obstacle(lambda: self.observed.cells(column.name).value)

    def _against_rule(self, verdict: Verdict) -> str | None:
        rule, plan = verdict.rule, self.plan
        if plan.reviewed and not plan.approves(rule):
            return "it has not been approved"
        if not rule.exact:
            return "it is not exact"
        if wide := [name for name in sorted(rule.names) if plan.columns[name].precision.wide]:
            return f"{wide[0]} has more digits than a float holds"
        return self._obstacle(lambda: holds(verdict, self.observed))

    def _against_step(self, step: Step) -> str | None:
        def alone() -> Term:
            column = self.plan.columns[step.column]
            fill = SqlChain(self.observed, [step], [step.verdict]).fills()[step.column]
            return fill if column.joined else written(column, fill, self.dialect)

        return self._obstacle(alone)

    def _obstacle(self, build: Callable[[], Term]) -> str | None:
        try:
            return self.dialect.lacks(build().natives)
        except UnstatedError as error:
            return str(error)
