"""The row before: changes, returns, running balances and exponential means."""

from collections.abc import Iterator

import numpy as np

from sketchfill.engine.formula.tree import Expr, Over, Ref, call, windows
from sketchfill.sketches.search.bank import bank_of, crossed, joined, mapped
from sketchfill.sketches.search.sequence import sequences
from sketchfill.sketches.search.sparse import Fit, choose, grown, settle
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import (
    factors,
    indicators,
    plain_terms,
    with_zeros,
    zero_terms,
)

# Any rule on the row before is near enough to a sum of that row and this one to leave less.
HOPELESS = 0.6


def lags(study: Study) -> Iterator[Expr]:
    for over in sequences(study) if study.numeric else ():
        for fit in _fits(study, over):
            if any(map(windows, fit.terms)):
                yield from settle(study, fit)


def _fits(study: Study, over: Over) -> Iterator[Fit]:
    now = [x for x in plain_terms(study) if x not in over.by]
    if zero_terms(study):
        terms = [call("lag", study.target, over=over), *with_zeros(study, now)]
        bank = bank_of(study.spread_probe, terms)
        yield choose(study, bank, most=12, patience=3, rows=study.spread_probe, first=3)
    rows = study.probe
    own = bank_of(rows, [call("lag", study.target, over=over)])
    present = bank_of(rows, now)
    earlier = bank_of(rows, [call("lag", x, over=over) for x in now])
    same = (np.arange(len(now)), np.arange(len(now)))
    times = [Ref(time) - call("lag", Ref(time), over=over) for time in study.times[:3]]
    linear = joined(
        own,
        present,
        earlier,
        crossed("subtract", present, earlier, same),
        bank_of(rows, times),
    )
    yield (fit := choose(study, linear, most=8, patience=2, first=1))
    if fit.left > HOPELESS:
        return
    ratios = crossed("divide", present, earlier, same)
    near = present.take(range(min(8, len(now))))
    tests = bank_of(rows, indicators(study)[:12])
    bank = joined(
        linear,
        ratios,
        mapped("log", ratios),
        *(crossed(function, own, present) for function in ("multiply", "max", "min")),
        crossed("divide", near, earlier.take(range(len(near)))),
        crossed("multiply", near, tests),
        crossed("multiply", own, tests),
        bank_of(rows, [call("row_number", over=over)]),
    )
    yield (fit := choose(study, bank, most=6, first=1))
    if fit.left < 0.15:
        growth = joined(bank_of(rows, factors(study, 10)), tests)
        yield grown(study, bank, fit, growth, first=1)[1]
