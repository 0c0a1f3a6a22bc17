"""The flow that measures the product on a user's own table."""

from typing import Annotated

from prefect import flow
from pydantic import Field

from sketchfill.engine.evaluation.hiding import hide
from sketchfill.engine.evaluation.page import page_place
from sketchfill.engine.evaluation.scores import Evaluation
from sketchfill.engine.progress import advance
from sketchfill.engine.settings import Settings
from sketchfill.engine.settings.hiding import Hiding
from sketchfill.engine.tables.dataset import open_table
from sketchfill.flows import parameters as given
from sketchfill.tasks.evaluating import fill_and_score, show
from sketchfill.tasks.planning import profile

AT_RANDOM = Hiding()
SCORING = "Filling hidden cells"

Table = Annotated[given.Source, Field(description="A file, a folder or an s3:// address.")]
Page = Annotated[given.Output, Field(description="An .html file for the table and the plot.")]


@flow(name="evaluate_table")
def evaluate_table(
    source: Table, page: Page = "", hiding: Hiding = AT_RANDOM, settings: Settings = given.DEFAULTS
) -> Evaluation:
    """Hide known cells, fill them, and score each column beside plain CLR and the mean."""
    dataset = open_table(source, settings)
    place = page_place(page, dataset) if page else None
    survey = profile(dataset, settings)
    trials, scores = list(hide(survey.frame, hiding, settings)), []
    advance(SCORING, 0, len(trials))
    for hidden in trials:
        scores += fill_and_score(survey, hidden, settings)
        advance(SCORING, 1, len(trials))
    evaluation = Evaluation.of(str(dataset.place), len(survey.frame), scores)
    show(evaluation.without(settings.private), place)
    return evaluation.model_copy(update={"page": str(place) if place else None})
