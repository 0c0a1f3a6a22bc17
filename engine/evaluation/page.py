"""An evaluation as a page, and as Markdown."""

from pathlib import Path

from sketchfill.engine.errors import InputError
from sketchfill.engine.evaluation.scores import HEADINGS, Evaluation
from sketchfill.engine.evaluation.verdicts import verdicts
from sketchfill.engine.io.dataset import Dataset
from sketchfill.engine.io.destination import check_writable
from sketchfill.engine.io.place import Place
from sketchfill.engine.report.markdown import layout_markdown, markdown_table
from sketchfill.engine.report.templates import page
from sketchfill.engine.wording import code_span

TERMS = {
    "MCAR, MAR, MNAR": "How cells are chosen for hiding. Missing completely at random: all are "
    "equally likely. Missing at random: the chance depends on the row's other cells. Missing not "
    "at random: it depends on the cell's own value, which is the hardest case.",
    "CLR": "Cumulative linear regression, a published way to fill holes, shown for comparison.",
    "mean": "Every hidden cell gets the column's mean, or for text its commonest value.",
    "Tolerance": "How far a fill may be from the table's value and still be right. It follows "
    "the column's rounding, unless --tolerance sets it.",
    "Accuracy": "The share of the hidden cells that came back right. An estimate of a number "
    "seldom does, so judge those by their RMSE.",
    "FindAccuracy": "The same, over only the columns in which at least one cell came back right.",
    "RMSE, MAE": "The root mean square error and the mean absolute error, in the column's own "
    "unit. Smaller is better. A cell that was left empty counts as the column's mean.",
    "R²": "1 is perfect, 0 is as good as the mean, and below 0 is worse. One large error can take "
    "it far below 0.",
}


def page_place(location: str, dataset: Dataset) -> Place:
    """Refuse, before any work, a place where the page would destroy data or cannot go."""
    place = Place.of(location)
    if not place.name.lower().endswith(".html") or place.is_folder():
        raise InputError(f"The evaluation is a web page: name an .html file, not {place}.")
    if dataset.place.holds(place):
        raise InputError(f"The page {place} cannot be the input, or be inside its folder.")
    if place.local:
        check_writable(Path(place.path))
    return place


def evaluation_page(evaluation: Evaluation) -> str:
    return page(
        __package__,
        "evaluation.html",
        evaluation=evaluation,
        verdicts=verdicts,
        headings=HEADINGS,
        terms=TERMS,
    )


def evaluation_markdown(evaluation: Evaluation) -> str:
    blocks = []
    for case in evaluation.cases:
        blocks.append(f"## {case.title}")
        for verdict in verdicts(case):
            seen = verdict.breakdown
            blocks.append(f"### {code_span(verdict.name)}: {verdict.title}")
            blocks.append(f"{verdict.reasons} Labels: {seen.split}. Tolerance: {seen.tolerance}.")
            blocks += [code_span(str(suspect)) for suspect in seen.suspects]
            for rule in seen.rules:
                blocks += layout_markdown(rule.layout)
                blocks += [f"It fails where {code_span(where)}" for where in rule.fails_where]
        rows = [[code_span(column), *others] for column, *others in case.lines]
        blocks += ["### Measures", markdown_table(["Column", "Method", *HEADINGS], rows)]
    terms = "\n".join(f"- **{term}:** {meaning}" for term, meaning in TERMS.items())
    return "\n\n".join([*blocks, "## Terms", terms])
