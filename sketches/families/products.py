"""Products, quotients and power laws, which are sums of logarithms."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from sketchfill.engine.formula.tree import Call, Expr, Number, Ref, call, names
from sketchfill.sketches.search.bank import bank_of, joined, mapped, paired
from sketchfill.sketches.search.constants import regress
from sketchfill.sketches.search.sparse import CLOSE, Fit, choose, settle
from sketchfill.sketches.search.stepwise import quantile
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import factors
from sketchfill.sketches.search.tidy import monomial


def products(study: Study) -> Iterator[Expr]:
    if study.name not in study.terrain.numbers or not study.numeric:
        return
    target = call("log", call("abs", study.target))
    bank = bank_of(study.probe, factors(study, len(study.numbers)))
    yield from _product(study, choose(study, mapped("log", mapped("abs", bank)), 8, 3, target))
    near = bank_of(study.probe, [Ref(name) for name in study.related(10)])
    shifted = bank_of(study.probe, [*_shifted(study), *_triples(study)])
    bank = joined(bank, shifted, paired("add", near), paired("subtract", near))
    yield from _product(study, choose(study, mapped("log", mapped("abs", bank)), 6, 1, target))


def _shifted(study: Study) -> Iterator[Expr]:
    """One plus or minus a rate, as a fraction or a percentage."""
    for name in study.related(16):
        low, high = study.terrain.span(name)
        rate = Ref(name) if high <= 1.5 else Ref(name) / 100
        yield 1 + Ref(name)
        if low >= -100 and high <= 100:
            yield from (1 + rate, 1 - rate)


def _triples(study: Study) -> Iterator[Expr]:
    return (a + b + c for a, b, c in combinations(map(Ref, study.related(6)), 3))


def _product(study: Study, fit: Fit) -> Iterator[Expr]:
    if not fit.terms or fit.left > CLOSE:
        return
    bases = [_under_logarithm(term) for term in fit.terms]
    powers = np.round(fit.guess[1:] * 2) / 2
    if np.abs(powers - fit.guess[1:]).max() < 0.12:
        yield from _scaled(study, bases, powers.tolist())
    target = call("log", call("abs", study.target))
    curved = all(study.terrain.varied(name) for base in bases for name in names(base))
    if len(bases) <= 3 and curved and (law := regress(study, fit.terms, target, fit.guess)):
        yield from _scaled(study, bases, law.snapped(3.5, free_intercept=True)[1:].tolist())


def _under_logarithm(term: Expr) -> Expr:
    assert isinstance(term, Call) and isinstance(term.args[0], Call)
    return term.args[0].args[0]


def _scaled(study: Study, bases: list[Expr], powers: list[float]) -> Iterator[Expr]:
    signed = {b: p for b, p in zip(bases, powers, strict=True) if p}
    for base in list(signed):
        match base:
            case Call("subtract", (a, b)) if np.nansum(np.sign(study.probe.value(base))) < 0:
                signed[b - a] = signed.pop(base)
    term = monomial(1.0, signed)
    ratios = study.probe.value(study.target / term)
    if not isinstance(term, Number) and len(ratios := ratios[np.isfinite(ratios) & (ratios != 0)]):
        yield from settle(study, Fit((term,), np.array([0.0, quantile(ratios, 0.5)]), 0.0))
