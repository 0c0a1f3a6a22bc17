"""One function of one column: a logarithm, an exponential, a root."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from sketchfill.engine.formula.tree import Expr, Number, Ref, call, children, product
from sketchfill.sketches.search.bank import bank_of, defined, joined, mapped
from sketchfill.sketches.search.constants import regress
from sketchfill.sketches.search.sparse import Fit, choose, settle
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.tidy import length, monomial, weighted_sum

CLOSE = 0.05
SHAPES: tuple[Callable[[Expr], Expr], ...] = (
    lambda x: call("log", 1 + x),
    lambda x: call("exp", x) - 1,
    lambda x: call("log", x) / call("log", 2),
    lambda x: Number(10) ** x,
    lambda x: Number(2) ** x,
    lambda x: 1 / (1 + call("exp", -x)),
    lambda x: call("log", x / (1 - x)),
    lambda x: x / (1 + x),
)


def curves(study: Study) -> Iterator[Expr]:
    columns = [Ref(name) for name in study.related(8) if study.terrain.count(name) > 4]
    if study.name not in study.terrain.numbers or not study.numeric or not columns:
        return
    yield from _remainders(study)
    plain = bank_of(study.probe, columns)
    banks = [mapped(name, plain) for name in ("log", "log10", "exp", "sqrt", "abs")]
    banks += [bank_of(study.probe, [shape(x) for x in columns]) for shape in SHAPES]
    fit = choose(study, joined(*(defined(bank, plain) for bank in banks)), most=1)
    if fit.left < CLOSE:
        yield from settle(study, fit)
    bank = joined(plain, defined(mapped("log", plain), plain))
    yield from _exponential(study, choose(study, bank, 3, target=call("log", study.target)))


def _exponential(study: Study, fit: Fit) -> Iterator[Expr]:
    """Growth or decay, at a rate or by a factor, perhaps of an amount: `cost * 0.75 ** age`."""
    close = fit.left < CLOSE and any(isinstance(term, Ref) for term in fit.terms)
    if not close or not (law := regress(study, fit.terms, call("log", study.target), fit.guess)):
        return
    intercept, *slopes = law.snapped(3.5, free_intercept=True).tolist()
    weights = dict(zip(fit.terms, slopes, strict=True))
    amounts = {children(term)[0]: power for term, power in weights.items() if children(term)}
    rates = {term: rate for term, rate in weights.items() if not children(term)}
    ways: list[Expr] = [call("exp", weighted_sum(rates, [0, *rates.values()]))]
    ways += [product([Number(round(math.exp(min(r, 700)), 3)) ** x for x, r in rates.items()])]
    scale = np.array([0, np.exp(intercept)])
    fits = (Fit((monomial(1, {**amounts, growth: 1}),), scale, 0.0) for growth in ways)
    yield from sorted((expr for way in fits for expr in settle(study, way)), key=length)


def _remainders(study: Study) -> Iterator[Expr]:
    low, high = study.terrain.span(study.name)
    if study.terrain.whole(study.name) and low in (0, 1):
        for name in filter(study.terrain.whole, study.numbers[:60]):
            if (
                study.hits(left := (Ref(name) - low) % (high - low + 1) + low, study.probe).mean()
                > 0.9
            ):
                yield left
