"""One run's session with a model: which columns it is asked about, and what if it fails."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
from pydantic import SecretStr

from sketchfill.engine.plan.plan import Effort
from sketchfill.engine.report.model_use import ModelUse
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.settings import Settings
from sketchfill.sketches.attempt import Accepted, AttemptState, Derive, Rejected, Rejection, Sketch
from sketchfill.sketches.llm import calls
from sketchfill.sketches.llm.briefing import Briefing, prompt
from sketchfill.sketches.llm.calls import ModelGoneError, Persist, key_from_environment
from sketchfill.sketches.llm.client import Client
from sketchfill.sketches.llm.meta_sketch import read_meta_sketch
from sketchfill.sketches.llm.proposer import Model
from sketchfill.sketches.llm.redactor import Redactor
from sketchfill.sketches.search.proposer import Search


@dataclass(eq=False)
class Session:
    """It does nothing unless the settings name a model.

    A flow passes its own ways to read the key, to retry a call and to log.
    """

    settings: Settings
    sample: Sample
    read_key: Callable[[Settings], SecretStr] = key_from_environment
    persist: Persist = calls.persist
    announce: Callable[[str], None] = logging.getLogger("sketchfill").info
    client: Client | None = None
    """None until a column needs a formula."""
    unasked: set[str] = field(default_factory=set)
    """The columns that got no fair try, because of an outage, a limit or a fault to fix."""

    @cached_property
    def proposers(self) -> tuple[str, ...]:
        """A name for the model with this prompt. With another, a failed search is repeated."""
        if not (settings := self.settings).asks_model:
            return ()
        told = repr((self._meta_sketch, settings.hint, sorted(settings.private)))
        return (f"model:{settings.model}:{sha256(told.encode()).hexdigest()[:8]}",)

    @property
    def use(self) -> ModelUse | None:
        if not self.settings.asks_model:
            return None
        unused = ModelUse(name=self.settings.model, endpoint=self.settings.endpoint)
        use = self.client.use if self.client else unused
        return use.model_copy(update={"unasked": tuple(sorted(self.unasked))})

    def prepare(self, column: str) -> Client | None:
        """The client, if it may be asked about this column.

        The first time, say where the rows will go and try the key on a call that has none.
        """
        redactor = self._redactor
        if (
            not self.settings.asks_model
            or column not in redactor.columns
            or column in redactor.identifiers
        ):
            return None
        if self.client is None:
            # The SDK takes half a second to import, which a run with no model is spared.
            from sketchfill.sketches.llm.endpoint import Endpoint

            self.announce(self.settings.model_notice)
            endpoint = Endpoint(self.settings, self.read_key(self.settings))
            self.client = Client(self.settings, endpoint, self.persist)
            self.client.greet()
        return self.client

    def close(self) -> None:
        if self.client:
            self.client.endpoint.close()

    def consult(self, column: str, search: Search | None) -> Model | None:
        if not (client := self.prepare(column)):
            return None
        near = search.near_misses() if search else []
        briefing = Briefing.of(self._redactor, column, near, self.settings)
        return Model(client, briefing, self._meta_sketch)

    def derive(self, derive: Derive, state: AttemptState, retry_limit: int) -> Accepted | Rejected:
        """Derive as usual, but let the loss of the model cost no more than its columns."""
        if not isinstance(model := state.proposer, Model):
            return derive(state, retry_limit)
        client, column = model.client, state.column
        if not client.stopped:
            with suppress(ModelGoneError):
                outcome = derive(
                    replace(state, sample=self._judged_on(model.briefing)), retry_limit
                )
                if isinstance(outcome, Rejected) and (again := model.second_best(outcome.state)):
                    outcome = derive(replace(outcome.state, proposer=again), 0)
                if isinstance(outcome, Accepted):
                    client.faults.pop(column, None)
                if column not in client.faults:
                    return outcome
                return self._postponed(state, client.faults[column])
        return self._postponed(state, f"the model could not be asked, because {client.stopped}")

    def without_unasked(self, efforts: dict[str, Effort]) -> dict[str, Effort]:
        """The record of failed searches, without the model for the columns in `unasked`."""

        def unasked(effort: Effort) -> Effort:
            others = tuple(name for name in effort.proposers if name not in self.proposers)
            return effort.model_copy(update={"proposers": others})

        return efforts | {name: unasked(efforts[name]) for name in self.unasked & efforts.keys()}

    def _postponed(self, state: AttemptState, reason: str) -> Rejected:
        """No formula for now. The plan will not record that the model was asked."""
        self.unasked.add(state.column)
        return Rejected(replace(state, rejections=(Rejection(Sketch(""), reason),)))

    def _judged_on(self, briefing: Briefing) -> Sample:
        """The sample that judges the model: without the rows shown, and cut to `masked_cells`."""
        unseen, most, column = (
            self.sample.unseen.copy(),
            self.settings.masked_cells,
            briefing.column,
        )
        unseen[briefing.shown] = False
        sample = replace(self.sample, unseen=unseen)
        if most is None:
            return sample
        observed = sample.masked[np.isfinite(sample.frame[column][sample.masked])]
        unseen = np.zeros_like(sample.unseen)
        unseen[np.random.default_rng(self.settings.seed).permutation(observed)[:most]] = True
        return replace(sample, unseen=unseen)

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.sample, self.settings.private)

    @cached_property
    def _meta_sketch(self) -> str:
        path = self.settings.meta_sketch
        return read_meta_sketch(path) if path else prompt("meta_sketch")
