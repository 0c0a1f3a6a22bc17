"""Which rows are like those that a rule was proved on."""

import numpy as np

from sketchfill.engine.arrays import Floats, Mask
from sketchfill.engine.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator, code
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import (
    Call,
    Expr,
    Formula,
    Number,
    Ref,
    Value,
    call,
    calls,
    names,
    substitute,
    windows,
)
from sketchfill.engine.rules.agreement import Agreement, compare
from sketchfill.engine.rules.rule import EXACT_SHARE, Gap, Rule
from sketchfill.engine.rules.sample import Sample

THRESHOLDS = ("less", "at_most", "more", "at_least")
FAR = 1e308


def too_many(misses: Floats | float, rows: Floats | float, share: float = EXACT_SHARE) -> Mask:
    """Whether so many misses are more than bad luck for a rule that holds on this share."""
    usual = (1 - share) * np.asarray(rows)
    return np.asarray(misses > usual + 2.5 * np.sqrt(usual) + 0.5)


def proved_categories(
    sample: Sample, formula: Formula, agreement: Agreement, share: float = EXACT_SHARE
) -> dict[str, dict[Value, bool]]:
    """For each small category, whether the rule holds on each value that it was checked on."""
    frame, verdicts = sample.frame, {}
    tested = {n for test in calls(formula.expr, "equal", "among") for n in names(test.args[0])}
    tested = {name for name in tested if frame.columns[name].kind is Kind.LABEL}
    # A few stretches of a large table show only a few of the groups that a window runs within.
    keys = (key for node in windows(formula.expr) if node.over for key in node.over.by)
    groups = {name for key in keys for name in names(key) if frame.blocks is not None}
    for name in sorted({*sample.categories, *tested} - groups):
        rows = agreement.checked & np.isfinite(frame[name])
        values = np.sort(sample.distinct[name])
        which = np.searchsorted(values, frame[name][rows])
        count, misses = (
            np.bincount(which, weights, len(values)).astype(float)
            for weights in (None, agreement.missed[rows])
        )
        holds = ~too_many(misses, count, share) & (misses < count)
        verdicts[name] = {
            frame.labels.get(value, value): good
            for value, good in zip(values[count > 0].tolist(), holds[count > 0], strict=True)
        }
    return verdicts


def threshold_gaps(evaluator: Evaluator, formula: Formula, agreement: Agreement) -> list[Gap]:
    """Around each fitted threshold, the nearest rows that show which side they are on."""
    gaps = []
    for test in calls(formula.expr, *THRESHOLDS):
        tested, limit = test.args
        if isinstance(limit, Number):
            flipped = compare(evaluator, _flipped(formula, test), agreement.rounding)
            telling = agreement.hit & ~flipped.hit
            values = evaluator.value(tested)[telling]
            above = evaluator.value(test)[telling] == (test.function in ("more", "at_least"))
            low, high = values[~above].max(initial=-FAR), values[above].min(initial=FAR)
            gaps.append(Gap(tested=show(tested), low=low, high=high))
    return gaps


def unseen_markers(sample: Sample, formula: Formula, agreement: Agreement) -> list[Gap]:
    """A value that an input has in many rows with holes and in no other, such as 0 for "none"."""
    frame, gaps = sample.frame, []
    holes = frame.holes(formula.column)
    for name in sorted(names(formula.expr)) if holes.sum() >= 5 else ():
        values, counts = np.unique(frame[name][holes], return_counts=True)
        marker, common = float(values[counts.argmax()]), counts.max() >= max(5, holes.sum() / 5)
        numeric = frame.columns[name].kind is Kind.NUMBER and np.isfinite(marker)
        if numeric and common and marker not in frame[name][agreement.hit]:
            low, high = np.nextafter(marker, [-FAR, FAR]).tolist()
            gaps.append(Gap(tested=show(Ref(name)), low=low, high=high))
    return gaps


def unseen_ranges(evaluator: Evaluator, formula: Formula, agreement: Agreement) -> list[Gap]:
    """Beyond the values that its thresholds were seen with, a rule may have further bands."""
    gaps = []
    for tested in dict.fromkeys(test.args[0] for test in calls(formula.expr, *THRESHOLDS)):
        values = evaluator.value(tested)[agreement.hit]
        if len(values := values[np.isfinite(values)]):
            gaps.append(Gap(tested=show(tested), low=values.max(), high=FAR))
            gaps.append(Gap(tested=show(tested), low=-FAR, high=values.min()))
    return gaps


def _flipped(formula: Formula, test: Call) -> Formula:
    return Formula(formula.column, substitute(formula.expr, test, call("opposite", test)))


def failing_ends(evaluator: Evaluator, formula: Formula, agreement: Agreement) -> list[Gap]:
    """The ends of a range at which the rule stops holding: a cap that few rows reach."""
    if agreement.missed.sum() < 2 or not agreement.hit.any():
        return []
    columns, gaps = evaluator.frame.columns, []
    ranges: list[Expr] = [Ref(name) for name in sorted(names(formula.expr))]
    ranges = [ref for ref in ranges if columns[ref.name].kind is not Kind.LABEL]  # type: ignore[attr-defined]
    if columns[formula.column].kind is not Kind.LABEL and not calls(formula.expr, "lookup"):
        ranges.append(formula.expr)
    for expr in dict.fromkeys(ranges):
        values = evaluator.value(expr)
        held, failed = values[agreement.hit & ~np.isnan(values)], values[agreement.missed]
        if (failed > (top := held.max(initial=-FAR))).sum() >= 2:
            gaps.append(Gap(tested=show(expr), low=top, high=FAR))
        if (failed < (bottom := held.min(initial=FAR))).sum() >= 2:
            gaps.append(Gap(tested=show(expr), low=-FAR, high=bottom))
    return gaps


def unlike(rule: Rule, evaluator: Evaluator) -> Mask:
    """The rows that are in a category or a gap where the rule was not seen to hold."""
    outside = np.zeros(evaluator.size, dtype=bool)
    for name, seen in rule.categories.items():
        if name in evaluator.frame.values:
            values = evaluator.frame[name][evaluator.index]
            outside |= ~np.isnan(values) & ~np.isin(values, [code(value) for value in seen])
    for gap in rule.gaps:
        outside |= gap.holds(evaluator)
    return outside
