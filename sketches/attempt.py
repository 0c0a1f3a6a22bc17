"""One attempt at a column's formula: a proposer gives one, and it is judged on masked rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from sketchfill.engine.data.arrays import Ints
from sketchfill.engine.errors import FormulaError
from sketchfill.engine.formula.tree import Formula
from sketchfill.engine.formula.typecheck import check_formula
from sketchfill.engine.rules import trial as trials
from sketchfill.engine.rules.proof import prove
from sketchfill.engine.rules.row_order import NO_ROW_ORDER, needs_row_order
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.rules.trial import APPROXIMATE, EXACT, AcceptanceCriteria, Check, Trial


@dataclass(frozen=True, eq=False)
class Sketch:
    """A proposer's idea of the formula, in words."""

    text: str
    formula: Formula | None = None
    """The formula too, from a proposer that has it already."""


@dataclass(frozen=True, eq=False)
class Rejection:
    sketch: Sketch
    reason: str
    trial: Trial | None = None
    """None if the sketch led to no formula that could be run."""
    reflection: str = ""


@dataclass(frozen=True, eq=False)
class AttemptState:
    """The state of the search for one column's formula."""

    sample: Sample
    column: str
    proposer: "Proposer"
    wanted: Ints | None = None
    """Holes that the rules so far cannot fill. A further rule is of use only if it reaches one."""
    rejections: tuple[Rejection, ...] = ()
    retry_limit: int = 3

    @property
    def last_chance(self) -> bool:
        return len(self.rejections) >= self.retry_limit

    @property
    def criteria(self) -> AcceptanceCriteria:
        """A rule with many exceptions is taken only when no exact one has turned up."""
        return APPROXIMATE if self.last_chance else EXACT


class Proposer(Protocol):
    @property
    def name(self) -> str: ...

    def sketch(self, state: AttemptState) -> Sketch: ...

    def code(self, state: AttemptState, sketch: Sketch) -> Formula:
        """The sketch as a formula. A `FormulaError` rejects the attempt."""

    def reflect(self, state: AttemptState, rejection: Rejection) -> str:
        """What went wrong, and what to try next."""

    def summarize(self, state: AttemptState, rule: Rule) -> str:
        """The accepted rule in words."""


@dataclass(frozen=True, eq=False)
class Accepted:
    rule: Rule


@dataclass(frozen=True, eq=False)
class Rejected:
    state: AttemptState
    """The state for the next attempt."""

    @property
    def reason(self) -> str:
        return self.state.rejections[-1].reason


def sketch(state: AttemptState) -> Sketch:
    return state.proposer.sketch(state)


def code(state: AttemptState, sketch: Sketch) -> Formula | str:
    """The sketch's formula, or the reason why it has none."""
    try:
        formula = state.proposer.code(state, sketch)
        check_formula(formula, state.sample.frame.columns, state.column)
    except FormulaError as error:
        return str(error)
    if needs_row_order(formula.expr) and not state.sample.frame.ordered:
        return NO_ROW_ORDER
    return formula


def execute(state: AttemptState, formula: Formula) -> Trial:
    return trials.execute(state.sample, formula, state.criteria)


def reflect(state: AttemptState, rejection: Rejection) -> AttemptState:
    reflection = state.proposer.reflect(state, rejection)
    rejection = replace(rejection, reflection=reflection)
    return replace(state, rejections=(*state.rejections, rejection))


def summarize(state: AttemptState, sketch: Sketch, trial: Trial) -> Rule:
    rule = prove(state.sample, trial, state.proposer.name, sketch.text)
    return rule.model_copy(update={"explanation": state.proposer.summarize(state, rule)})


@dataclass(frozen=True)
class Stages:
    """The stages of an attempt. A flow passes each as a task."""

    sketch: Callable[[AttemptState], Sketch] = sketch
    code: Callable[[AttemptState, Sketch], Formula | str] = code
    execute: Callable[[AttemptState, Formula], Trial] = execute
    evaluate: Callable[[Trial], tuple[Check, ...]] = trials.evaluate
    reflect: Callable[[AttemptState, Rejection], AttemptState] = reflect
    summarize: Callable[[AttemptState, Sketch, Trial], Rule] = summarize


DIRECT_CALLS = Stages()


def attempt(state: AttemptState, stages: Stages = DIRECT_CALLS) -> Accepted | Rejected:
    idea = stages.sketch(state)
    formula = stages.code(state, idea)
    if isinstance(formula, str):
        return Rejected(stages.reflect(state, Rejection(idea, formula)))
    trial = stages.execute(state, formula)
    if failed := stages.evaluate(trial):
        return Rejected(stages.reflect(state, Rejection(idea, failed[0].failure, trial)))
    return Accepted(stages.summarize(state, idea, trial))


def derive(
    state: AttemptState, retry_limit: int, stages: Stages = DIRECT_CALLS
) -> Accepted | Rejected:
    """Attempt until a formula is accepted or the retries are spent."""
    outcome = attempt(state, stages)
    for _ in range(retry_limit):
        if isinstance(outcome, Rejected):
            outcome = attempt(outcome.state, stages)
    return outcome


Derive = Callable[[AttemptState, int], Accepted | Rejected]
