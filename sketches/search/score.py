"""The one measure of a formula: the bits that it takes to write down the column with its help.

That is the formula itself, the entries of its lookups, the digits that it leaves open, and the
rows that it gets wrong. Fewer bits are better. So a plain rule beats a table of 900 dates, a few
wrong cells cost less than the cases that would explain them away, and a fit with many long
constants loses to the formula that it imitates.
"""

import math
from dataclasses import dataclass

import numpy as np

from sketchfill.engine.data.arrays import Floats
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.functions import FUNCTIONS
from sketchfill.engine.formula.table import Table, tables_in
from sketchfill.engine.formula.tree import (
    Call,
    Expr,
    Formula,
    Number,
    Ref,
    calls,
    names,
    substitute,
    walk,
)
from sketchfill.engine.rules.agreement import Agreement
from sketchfill.engine.rules.restoring import restore
from sketchfill.engine.rules.rule import EXACT_SHARE
from sketchfill.engine.rules.thresholds import thresholds
from sketchfill.engine.rules.trial import surprise
from sketchfill.sketches.search.limits import FEW_VALUES
from sketchfill.sketches.search.problem import SearchProblem, Solution

# A column is one of about sixteen.
COLUMN_BITS = 4
# The operations that people use most have the shortest codes.
OPERATION_BITS = {
    **dict.fromkeys(("add", "subtract", "negative"), 1),
    **dict.fromkeys(("multiply", "divide", "where", "both", "either", "opposite", "among"), 2),
    **dict.fromkeys(("less", "at_most", "more", "at_least", "equal", "unequal"), 2),
}
ARITHMETIC = ("add", "subtract", "multiply", "divide", "power")
# Any other function is one of about sixty.
FUNCTION_BITS = 6
# People chain functions of text freely, and no chain of them can imitate another by chance.
TEXT_FUNCTION_BITS = 2
# A window also has to say how the rows are arranged, so a rule within a row wins a tie.
WINDOW_BITS = 12
# A constant's sign and size, and then each digit after the first. A digit is charged more than
# its 3.3 bits, because long constants are rare in the formulas that people write.
CONSTANT_BITS, DIGIT_BITS = 3, 5
# A constant with more digits than this was computed, and is no less likely for having further ones.
MAX_DIGITS = 12
# A lookup has to be declared, whatever its size.
TABLE_BITS = 24
# An entry costs as much as a cell of the column, up to this. A key that is a number costs more,
# since the table says nothing of the numbers between.
MAX_ENTRY_BITS, NUMBER_KEY_BITS = 8, 4
# A formula from the catalogue is one of a few dozen, and is charged for its columns apart.
SHAPE_BITS = 30
# A relation that algebra cannot solve for the wanted column needs a root to be sought.
ROOT_BITS = 30
# The column then occurs in several terms, which can bend a curve this much more freely.
ROOT_TUNING_WEIGHT = 5
# Each input whose rounding has to be blamed for the errors is named.
ROUNDED_INPUT_BITS = 5
# A formula that only comes within a half of whole numbers is often near one that hits them.
ROUNDED_COUNT_BITS = 30
# Rows count for at most so many, so that in a long table too a part of a formula has to do away
# with a share of the errors, and not merely with a few.
SCORED_ROWS = 500
# A last digit that is off by one is within the tolerance, and costs only enough to break a tie.
LAST_DIGIT_BITS = 0.1
# A lookup gains further keys from the rest of the table, so a row that it lacks counts this much.
MISSING_KEY_WEIGHT = 0.5
# Constants can be tuned to imitate a column up to some share of its bits. Their own bits, times
# that share and a margin, stay below this in formulas that people wrote.
MAX_TUNING, TUNING_MARGIN = 7, 0.02
# Above this, the search goes on in case a plainer formula turns up.
SUSPECT_TUNING = 3
# Tuning is far better at coming near every row than at hitting most rows exactly.
IMPRECISION_WEIGHT = 3
# A few values are this much easier to hit by tuning than many are.
FEW_VALUES_WEIGHT = 5
# Each constant after the first is a further dial, and counts this much more however short it is.
DIAL_BITS = 4
# The errors of a longer formula are as likely its own fault as the table's.
PLAIN_BITS = 64
# Any good trend leaves this share of a column's bits.
MAX_UNEXPLAINED = 0.6


@dataclass(frozen=True)
class Score:
    formula: float
    """The bits of the formula, with its constants and the entries of its lookups."""
    constants: float
    """Those of the constants that could have been tuned, weighted by how much that could do."""
    imprecision: float
    """The digits that rounding leaves open in the rows that it matches."""
    exceptions: float
    """The rows that it misses, or gives no value."""
    baseline: float
    """The bits of the column without any formula."""

    @property
    def bits(self) -> float:
        return self.formula + self.imprecision + self.exceptions

    def is_below(self, bits: float, noise_share: float) -> bool:
        """Whether it is this short, once errors up to a share of the column are taken for noise."""
        noise = self.baseline * (noise_share if self.formula <= PLAIN_BITS else 1 - EXACT_SHARE)
        rest = self.bits - min(self.imprecision, noise) - min(self.exceptions, noise)
        return rest <= bits and self._tuning <= SUSPECT_TUNING

    @property
    def is_imitation(self) -> bool:
        """Whether tuning so many digits would have explained as much of any smooth column."""
        unexplained = self.imprecision + self.exceptions > MAX_UNEXPLAINED * max(self.baseline, 1)
        return unexplained or self._tuning > MAX_TUNING

    @property
    def _tuning(self) -> float:
        errors = IMPRECISION_WEIGHT * self.imprecision + self.exceptions
        return self.constants * (errors / max(self.baseline, 1) + TUNING_MARGIN)


def formula_bits(expr: Expr) -> float:
    """
    >>> a, b = Ref("a"), Ref("b")
    >>> formula_bits(a * b + 2), formula_bits(a * b + 2.125)
    (14.0, 29.0)
    """
    return float(sum(map(_node_bits, walk(expr))))


def _node_bits(node: Expr) -> float:
    match node:
        case Number(value):
            digits = f"{abs(value):.{MAX_DIGITS - 1}e}".split("e")[0].replace(".", "").strip("0")
            return CONSTANT_BITS + DIGIT_BITS * max(0, len(digits) - 1)
        case Table():
            return TABLE_BITS
        case Call(function) if function in FUNCTIONS and FUNCTIONS[function].gives_text:
            return TEXT_FUNCTION_BITS
        case Call(function, _, over):
            return WINDOW_BITS if over else OPERATION_BITS.get(function, FUNCTION_BITS)
    return COLUMN_BITS


def score(solution: Solution, agreement: Agreement, reach: float) -> Score:
    """`agreement` is that on the problem's rows. `reach` is the share of rows that get a value."""
    rows = solution.problem.rows
    problem, formula, rounding = solution.problem, solution.formula, agreement.rounding
    column, expected, checked = problem.column, agreement.expected, agreement.checked
    scored = min(SCORED_ROWS, rows.size)
    plain = surprise(problem.table.sample, formula.column, expected, column.tolerance(expected))
    missed = 1 - agreement.share
    # Saying which rows are wrong takes bits too.
    which = -sum(share * math.log2(share) for share in (missed, 1 - missed) if share)
    wrong = plain[agreement.missed].sum() / max(1, checked.sum()) + which
    unreached = (1 - reach) * (MISSING_KEY_WEIGHT if tables_in(formula.expr) else 1)
    exceptions = reach * wrong + unreached * plain.mean()

    written, constants = _written_bits(solution)
    constants *= FEW_VALUES_WEIGHT if problem.distribution.count <= FEW_VALUES else 1
    for table in tables_in(formula.expr):
        keys = NUMBER_KEY_BITS * sum(key.dtype != object for key in table.keys)
        written += (
            len(table) * (min(plain.mean(), MAX_ENTRY_BITS) + keys) * scored / len(problem.pool)
        )
    # Amounts with decimals are rounded as a matter of course, but whole numbers are mostly counts.
    written += ROUNDED_COUNT_BITS * (column.precision.whole and column.name in rounding.columns)
    written += ROUNDED_INPUT_BITS * (len(rounding.columns - {column.name}) + (rounding.units >= 1))
    imprecision = _open_digits(problem, rows, formula, agreement).sum() / max(1, checked.sum())
    return Score(
        formula=written,
        constants=constants + _boundary_bits(formula),
        imprecision=float(scored * imprecision),
        exceptions=float(scored * exceptions),
        baseline=float(scored * plain.mean()),
    )


def _written_bits(solution: Solution) -> tuple[float, float]:
    """Those of the whole formula, and those of the constants that were fitted."""
    expr = solution.formula.expr
    shape = 0
    if solution.shape and solution.shape.term in walk(expr):
        shape = SHAPE_BITS + COLUMN_BITS * len(names(solution.shape.term))
        expr = substitute(expr, solution.shape.term, Number(1.0))
    # Only the constants of arithmetic bend a curve. Labels and spans do not.
    operands = (arg for node in calls(expr, *ARITHMETIC) for arg in node.args)
    numbers = {arg for arg in operands if isinstance(arg, Number) and arg.value not in (0, 1)}
    return formula_bits(expr) + shape, sum(map(_node_bits, numbers)) + DIAL_BITS * len(
        [*numbers][1:]
    )


def _boundary_bits(formula: Formula) -> float:
    """Bands of one quantity imitate nothing, but limits on several can trace any boundary."""
    tests = thresholds(formula)
    several = len({test.args[0] for test in tests}) > 2
    return several * sum(_node_bits(test.args[1]) + DIAL_BITS for test in tests)


def _open_digits(
    problem: SearchProblem, rows: Evaluator, formula: Formula, agreement: Agreement
) -> Floats:
    """For each row that is matched, the bits between the formula's value and the cell."""
    column, hit = problem.column, agreement.hit
    if not column.kind.is_ordered:
        return np.zeros(0)
    expected, tolerance = agreement.expected[hit], column.tolerance(agreement.expected[hit])
    errors = np.abs(restore(rows, formula, agreement.rounding).values[hit] - expected)
    unit = np.maximum(tolerance, column.precision.unit(expected))
    beyond = np.where(errors > tolerance, np.log2(1 + 2 * errors / unit), 0)
    if (
        column.name in agreement.rounding.columns
        and problem.table.count(Ref(column.name)) <= FEW_VALUES
    ):
        # Many a line comes within a half of each of a few whole numbers.
        beyond += 2 * LAST_DIGIT_BITS
    return np.asarray(beyond + LAST_DIGIT_BITS * (errors > unit / 2))
