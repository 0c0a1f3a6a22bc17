"""Sums of products, quotients and simple functions: `qty * price * (1 - discount) + fee`."""

from collections.abc import Iterator

from sketchfill.engine.formula.tree import Expr, Ref, call, size, walk
from sketchfill.sketches.search.bank import Bank, bank_of, crossed, defined, joined, mapped, paired
from sketchfill.sketches.search.sparse import Fit, choose, grown, settle
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import factors, indicators, pair_bank, plain_terms


def mixed_forms(study: Study) -> Iterator[Expr]:
    if not study.numeric:
        return
    tests = bank_of(study.probe, indicators(study))
    near = bank_of(study.probe, [Ref(name) for name in study.related(6)])
    bank = joined(pair_bank(study, 24), _functions(study), tests, crossed("multiply", near, tests))
    fit = choose(study, bank, most=12)
    yield from _settled(study, fit)
    other = choose(study, bank, most=12, first=len(plain_terms(study)))
    yield from _settled(study, other)
    fit = other if other.left < 0.8 * fit.left else fit
    growth = joined(bank_of(study.probe, factors(study, 40)), tests)
    for _ in range(2):
        if fit.left > 0.5:
            return
        before = fit.left
        bank, fit = grown(study, bank, fit, growth, most=12)
        yield from _settled(study, fit)
        if fit.left > 0.7 * before:
            return


def _settled(study: Study, fit: Fit) -> Iterator[Expr]:
    """With its columns offered first, a term that only stood in for them drops out."""
    if len(fit.terms) > 2 and fit.left < 0.05:
        used = {node for term in fit.terms for node in walk(term)}
        columns = [x for x in plain_terms(study) if x in used]
        bank = bank_of(study.probe, [*columns, *fit.terms])
        plainer = choose(study, bank, most=2 * len(bank), patience=3, first=len(columns))
        if plainer.left <= 1.2 * fit.left + 1e-9 and sum(map(size, plainer.terms)) < sum(
            map(size, fit.terms)
        ):
            fit = plainer
    return settle(study, fit)


def _functions(study: Study) -> Bank:
    plain = bank_of(study.probe, [Ref(n) for n in study.numbers if study.terrain.varied(n)])
    related = [Ref(name) for name in study.related(10) if study.terrain.varied(name)]
    near = bank_of(study.probe, related)
    others: list[Expr] = [call("max", x, 0) for x in related] + [x**3 for x in related[:3]]
    squares = bank_of(study.probe, [x**2 for x in related[:6]])
    return joined(
        *(defined(mapped(name, plain), plain) for name in ("log", "log10", "sqrt", "abs")),
        defined(mapped("exp", near), near),
        defined(bank_of(study.probe, [1 / x for x in related]), near),
        defined(bank_of(study.probe, [call("log", 1 + x) for x in related]), near),
        bank_of(study.probe, others),
        paired("min", near),
        paired("max", near),
        mapped("abs", paired("subtract", near)),
        mapped("sqrt", paired("add", squares)),
    )
