"""Text as a concatenation of pieces, in the manner of Flash Fill.

A piece is a constant, a part of a column in some letter case, a number or a time in some format, or
a category's code. The ways to build a few rows' values are kept if they also build the other rows'.
Rows that they miss are taken apart in turn, and may become further cases of the rule.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import starmap

import numpy as np

from sketchfill.engine.data.arrays import Ints, Mask, commonest, thinned
from sketchfill.engine.data.columns import Kind
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.tree import EMPTY, Call, Expr, Ref, Text, call, calls, names, windows
from sketchfill.sketches.search.features.inputs import glance
from sketchfill.sketches.search.solvers.text.branches import branched
from sketchfill.sketches.search.solvers.text.codes import looked_up
from sketchfill.sketches.search.solvers.text.joins import best_joins
from sketchfill.sketches.search.solvers.text.pieces import Examples, Piece, constant_bits
from sketchfill.sketches.search.solvers.text.sources import (
    MAX_LENGTH,
    TextSource,
    likely_sources,
    pieces_of,
)

# Expressions are judged on so many rows, which show a case that one row in a few hundred has.
JUDGED_ROWS = 1000
# They are built on so many, of which so many are taken apart.
EXAMPLE_ROWS, SEEDS = 16, 2
# The best expression is built again with rows that it missed, so many times.
MAX_REVISIONS = 2
# A column in more layouts than this was typed by hand.
MAX_CASES = 5
# A row that an expression misses costs more than another piece does.
ROW_BITS = 30
# An expression that is longer than this may be straining to serve two cases at once. Cases are then
# sought again, with a missed example row costing less than a piece.
PLAIN_BITS, LENIENT_ROW_BITS = 32, 3
# Choosing a case's test.
TEST_BITS = 10
DATE_PARTS = {"Y": "year", "m": "month", "d": "day", "V": "week", "H": "hour", "M": "minute"}
# An expression has to give this share of the rows to be a case, or this share of those left.
MIN_CASE_SHARE = 0.15
# With fewer of the rows, it is not worth proposing.
MIN_PROPOSED_SHARE = 0.75
# One cut of one column is plain enough for any target, such as a year of two digits.
ONE_PIECE_BITS = 24


def concatenation(rows: Evaluator, target: str, inputs: Collection[str]) -> Iterator[Expr]:
    """Also for a whole number whose digits come out of a text, a time or a long code."""
    column = rows.frame.columns[target]
    if not (column.kind is Kind.TEXT or (column.kind is Kind.NUMBER and column.precision.whole)):
        return
    text = Ref(target) if column.kind is Kind.TEXT else call("format_number", Ref(target))
    rows = glance(rows, target, JUDGED_ROWS)
    usable = [0 < len(cell or "") <= MAX_LENGTH for cell in rows.literals(text).tolist()]
    rows = rows.at(rows.places[np.array(usable, dtype=bool)])
    few = glance(rows, target)
    if len(np.unique(few.value(text))) < 2:
        return
    sources = likely_sources(few, few.literals(text).tolist(), inputs, column.kind is Kind.TEXT)
    if sources:
        codes = looked_up(rows, text, inputs) if column.kind is Kind.TEXT else {}
        yield from _Synthesis(rows, Ref(target), text, sources, codes).proposals(inputs)


@dataclass(frozen=True)
class _Synthesis:
    rows: Evaluator
    target: Ref
    text: Expr
    """The target as text."""
    sources: Sequence[TextSource]
    codes: Mapping[Expr, float]
    """Lookups that give a part of the target, with their bits."""
    bits: dict[Expr, float] = field(default_factory=dict)
    """Of every expression found so far."""
    pieces: dict[tuple[int, ...], list[Piece]] = field(default_factory=dict)
    """For each choice of example rows and seeds."""

    def proposals(self, inputs: Collection[str]) -> list[Expr]:
        for row_bits in (ROW_BITS, LENIENT_ROW_BITS):
            if len(cases := self._cases(row_bits)) > 1:
                self._add_branched(cases, inputs)
            ranked = sorted(filter(self._reads, self.bits), key=self._cost)
            ranked = [expr for expr in ranked if self._is_worth_proposing(expr)]
            if not ranked or self.bits[ranked[0]] <= PLAIN_BITS:
                break
        # The best may have bent itself to a wrong cell. One that is no plainer can only be worse.
        return ranked[:1] + [x for x in ranked if self.bits[x] < self.bits[ranked[0]]][:1]

    def _cases(self, row_bits: float) -> list[Expr]:
        """Expressions for all of the rows, each for most of those that the earlier ones left."""
        cases, left = list[Expr](), np.ones(self.rows.size, dtype=bool)
        while left.any() and len(cases) < (MAX_CASES if self.text == self.target else 1):
            best = self._best(left, row_bits, revisions=1 if cases else MAX_REVISIONS)
            if (self._hits(best) & left).sum() < max(MIN_CASE_SHARE * left.sum(), 1):
                break
            if self._reads(best) and not self._is_shorter_than_a_list(best):
                break
            cases.append(best)
            left = left & ~self._hits(best)
            # Constants alone are classes, which are not sought here.
            if len(cases) > 1 and not any(map(self._reads, cases)):
                return []
        return cases

    def _add_branched(self, cases: Sequence[Expr], inputs: Collection[str]) -> None:
        texts = [source.expr for source in self.sources if source.kind is Kind.TEXT]
        columns = self.rows.frame.columns
        tested = [Ref(name) for name in sorted(inputs) if columns[name].kind is not Kind.OPAQUE]
        for count in range(len(cases), 1, -1):
            hits = {case: self._hits(case) for case in cases[:count]}
            if joined := branched(self.rows, hits, texts, tested):
                tests = len(calls(joined, "where")) + len(calls(joined, "coalesce")) / 2
                self.bits.setdefault(
                    joined, sum(map(self.bits.__getitem__, hits)) + TEST_BITS * tests
                )

    def _best(self, among: Mask, row_bits: float, revisions: int) -> Expr:
        """The expression that gives most of these rows, or nearly as many and is much plainer."""
        chosen = seeds = thinned(np.flatnonzero(among), EXAMPLE_ROWS)
        weight = row_bits if row_bits == ROW_BITS else row_bits * len(chosen) / among.sum()
        best: Expr = EMPTY
        for _ in range(revisions + 1):
            self._build(chosen, seeds, row_bits)
            if best == (best := min(self.bits, key=lambda expr: self._cost(expr, among, weight))):
                break
            missed = among & ~self._hits(best) & ~self._lacks_inputs(best)
            hopeless = (self._hits(best) & among).sum() < MIN_CASE_SHARE * among.sum()
            if not missed.any() or hopeless:
                break
            seeds = thinned(np.flatnonzero(missed), EXAMPLE_ROWS // 2)
            chosen = np.union1d(chosen, seeds)
        return best

    def _build(self, chosen: Ints, candidates: Ints, row_bits: float) -> None:
        """Join pieces on these rows. Of the candidates, those with most to show are the seeds."""
        rows = self.rows.at(self.rows.places[chosen])
        targets = tuple(rows.literals(self.text).tolist())
        known = np.sum([~np.isnan(rows.value(source.expr)) for source in self.sources], axis=0)
        order = sorted(
            np.searchsorted(chosen, candidates).tolist(),
            key=lambda row: (-known[row], -len(targets[row])),
        )
        seeds = tuple(dict.fromkeys(order[n * len(order) // (SEEDS + 1)] for n in range(SEEDS)))
        examples = Examples(rows, targets, seeds)
        if (key := (*chosen.tolist(), *seeds)) not in self.pieces:
            offered = (piece for source in self.sources for piece in pieces_of(source, examples))
            self.pieces[key] = examples.occurring(
                [*offered, *starmap(examples.piece, self.codes.items())]
            )
        for seed in seeds:
            for join in best_joins(self.pieces[key], examples, seed, row_bits):
                expr = join.expr if self.text == self.target else _as_number(join.expr)
                self.bits.setdefault(expr, join.bits)

    def _hits(self, expr: Expr) -> Mask:
        return np.asarray(self.rows.value(expr) == self.rows.value(self.target))

    def _lacks_inputs(self, expr: Expr) -> Mask:
        """The rows that say nothing about the expression, as one of its columns is blank."""
        blank = [np.isnan(self.rows.value(Ref(name))) for name in names(expr)]
        return np.asarray(np.any(blank, axis=0) & np.isnan(self.rows.value(expr)))

    def _is_shorter_than_a_list(self, expr: Expr) -> bool:
        """A few labels can be spelled out of almost anything, but a lookup states them better."""
        given = {*self.rows.literals(self.text)[self._hits(expr)].tolist()}
        listed = sum(map(constant_bits, given))
        return self.bits[expr] <= max(listed, ONE_PIECE_BITS * (len(given) > 1))

    def _is_worth_proposing(self, expr: Expr) -> bool:
        told, y = ~self._lacks_inputs(expr), self.rows.value(self.target)
        hit, uncommon = self._hits(expr), told & (y != commonest(y)[0])
        fits = all(hit[rows].sum() >= MIN_PROPOSED_SHARE * rows.sum() for rows in (told, uncommon))
        return fits and self._is_shorter_than_a_list(expr)

    def _cost(self, expr: Expr, among: Mask | bool = True, row_bits: float = ROW_BITS) -> float:
        return float(self.bits[expr] + row_bits * (~self._hits(expr) & among).sum())

    @staticmethod
    def _reads(expr: Expr) -> bool:
        return bool(names(expr) or windows(expr))


def _as_number(text: Expr) -> Expr:
    match text:
        case Call("format_number", (number,)):
            return number
        case Call("format_time", (time, Text(form))) if part := DATE_PARTS.get(form.lstrip("%-")):
            return call(part, time)
    return call("parse_number", text)
