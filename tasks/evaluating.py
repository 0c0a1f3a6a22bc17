"""The stages of an evaluation."""

from prefect.artifacts import create_markdown_artifact

from sketchfill.engine.evaluation.page import evaluation_markdown, evaluation_page
from sketchfill.engine.evaluation.scores import Evaluation
from sketchfill.engine.io.place import Place
from sketchfill.sketches.baselines import compare_methods
from sketchfill.tasks.stage import stage


def _show(evaluation: Evaluation, page: Place | None) -> None:
    if page:
        page.write_bytes(evaluation_page(evaluation).encode())
    description = "How well hidden cells came back"
    create_markdown_artifact(evaluation_markdown(evaluation), "sketchfill-evaluation", description)


fill_and_score = stage("fill and score", compare_methods)
show = stage("report", _show)
