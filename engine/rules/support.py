"""A rule's support: what is recorded of the rows that confirm it, and which rows lie outside."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sketchfill.engine.data.arrays import Mask
from sketchfill.engine.data.columns import Column, Kind
from sketchfill.engine.formula.evaluate import Evaluator, reaches
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.table import tables_in
from sketchfill.engine.formula.text_layout import layout_tests
from sketchfill.engine.formula.tree import Call, Expr, Formula, Ref, call, calls, children, names
from sketchfill.engine.formula.typecheck import is_text
from sketchfill.engine.rules.absent_rows import completeness_tests
from sketchfill.engine.rules.agreement import compare
from sketchfill.engine.rules.clocks import clock_changes
from sketchfill.engine.rules.conditions import ENDLESS, Condition, Levels, Range, values_of
from sketchfill.engine.rules.constant_choices import chooses_constants
from sketchfill.engine.rules.exclusions import applicability
from sketchfill.engine.rules.rule import Rule, Support
from sketchfill.engine.rules.sample import MAX_CATEGORIES, SMALL_TABLE, Sample
from sketchfill.engine.rules.thresholds import Gap, compared_sides, tested_in_cases, thresholds

# Countries or shops are categories that a rule may depend on. Beyond this they are keys.
MAX_LEVELS = 256
# The share of values that occur once estimates how often a new one turns up (Good and Turing).
MAX_NEW_VALUE_SHARE = 0.002
# Sums of the same cents in another order differ by this much, relatively.
FLOAT_ERROR = 1e-12
YEARS = (1900, 2100)


def with_conditions(rule: Rule, sample: Sample) -> Rule:
    """The rule with a condition, still empty, for all that its support has yet to record.

    A saved rule gains conditions only for columns that are new to it.
    """
    support, formula, columns = rule.support, rule.tree, sample.frame.columns
    if columns.keys() <= {*support.columns}:
        return rule
    whole = sample.evaluator()
    hit = compare(whole, formula, rule.rounding).hit
    fresh = sorted(columns.keys() - {*support.columns})
    ranges, gaps = list[Expr](), support.gaps
    levels: list[Expr] = [Ref(n) for n in fresh if _is_category(sample, formula, n, hit)]
    if not support.columns:
        ranges = [*_amounts(sample, formula)]
        levels += [call("sign", Ref(n)) for n in _signed(sample, formula)]
        levels += [*_lost_amounts(sample, formula), *clock_changes(formula, columns)]
        levels += [*completeness_tests(sample, formula, hit), *layout_tests(whole, formula.expr)]
        # Only a tie shows whether a comparison is strict.
        ties = (call("equal", *sides) for sides in compared_sides(formula.expr))
        levels += [tie for tie in ties if rule.proposer != "user" and not tables_in(tie)]
        # Thresholds that the user stated are trusted as they are.
        gaps = () if rule.proposer == "user" else tuple(Gap(test=t) for t in thresholds(formula))
        compared = (children(gap.test) for gap in gaps)
        # Later tables always pass the dates of this one.
        ranges += [tested for tested, limit in compared if not calls(limit, "date")]
        ranges += [] if rule.proposer == "user" else tested_in_cases(formula.expr)
    known = {(type(each), each.tested) for each in support.conditions}
    added: list[Condition] = [Levels(tested=each, values=()) for each in dict.fromkeys(levels)]
    added += [Range(tested=each, low=ENDLESS, high=-ENDLESS) for each in dict.fromkeys(ranges)]
    conditions = (*support.conditions, *(c for c in added if (type(c), c.tested) not in known))
    considered = tuple(sorted({*support.columns, *columns}))
    return rule.model_copy(
        update={"support": Support(conditions=conditions, gaps=gaps, columns=considered)}
    )


def widened(rule: Rule, rows: Evaluator, hit: Mask) -> Support:
    """The support once it takes in these rows, of which `hit` confirm the rule."""
    support, formula = rule.support, rule.tree
    conditions = (_widened(condition, rows, hit) for condition in support.conditions)
    return Support(
        conditions=tuple(filter(None, conditions)),
        gaps=tuple(gap.narrowed(formula, rows, hit) for gap in support.gaps),
        columns=support.columns,
    )


def conditions_for(rule: Rule, filled: str) -> tuple[Condition, ...]:
    """What a row has to meet for an exact fill of this column.

    The cells that are read must be in range. So must the fill itself where a cap or another rate
    could hide: in a product of amounts, and in a factor that is worked back from its result.
    """
    expr, conditions = rule.expression, rule.support.conditions
    if not _is_sum(expr) and (filled != rule.column or _multiplies_amounts(expr)):
        return conditions
    return tuple(c for c in conditions if not (isinstance(c, Range) and c.tested == Ref(filled)))


def _is_sum(expr: Expr) -> bool:
    return {node.function for node in calls(expr)} <= {"add", "subtract", "coalesce"}


def _multiplies_amounts(expr: Expr) -> bool:
    return any(all(map(names, node.args)) for node in calls(expr, "multiply"))


def outside(rule: Rule, rows: Evaluator, filled: str) -> Mask:
    """Which rows are unlike all that confirmed the rule. A hole is no sign of that."""
    unlike = np.zeros(rows.size, dtype=bool)
    for condition in conditions_for(rule, filled):
        if not (holds := condition.holds(rows)).all():
            unlike |= ~(holds | condition.unknown(rows))
    for gap in rule.support.gaps:
        unlike |= gap.covers(rule.tree, rows)
    return unlike


def _widened(condition: Condition, rows: Evaluator, hit: Mask) -> Condition | None:
    """None if a column turns out to have too many values to be a category."""
    tested, values = condition.tested, values_of(condition.tested, rows)[hit]
    if not len(values := values[~np.isnan(values)]):
        return condition
    if isinstance(condition, Range):
        low, high = float(values.min()), float(values.max())
        margin = 0 if isinstance(tested, Ref) else FLOAT_ERROR * max(abs(low), abs(high))
        low, high = min(condition.low, low - margin), max(condition.high, high + margin)
        return Range(tested=tested, low=low, high=high)
    text = is_text(tested, rows.frame.columns)
    most = MAX_LEVELS if text or isinstance(tested, Ref) else MAX_CATEGORIES
    distinct = pd.unique(values)[: most + 1]
    seen = {
        *condition.values,
        *(rows.frame.vocabulary.decode(distinct) if text else distinct.tolist()),
    }
    return Levels(tested=tested, values=tuple(sorted(seen, key=str))) if len(seen) <= most else None


def _is_category(sample: Sample, formula: Formula, name: str, hit: Mask) -> bool:
    """Whether a value of the column that no confirming row had would be a new kind of row."""
    column, values = sample.frame.columns[name], sample.frame[name][hit]
    joined = [each for n in formula.names if (each := sample.frame.columns[n].joined)]
    keys = _keys(formula.expr) | {match.own for each in joined for match in each.join.keys}
    if column.kind in (Kind.TIME, Kind.OPAQUE) or column.joined or name in keys:
        return False
    if name == formula.column and (joined or tables_in(formula.expr)):
        return False
    compared = [test.args[0] for test in calls(formula.expr, "equal", "unequal", "among")]
    if name in _read_as_text(formula) and Ref(name) not in compared:
        return False
    counts = pd.Series(values[np.isfinite(values)]).value_counts().to_numpy()
    if len(counts) <= 1:
        return name != formula.column
    if Ref(name) in compared and column.kind is Kind.TEXT:
        return True
    if name in sample.categories and name not in formula.names:
        return True
    if column.kind is not Kind.TEXT and (name not in formula.names or len(values) < SMALL_TABLE):
        return False
    # Arithmetic carries over to a value between two that were seen. A choice of constants may not.
    by_value = column.kind is Kind.TEXT or chooses_constants(formula.expr)
    most = MAX_LEVELS if by_value else MAX_CATEGORIES
    return bool(len(counts) <= most and (counts == 1).sum() <= MAX_NEW_VALUE_SHARE * len(values))


def _keys(expr: Expr) -> set[str]:
    """The columns that group or order a window's rows, or pick a lookup's entry."""
    keys = [key for node in calls(expr) if node.over for key in node.over.keys]
    keys += [key for lookup in calls(expr, "lookup") for key in lookup.args]
    return {key.name for key in keys if isinstance(key, Ref)}


def _read_as_text(formula: Formula) -> frozenset[str]:
    """The columns that text is made from, or made into. A new name is no new kind of row."""
    written = [node for node in calls(formula.expr) if FUNCTIONS[node.function].gives_text]
    return frozenset().union(*map(names, written), [formula.column] if written else [])


def _computed_with(expr: Expr) -> frozenset[str]:
    if not isinstance(expr, Call):
        return names(expr)
    return frozenset().union(*map(_computed_with, () if expr.function == "lookup" else expr.args))


def _always_grows(sample: Sample, column: Column) -> bool:
    """Whether it holds times, years or a row counter, which always pass their earlier values."""
    distinct = sample.distinct[column.name]
    if column.kind is Kind.TIME or not (column.precision.whole and len(distinct) > 1):
        return column.kind is Kind.TIME
    low, high = distinct.min(), distinct.max()
    unique = len(distinct) == np.isfinite(sample.frame[column.name]).sum()
    counts_rows = unique and np.median(np.diff(np.sort(distinct))) == 1
    return bool(counts_rows or YEARS[0] <= low <= high <= YEARS[1])


def _amounts(sample: Sample, formula: Formula) -> Iterator[Expr]:
    """The columns whose range is recorded, since a cap or another rate may begin beyond it."""
    columns, expr = sample.frame.columns, formula.expr
    if not columns[formula.column].kind.is_ordered:
        return
    inputs = _computed_with(expr)
    growing = {name for name in inputs if _always_grows(sample, columns[name])}
    # A level that is compared with its last value drifts. Its change does not.
    drifting = {name for lag in calls(expr, "lag") for name in names(lag.args[0])}
    steady = sorted(inputs - growing - drifting - {formula.column})
    yield from (Ref(name) for name in steady if columns[name].kind.is_amount)
    accumulates = formula.column in inputs or "past" in reaches(expr)
    if steady and not (growing or accumulates or tables_in(expr)):
        yield Ref(formula.column)


def _signed(sample: Sample, formula: Formula) -> list[str]:
    """A refund, or a zero that means "none", may follow another rule than the other amounts."""
    columns = sample.frame.columns
    amounts = _computed_with(formula.expr) | {formula.column}
    return [name for name in sorted(amounts) if columns[name].kind.is_amount]


def _lost_amounts(sample: Sample, formula: Formula) -> Iterator[Expr]:
    """A blank counts as zero where its column does not apply. Elsewhere it is a lost amount."""
    for zeroed in (zero.args[0] for zero in calls(formula.expr, "coalesce")):
        if isinstance(zeroed, Ref):
            lost: Expr = call("is_empty", zeroed)
            for test in applicability(sample, zeroed.name):
                lost = call("both", lost, test)
            yield lost
