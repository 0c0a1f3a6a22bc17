"""A run's summary, and an evaluation, as plain text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from textwrap import wrap

from sketchfill.engine.evaluation.scores import HEADINGS, Evaluation
from sketchfill.engine.evaluation.verdicts import ColumnVerdict, verdicts
from sketchfill.engine.io.patches import Method
from sketchfill.engine.report.findings import answer, by_column
from sketchfill.engine.report.formula_layout import FormulaLayout
from sketchfill.engine.report.summary import Summary
from sketchfill.engine.wording import counted, printable

MAX_REASONS = 3
WIDTH = 96


def describe(summary: Summary) -> str:
    sections = (
        _answer,
        _reading,
        _rules,
        _changes,
        _refused,
        _unexplained,
        _counts,
        _reasons,
        _model,
        _places,
    )
    return _joined(section(summary) for section in sections)


def describe_evaluation(evaluation: Evaluation) -> str:
    blocks = list[Iterable[str]]()
    for case in evaluation.cases:
        blocks.append([f"{case.title}, in {counted(evaluation.rows, 'row')}"])
        blocks += [*map(_verdict, verdicts(case))]
        blocks.append(aligned([["Column", "Method", *HEADINGS], *case.lines]))
    places = {"Model": evaluation.model, "Page ": evaluation.page}
    return _joined([*blocks, (f"{name} {place}" for name, place in places.items() if place)])


def _joined(blocks: Iterable[Iterable[str]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(map(printable, lines)) for lines in blocks)))


def _verdict(verdict: ColumnVerdict) -> Iterator[str]:
    seen = verdict.breakdown
    yield f"{verdict.name}: {verdict.title.lower()} ({seen.split}; tolerance: {seen.tolerance})"
    yield from (f"  {line}" for rule in seen.rules for line in layout_lines(rule.layout))
    yield from (f"  {line}" for line in wrap(verdict.reasons, WIDTH))
    yield from (f"  {suspect}" for suspect in seen.suspects)
    if seen.why_empty:
        yield f"  Left empty: {seen.why_empty}."


def layout_lines(layout: FormulaLayout) -> Iterator[str]:
    yield layout.formula
    for part in layout.parts:
        table = (f"  {line}" for line in aligned([part.head, *part.rows], str.ljust))
        lines = (part.title, *(table if part.head else ()), part.note)
        yield from (f"    {line}" for line in lines if line)


def _answer(summary: Summary) -> Iterator[str]:
    said = answer(summary)
    if summary.output:
        yield f"{said.title}. {said.outcome}"
    for each in said.findings:
        yield f"- {each.title}: {', '.join(each.details).removesuffix('.')}. {each.advice}".rstrip()


def _reading(summary: Summary) -> Iterator[str]:
    if summary.reading:
        yield "How the file was read"
        yield from (f"  {note}" for note in summary.reading)


def _rules(summary: Summary) -> Iterator[str]:
    rules = [rule for rule in summary.rules if rule.status != "lapsed"]
    if rules:
        yield "Rules"
    for rule in rules:
        yield from (f"  {line}" for line in layout_lines(rule.layout))
        yield f"      {rule.proof.lower()} ({rule.standing})"
        if rule.filled:
            yield f"      filled {', '.join(by_column(rule.filled))}"
        yield from (f"      fails where {where}" for where in rule.fails_where[:MAX_REASONS])


def _changes(summary: Summary) -> Iterator[str]:
    if summary.changes:
        yield "Rules that stopped holding"
    for change in summary.changes:
        yield f"  old: {change.old}"
        yield f"  why: {change.why}"
        yield f"  new: {change.new or 'none found'}"


def _refused(summary: Summary) -> Iterator[str]:
    if summary.refused:
        yield "Formulas of yours that failed, and fill nothing"
    for formula, why in summary.refused.items():
        yield f"  {formula}"
        yield from (f"      {line}" for line in why.splitlines())


def _unexplained(summary: Summary) -> Iterator[str]:
    if summary.unexplained and not summary.output:
        yield "No formula"
        yield from (f"  {name}: {why}" for name, why in summary.unexplained.items())


def _counts(summary: Summary) -> Iterator[str]:
    if not summary.columns:
        return
    fields = ["holes", *Method]
    counts = [[c.name, *(f"{getattr(c, field):,}" for field in fields)] for c in summary.columns]
    yield from aligned(
        [[f"Cells in {summary.rows:,} rows", *fields], *([f"  {n}", *r] for n, *r in counts)]
    )


def _reasons(summary: Summary) -> Iterator[str]:
    if summary.cells(Method.UNFILLED):
        yield "Left empty"
    for column in summary.columns:
        unfilled = [tally for tally in column.details if tally.method is Method.UNFILLED]
        unfilled.sort(key=lambda tally: -tally.cells)
        yield from (f"  {column.name} ({t.cells:,}): {t.reason}" for t in unfilled[:MAX_REASONS])
        if rest := sum(tally.cells for tally in unfilled[MAX_REASONS:]):
            yield f"  {column.name} ({rest:,}): other reasons, which the report lists"


def _model(summary: Summary) -> Iterator[str]:
    if summary.model:
        yield f"Model   {summary.model}"


def _places(summary: Summary) -> Iterator[str]:
    if summary.output:
        yield f"Output  {summary.output}"
        yield f"Report  {summary.side_folder}/report.html"
    if summary.plan:
        yield f"Plan    {summary.plan}"


def aligned(
    rows: Sequence[Sequence[str]], pad: Callable[[str, int], str] = str.rjust
) -> Iterator[str]:
    """The first column is set to the left, and the others as `pad` does."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for name, *others in rows:
        yield "  ".join([name.ljust(widths[0]), *map(pad, others, widths[1:])]).rstrip()
