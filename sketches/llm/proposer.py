"""A model as a proposer. Each of its four methods is one of the paper's roles."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from textwrap import shorten

from sketchfill.engine.errors import FormulaError
from sketchfill.engine.formula.tree import Formula
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.trial import APPROXIMATE, evaluate, execute
from sketchfill.engine.wording import printable
from sketchfill.sketches.attempt import AttemptState, Rejection, Sketch
from sketchfill.sketches.llm.briefing import Briefing, column_name, language, prompt
from sketchfill.sketches.llm.calls import ModelGoneError, ModelRole, Reply, Request
from sketchfill.sketches.llm.client import Client
from sketchfill.sketches.llm.reading.replies import formula_in, without_thoughts
from sketchfill.sketches.llm.validation import fitted

MAX_EXPLANATION, MAX_QUOTATION = 600, 4000
# The answer opens the reply or is its last line. Within a sketch, the words may be a passing doubt.
DECLINED = re.compile(r"(?:(?s:.*)\n(?=.*\Z))?[ \t*#`>]*CANNOT BE DERIVED[ *`:.-]*(.*)")


class NoSketch(Sketch):
    """In place of a sketch, the reason why there is none."""


@dataclass(eq=False)
class Model:
    client: Client
    briefing: Briefing
    meta_sketch: str
    name: str = "model"
    recalled: Sketch | None = None
    """An earlier attempt to put forward again, with no call."""
    _written: dict[Sketch, str] = field(default_factory=dict)
    """What the Code Generator made of each sketch."""
    _declined: str | None = None
    """Why the model holds that no formula gives the column. It is then asked no more."""

    def sketch(self, state: AttemptState) -> Sketch:
        if self.recalled:
            return self.recalled
        if self._declined:
            return NoSketch(self._declined)
        if state.rejections and (revised := state.rejections[-1].reflection):
            return Sketch(revised)
        question = prompt(
            "sketch",
            table=self.briefing.text,
            tried=self._tried(state.rejections),
            meta_sketch=self.meta_sketch,
        )
        reply = self._ask(ModelRole.SKETCHER, prompt("sketcher"), question)
        return NoSketch(reply.fault) if reply.fault else Sketch(reply.text)

    def code(self, state: AttemptState, sketch: Sketch) -> Formula:
        if sketch.formula:
            return sketch.formula
        if isinstance(sketch, NoSketch):
            raise FormulaError(sketch.text)
        question = prompt(
            "code",
            table=self.briefing.text,
            tried=self._tried(state.rejections),
            sketch=sketch.text,
            column=column_name(state.column),
        )
        reply = self._ask(ModelRole.CODER, prompt("coder", language=language()), question)
        if reply.fault:
            raise FormulaError(reply.fault)
        self._written[sketch] = reply.text[-MAX_QUOTATION:]
        redactor = self.briefing.redactor
        return fitted(formula_in(reply.text, state.column, redactor.columns), redactor, state)

    def reflect(self, state: AttemptState, rejection: Rejection) -> str:
        """A diagnosis and a new sketch. With none, the next attempt starts afresh."""
        if state.last_chance or self._declined or isinstance(rejection.sketch, NoSketch):
            return ""
        question = prompt(
            "reflect",
            table=self.briefing.text,
            sketch=rejection.sketch.text,
            tried=self._tried((*state.rejections, rejection)),
            failing=self.briefing.failing(rejection.trial.formula) if rejection.trial else "",
            meta_sketch=self.meta_sketch,
        )
        reply = self._ask(ModelRole.REFLECTOR, prompt("reflector"), question)
        return "" if reply.fault else reply.text

    def summarize(self, state: AttemptState, rule: Rule) -> str:
        """An explanation of the rule. The rule is kept even if the model gives none."""
        formula = self.briefing.redactor.formula(rule.tree)
        share = f"{math.floor(1000 * rule.evidence.share) / 10:g}%"
        question = prompt(
            "summarize", formula=formula, sketch=rule.sketch, evidence=rule.evidence, share=share
        )
        with suppress(ModelGoneError):
            if not (reply := self._ask(ModelRole.SUMMARIZER, prompt("summarizer"), question)).fault:
                return f"In the model's words: {shorten(reply.text, MAX_EXPLANATION)}"
        return f"{rule.brief} {rule.evidence}."

    def second_best(self, spent: AttemptState) -> "Model | None":
        """The proposer of an earlier formula that failed only for having too many exceptions."""
        sample, best, most = spent.sample, None, 0
        for rejection in spent.rejections[:-1]:
            if rejection.trial:
                trial = execute(sample, rejection.trial.formula, APPROXIMATE, sample.open)
                if not evaluate(trial) and (hits := int(trial.agreement.hit.sum())) > most:
                    best, most = Sketch(rejection.sketch.text, trial.formula), hits
        return replace(self, recalled=best) if best else None

    def _ask(self, role: ModelRole, instructions: str, question: str) -> Reply:
        reply = self.client.ask(Request(role, instructions, question, self.briefing.column))
        reply = replace(reply, text=without_thoughts(reply.text))
        if role is not ModelRole.SUMMARIZER and (answer := DECLINED.match(reply.text)):
            why = printable(shorten(answer[1], MAX_EXPLANATION))
            self._declined = "the model says that it cannot be derived" + f" ({why})" * bool(why)
            return replace(reply, fault=self._declined)
        return reply

    def _tried(self, rejections: tuple[Rejection, ...]) -> str:
        attempts = []
        for number, rejection in enumerate(rejections, 1):
            code = self._written.get(rejection.sketch, "There was no code.")
            if rejection.trial:
                code = self.briefing.redactor.formula(rejection.trial.formula)
            attempts.append(f"Attempt {number}:\n{code}\nRejected: {rejection.reason}")
        return prompt("tried", attempts="\n\n".join(attempts)) if attempts else ""
