"""A run's findings as Markdown, for the Prefect UI. A table's own text is always set as code."""

from collections.abc import Iterable, Mapping, Sequence

from sketchfill.engine.io.patches import Method
from sketchfill.engine.report.findings import Notice, answer, by_column, findings
from sketchfill.engine.report.formula_layout import FormulaLayout
from sketchfill.engine.report.summary import RuleSummary, Summary
from sketchfill.engine.wording import code_span


def rules_markdown(summary: Summary) -> str:
    urgent = (each for each in findings(summary) if each.level == "act" or not summary.output)
    blocks = [*map(_finding, urgent), "## Rules"]
    blocks += [block for numbered in enumerate(summary.rules, 1) for block in _rule(*numbered)]
    if not summary.rules:
        blocks.append("No rule was found.")
    if summary.model:
        blocks.append(f"Model: {code_span(str(summary.model))}")
    changes = [(change.old, change.why, change.new or "none found") for change in summary.changes]
    for title, head, rows in (
        ("Rules that stopped holding", ("Old", "Why", "New"), changes),
        ("Formulas of yours that failed", ("Formula", "Why"), [*summary.refused.items()]),
        ("No formula", ("Column", "Why"), [*summary.unexplained.items()]),
    ):
        if rows:
            blocks += [f"## {title}", markdown_table(head, (map(code_span, row) for row in rows))]
    return "\n\n".join(blocks)


def counts_markdown(summary: Summary) -> str:
    said, fields = answer(summary), ["holes", *Method]
    rows = [
        [code_span(column.name), *(f"{getattr(column, field):,}" for field in fields)]
        for column in summary.columns
    ]
    blocks = [f"## {said.title}", said.outcome, *map(_finding, said.findings)]
    if rows:
        blocks.append(markdown_table(["column", *fields], rows))
    blocks.append(f"Output: {code_span(str(summary.output))}")
    return "\n\n".join([*blocks, f"Report: {code_span(f'{summary.side_folder}/report.html')}"])


def validation_markdown(checks: Mapping[str, bool], failure: str | None = None) -> str:
    if failure:
        return f"## Validation failed\n\n{code_span(failure)}\n\nNothing was published."
    rows = [(name, "passed" if met else "failed") for name, met in checks.items()]
    return f"## Validation passed\n\n{markdown_table(('Check', 'Result'), rows)}"


def layout_markdown(layout: FormulaLayout) -> list[str]:
    """The blocks of a formula."""
    blocks = [code_span(layout.formula)]
    for part in layout.parts:
        if part.head:
            head, *rows = ([*map(code_span, row)] for row in (part.head, *part.rows))
            # A table's title and note are all our own words.
            blocks += filter(None, (part.title, markdown_table(head, rows), part.note))
        else:
            blocks.append(code_span(part.title))
    return blocks


def markdown_table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    # A bar ends a cell even inside code, and a backslash before it would undo its escape.
    top, *body = ([cell.replace("|", "\N{BROKEN BAR}") for cell in row] for row in (head, *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (top, ["---"] * len(top), *body))


def _rule(number: int, rule: RuleSummary) -> list[str]:
    facts = [f"{rule.proof}.", f"Status: {rule.standing}."]
    facts += [f"Fails where {code_span(where)}" for where in rule.fails_where]
    if rule.filled:
        facts.append(f"Filled {_listed(by_column(rule.filled))}")
    return [f"### Rule {number}", *layout_markdown(rule.layout), "\n".join(f"- {f}" for f in facts)]


def _finding(finding: Notice) -> str:
    advice = f". {finding.advice}" if finding.advice else ""
    return f"- **{finding.title}:** {_listed(finding.details)}{advice}"


def _listed(texts: Sequence[str]) -> str:
    return ", ".join(map(code_span, texts))
