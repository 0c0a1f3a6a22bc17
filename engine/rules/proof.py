"""Make a rule of a formula that passed its trial, solved for each of its columns."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator, Rounding
from sketchfill.engine.formula.parse import MAX_NODES
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.solve import numeric_solution, solutions
from sketchfill.engine.formula.solve_labels import label_solutions
from sketchfill.engine.formula.tree import Formula, calls, size, windows
from sketchfill.engine.rules.agreement import close_match, too_many
from sketchfill.engine.rules.constant_choices import has_too_few_cases
from sketchfill.engine.rules.exclusions import unless_excluded
from sketchfill.engine.rules.restoring import restore
from sketchfill.engine.rules.rule import EXACT_SHARE, Derivation, Evidence, Rule, with_named_tables
from sketchfill.engine.rules.sample import MAX_CATEGORIES, SMALL_TABLE, Sample
from sketchfill.engine.rules.support import with_conditions
from sketchfill.engine.rules.trial import Trial

# With fewer distinct values, a column's cells can all lack a decimal by chance.
FEW_VALUES = 30
# Enough to tell a solved form that adds exceptions. A root costs a hundred times as much to find.
MAX_ROWS_SOLVED, MAX_ROWS_SOUGHT = 3000, 400
# A solved form with exceptions is kept if most errors are this small, in standard deviations.
USEFUL_ERROR, MOST_ERRORS = 0.3, 0.9
# An approximate rule's result may lie this share of the column's range outside that range.
RANGE_MARGIN = 0.05
# A root is sought up to this share of the column's range outside that range.
ROOT_MARGIN = 0.25
LABELS = (Kind.TEXT, Kind.BOOLEAN)


def prove(
    sample: Sample, trial: Trial, proposer: str, sketch: str = "", literal: bool = False
) -> Rule:
    """The rule, ready for the verifier. `literal` keeps lookups' entries as they are written."""
    whole, rounding = sample.evaluator(), trial.agreement.rounding
    hit = trial.agreement.hit[trial.counted]
    evidence = Evidence(rows=len(hit), matched=int(hit.sum()))
    formula, tables = (trial.formula, {}) if literal else with_named_tables(trial.formula)
    derivations = []
    for solved in _solved(sample, formula):
        most = MAX_ROWS_SOUGHT if calls(solved.expr, "root") else MAX_ROWS_SOLVED
        rows = whole.at(trial.index[trial.counted][:most])
        # The user's own formula is their word that the column applies to every row.
        way = solved if proposer == "user" else unless_excluded(sample, solved)
        if proposer == "user" or not has_too_few_cases(sample, solved):
            derivations.append(
                _judged(sample, rows, way, rounding, hit[:most], own=solved == formula)
            )
    rule = Rule(
        formula=show(formula),
        evidence=evidence,
        exact=trial.conclusive and not rounding.loose,
        proposer=proposer,
        sketch=sketch,
        tables=tables,
        rounded=tuple(sorted(rounding.columns)),
        units=rounding.units,
        derivations=tuple(filter(None, derivations)),
        new=True,
    )
    return with_conditions(rule, sample)


def taken_on_trust(formula: Formula) -> Rule:
    """The user's formula for a column that has no value to check it on."""
    none = Evidence(rows=0, matched=0)
    derivation = Derivation(
        formula=show(formula), evidence=none, exact=True, slack=0, span=0, sure_share=1, free=True
    )
    return Rule(
        formula=show(formula),
        evidence=none,
        exact=False,
        proposer="user",
        derivations=(derivation,),
        new=True,
    )


def _solved(sample: Sample, formula: Formula) -> Iterator[Formula]:
    """The formula for each of its columns, by algebra or else as a root to be sought."""
    for name in sorted(formula.names):
        column, known = sample.frame.columns[name], sample.known(name)
        if len(known) == 0:
            continue
        found = solutions(formula, name)
        if not found and (column.kind in LABELS or name in sample.categories):
            found = label_solutions(sample.evaluator(), formula, name)
        if not found and column.kind is not Kind.TEXT and len(sample.distinct[name]) > 2:
            margin = (known[-1] - known[0]) * ROOT_MARGIN
            low = known[0] - margin if known[0] < 0 else max(known[0] - margin, known[0] / 2)
            sought = numeric_solution(formula, name, float(low), float(known[-1] + margin))
            found = [sought] if sought else []
        yield from (Formula(name, expr) for expr in found if size(expr) < MAX_NODES / 2)


def _judged(
    sample: Sample, rows: Evaluator, solved: Formula, rounding: Rounding, hit: Mask, own: bool
) -> Derivation | None:
    """The derivation with its own evidence, unless it does little better than a guess."""
    column, distinct = sample.frame.columns[solved.column], sample.distinct[solved.column]
    few = len(sample.known(column.name)) >= SMALL_TABLE and len(distinct) <= MAX_CATEGORIES
    free = column.kind.is_amount and not rounding.columns and not column.precision.whole
    free = free and len(distinct) < FEW_VALUES and not few
    restored, expected = restore(rows, solved, rounding, free), rows.frame[column.name][rows.index]
    known = np.isfinite(restored.values + expected)
    if not known.any():
        return None
    right = close_match(restored.values, expected, column.tolerance(expected))
    errors = np.abs(restored.values - expected)[known] * (column.kind is not Kind.TEXT)
    sure = known & restored.sure
    counted = sure & hit
    evidence = Evidence(rows=int(counted.sum()), matched=int((counted & right).sum()))
    reliable = evidence.matched > 0 and not too_many(evidence.misses, evidence.rows)
    useful = np.quantile(errors, MOST_ERRORS) < USEFUL_ERROR * expected[known].std()
    if not (own or reliable or (useful and column.kind is not Kind.TEXT)):
        return None
    low, high = float(distinct.min()), float(distinct.max())
    exact = hit.mean() >= EXACT_SHARE and not rounding.loose
    bounded = not exact and column.kind.is_amount and not windows(solved.expr)
    margin = (high - low) * RANGE_MARGIN
    return Derivation(
        formula=show(solved),
        evidence=evidence,
        exact=reliable,
        slack=float(np.quantile(errors, EXACT_SHARE, method="higher")),
        span=0.0 if column.kind is Kind.TEXT else high - low,
        sure_share=round(float(sure.sum() / known.sum()), 2),
        free=free,
        within=(low - margin, high + margin) if bounded else None,
    )
