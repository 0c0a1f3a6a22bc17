"""The ways in which verified rules give a column, in the order in which they are tried."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from sketchfill.engine.caching import cached
from sketchfill.engine.data.columns import Column
from sketchfill.engine.data.rounding import DIRECTED
from sketchfill.engine.formula.evaluate import Evaluator, Rounding, reaches
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import (
    Call,
    Formula,
    Ref,
    call,
    calls,
    names,
    size,
    substitute,
    windows,
)
from sketchfill.engine.rules.restoring import Restored, restore, rounded_decimals
from sketchfill.engine.rules.rule import EXACT_SHARE, Derivation, Rule
from sketchfill.engine.rules.verify import Verdict

# Fewer rows than this can lack a negative value by chance.
MIN_ROWS_FOR_A_SIGN = 20


@dataclass(frozen=True, eq=False)
class Step:
    verdict: Verdict
    derivation: Derivation

    @property
    def rule(self) -> Rule:
        return self.verdict.rule

    @cached_property
    def formula(self) -> Formula:
        return self.rule.solved(self.derivation)

    @cached_property
    def brief(self) -> str:
        return show(self.formula, brief=True)

    @property
    def column(self) -> str:
        return self.formula.column

    @property
    def exact(self) -> bool:
        return self.rule.exact and self.derivation.exact

    @property
    def slack(self) -> float:
        """An inexact fill's error bound. It is the column's range if the rule was once exact."""
        slipped = not self.rule.exact and self.rule.evidence.share >= EXACT_SHARE
        loose = self.rule.rounding.loose
        return self.derivation.span if slipped and not loose else self.derivation.slack

    @cached_property
    def inputs(self) -> frozenset[str]:
        return names(self.formula.expr)

    @cached_property
    def recurrences(self) -> list[Call]:
        """The windows through which the column feeds itself."""
        return [w for w in windows(self.formula.expr) if self.column in names(w)]

    @cached_property
    def forwards(self) -> bool:
        """Whether it is the rule as it was found, and not solved for another cell."""
        expr = self.formula.expr
        while expr != self.rule.expression and isinstance(expr, Call) and expr.function == "where":
            expr = expr.args[1]
        return self.column == self.rule.column and expr == self.rule.expression

    @cached_property
    def rank(self) -> tuple[object, ...]:
        """Sorts the most trustworthy step first."""
        way, expr = self.derivation, self.formula.expr
        guessing = bool(calls(expr, "lookup", "root"))
        return not self.exact, -way.sure_share, way.slack, guessing, size(expr), way.formula

    def never_negative(self, column: Column) -> bool:
        """Whether a negative result can only mean that an input is wrong."""
        shown = self.rule.evidence.rows >= MIN_ROWS_FOR_A_SIGN and column.kind.is_amount
        counts = column.precision.whole and self.rule.proposer != "user"
        return bool(
            shown and column.bounds and column.bounds[0] >= 0 and (counts or not self.forwards)
        )

    def solved(self, result: Column) -> tuple[Formula, Rounding]:
        """What is computed. A result that was rounded one way is half a unit off its value."""
        rule, decimals = self.rule, rounded_decimals(result, self.rule.rounding)
        mode = rule.modes[0] if rule.modes else None
        if self.forwards or decimals is None or mode not in DIRECTED:
            return self.formula, rule.rounding
        stored, half = Ref(result.name), 10.0**-decimals / 2
        shift = half if mode.endswith(("down", "floor")) else -half
        middle = stored + (shift * call("sign", stored) if mode.endswith(("down", "up")) else shift)
        expr = substitute(self.formula.expr, stored, middle)
        return Formula(self.column, expr), Rounding(rule.rounding.columns)

    def restore(self, rows: Evaluator) -> Restored:
        formula, rounding = self.solved(rows.frame.columns[self.rule.column])
        modes = self.rule.modes if self.forwards else None
        return restore(rows, formula, rounding, self.derivation.free, modes)


def steps(verdicts: Iterable[Verdict]) -> list[Step]:
    """Every way that the rules give a column, the most trustworthy first.

    A rule that could not be checked here is trusted with nearby rows, but not with a total: the
    table may hold only part of the group, or start after the beginning.
    """
    trusted = (
        verdict
        for verdict in verdicts
        if verdict.checked
        or not verdict.rule.evidence.rows
        or reaches(verdict.rule.expression) <= {"near"}
    )
    return sorted((step for each in trusted for step in _steps(each)), key=attrgetter("rank"))


@cached
def _steps(verdict: Verdict) -> list[Step]:
    return [Step(verdict, derivation) for derivation in verdict.rule.derivations]
