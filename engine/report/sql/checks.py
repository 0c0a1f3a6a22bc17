"""Whether a row, and the table, still bear a rule out. This follows `agreement` and `verify`."""

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import reaches
from sketchfill.engine.formula.tree import Ref
from sketchfill.engine.report.sql.evaluate import SqlEvaluator
from sketchfill.engine.report.sql.functions.numbers import sqrt
from sketchfill.engine.report.sql.functions.windows import WHOLE_TABLE, Window
from sketchfill.engine.report.sql.precision import blur
from sketchfill.engine.report.sql.scope import in_scope
from sketchfill.engine.report.sql.terms import TRUE, Term, coalesce, number
from sketchfill.engine.rules.agreement import BAD_LUCK
from sketchfill.engine.rules.rule import EXACT_SHARE, Rule
from sketchfill.engine.rules.verify import Verdict


def agrees(rule: Rule, rows: SqlEvaluator) -> Term:
    """Whether a row bears the rule out. NULL if it lacks one of the rule's cells."""
    column, subject = rows.columns[rule.column], Ref(rule.column)
    expected, computed = rows.value(subject), rows.value(rule.expression)
    allowed = rows.error(rule.expression, rule.rounding) + rows.error(subject, rule.rounding)
    if column.kind is Kind.TEXT:
        return computed.eq(expected.only_if(allowed.eq(0)))
    return abs(computed - expected) <= allowed + blur(column.precision, expected)


def holds(verdict: Verdict, observed: SqlEvaluator) -> Term:
    """Whether the whole table breaks the rule no more often than bad luck would."""
    missed = missed_in_scope(verdict, observed)
    # Where no row can be checked, the table may lack a part of a group, or its beginning.
    near = reaches(verdict.rule.expression) <= {"near"}
    trusted = TRUE if near else WHOLE_TABLE.over("COUNT({0})", missed) > 0
    return (trusted & ~beyond_bad_luck(missed, WHOLE_TABLE)).labelled("rule holds")


def missed_in_scope(verdict: Verdict, observed: SqlEvaluator) -> Term:
    """1 for a miss, 0 for a hit, and NULL for a row that is out of scope or lacks a cell."""
    rule = verdict.rule
    return number(~agrees(rule, observed)).only_if(in_scope(verdict, rule.column, observed))


def too_many(missed: Term, group: Window) -> Term:
    """Whether the group has more misses than an exact rule allows."""
    misses, usual = _counted(missed, group)
    return misses > usual


def beyond_bad_luck(missed: Term, group: Window) -> Term:
    """Whether it has more than even bad luck would give one."""
    misses, usual = _counted(missed, group)
    return misses > usual + BAD_LUCK * sqrt(usual) + 0.5


def _counted(missed: Term, group: Window) -> tuple[Term, Term]:
    misses = coalesce(group.over("SUM({0})", missed), 0)
    return misses, (1 - EXACT_SHARE) * group.over("COUNT({0})", missed)
