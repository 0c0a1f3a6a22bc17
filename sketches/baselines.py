"""Let the product, plain CLR and the mean each fill the same hidden cells.

A method is an ordinary run, with options that a user could give. No stage knows of the comparison.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

from sketchfill.engine.data.encoding import encode
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.evaluation.breakdown import Breakdown
from sketchfill.engine.evaluation.hiding import Hidden
from sketchfill.engine.evaluation.scores import MethodScore
from sketchfill.engine.io.memory import in_memory
from sketchfill.engine.io.source import blanked
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.settings import Settings
from sketchfill.sketches.llm.session import Session
from sketchfill.sketches.pipeline import PipelineStages, clean_in_memory


def compare_methods(frame: Frame, hidden: Hidden, model: Session) -> list[MethodScore]:
    """Each method starts from the table without those cells, and knows nothing else."""
    given, column = model.settings, hidden.column
    if given.asks_model:
        # The SketchFill paper's experiment: the model alone.
        name = "model"
        settings = _for_column(given, column, proposer="model", formulas=(), estimate="never")
    else:
        name, settings = "sketchfill", _for_column(given, column)
    stages = PipelineStages(session=partial(_sharing_client, model))
    score, breakdown = _score(frame, hidden, name, settings, stages)
    plain, _ = _score(frame, hidden, "CLR", _plain_clr(given, column), PipelineStages())
    start, means = perf_counter(), hidden.mean(frame)
    mean = MethodScore.of(hidden, frame, "mean", means, perf_counter() - start)
    return [score.model_copy(update={"breakdown": breakdown}), plain, mean]


def _for_column(given: Settings, column: str, **options: Any) -> Settings:
    """The user's options for a run on one column, which publishes nothing."""
    unused = {"all_columns", "mark", "history", "max_unfilled"}
    return Settings(**given.model_dump(exclude=unused) | {"columns": (column,), **options})


def _plain_clr(given: Settings, column: str) -> Settings:
    """The published regression alone, with no formula before it."""
    return _for_column(
        given, column, proposer="none", formulas=(), estimator="clr", estimate="always"
    )


@contextmanager
def _sharing_client(model: Session, settings: Settings, sample: Sample) -> Iterator[Session]:
    """A session whose client stays open, so that one set of limits holds for all the columns."""
    session = replace(model, settings=settings, sample=sample, unasked=set())
    try:
        yield session
    finally:
        model.client = session.client


def _score(
    frame: Frame, hidden: Hidden, method: str, settings: Settings, stages: PipelineStages
) -> tuple[MethodScore, Breakdown]:
    name, start = hidden.column, perf_counter()
    table = in_memory(blanked(frame.cells, name, hidden.index))
    planned, filled, summary = clean_in_memory(table, settings, None, True, stages)
    fills = encode(filled.data[name], frame.columns[name], frame.vocabulary)[hidden.index]
    score = MethodScore.of(hidden, frame, method, fills, perf_counter() - start)
    rules = planned.update.plan.rules
    return score, Breakdown.of(hidden, frame, fills, filled.cells, summary, rules)
