"""A rule's support and exceptions as tests. This follows `support` and `conditions` in `rules`."""

from sketchfill.engine.formula.tree import Call, Expr, negated, substitute
from sketchfill.engine.report.sql.evaluate import SqlEvaluator
from sketchfill.engine.report.sql.terms import (
    FALSE,
    NULL,
    TRUE,
    SqlType,
    Term,
    UnstatedError,
    all_of,
    any_of,
    number,
    surely,
)
from sketchfill.engine.rules.conditions import POSITION, Condition, Range, Region
from sketchfill.engine.rules.rule import EXACT_SHARE, Rule
from sketchfill.engine.rules.support import conditions_for
from sketchfill.engine.rules.thresholds import Gap
from sketchfill.engine.rules.verify import Verdict

# The relative difference below which a threshold does not decide a row's result.
SAME_RESULT = 1e-12


def in_scope(verdict: Verdict, filled: str, rows: SqlEvaluator) -> Term:
    """Whether a row is like those that confirmed the rule, and unlike those that broke it."""
    rule = verdict.rule
    supported = (_allows(each, rows) for each in conditions_for(rule, filled))
    gaps = (_in_gap(gap, rule.expression, rows) for gap in rule.support.gaps)
    regions = (_may_cover(each, rows) for each in verdict.doubting(filled))
    return all_of([*supported, *(~each for each in (*gaps, *regions))])


def _tested(condition: Condition, rows: SqlEvaluator) -> tuple[Term, Term]:
    """The tested value, and where SQL cannot tell it, as it never can a row's position."""
    if condition.tested == POSITION:
        return NULL, TRUE
    if not rows.can_read(condition.tested):
        return NULL, FALSE
    return number(rows.value(condition.tested)), rows.undecided(condition.tested)


def _holds(condition: Condition, rows: SqlEvaluator) -> Term:
    """Never NULL."""
    value, undecided = _tested(condition, rows)
    lists_holes = not isinstance(condition, Range) and None in condition.values
    empty = value.is_null & ~undecided if lists_holes else FALSE
    return (~value.is_null & _admits(condition, value)) | empty


def _allows(condition: Condition, rows: SqlEvaluator) -> Term:
    """Whether it holds, or a hole leaves that unknown. NULL where SQL cannot tell."""
    value, undecided = _tested(condition, rows)
    return _admits(condition, value) | (value.is_null & ~undecided)


def _admits(condition: Condition, value: Term) -> Term:
    if isinstance(condition, Range):
        return value.between(condition.low, condition.high)
    return value.among(each for each in condition.values if each is not None)


def _may_cover(region: Region, rows: SqlEvaluator) -> Term:
    if all(condition.tested == POSITION for condition in region.conditions):
        raise UnstatedError("it failed in a stretch of rows, and a table has no row numbers")
    # A hole may hide that a row is in a region, which matters if the region is large.
    test = _allows if region.share > 1 - EXACT_SHARE else _holds
    return all_of(test(each, rows) | _tested(each, rows)[1] for each in region.conditions)


def _in_gap(gap: Gap, expr: Expr, rows: SqlEvaluator) -> Term:
    assert isinstance(gap.test, Call)
    tested, result = rows.value(gap.test.args[0]), number(rows.value(expr))
    flipped = number(rows.value(substitute(expr, gap.test, negated(gap.test))))
    return surely((tested > gap.low) & (tested < gap.high)) & ~surely(_same(flipped, result))


def _same(a: Term, b: Term) -> Term:
    return a.eq(b) if SqlType.TEXT in (a.type, b.type) else abs(a - b) <= SAME_RESULT * abs(b)


def refuses(rule: Rule, rows: SqlEvaluator) -> Term:
    """Where the rule is known to fail, so that breaking it says nothing about a row."""
    return any_of(_covers(region, rows) for region in rule.exceptions if region.refuses)


def in_exception(rule: Rule, rows: SqlEvaluator) -> Term:
    return any_of(_covers(region, rows) for region in rule.exceptions)


def _covers(region: Region, rows: SqlEvaluator) -> Term:
    return all_of(_holds(each, rows) for each in region.conditions)
