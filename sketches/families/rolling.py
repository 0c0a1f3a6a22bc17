"""Several rows back: longer lags, and rolling sums, means, extremes and deviations."""

from collections.abc import Callable, Iterator

import numpy as np

from sketchfill.engine.arrays import Floats, Ints
from sketchfill.engine.formula.tree import Call, Expr, Number, Over, Ref, call, windows
from sketchfill.sketches.search.bank import Bank, bank_of, joined
from sketchfill.sketches.search.sequence import sequences
from sketchfill.sketches.search.sparse import Fit, choose, settle
from sketchfill.sketches.search.study import Study
from sketchfill.sketches.search.terms import plain_terms
from sketchfill.sketches.search.tidy import length

SPANS = np.array([*range(2, 31), 36, 40, 45, 48, 50, 52, 60, 90, 100, 120, 200])
PROBE_ROWS, MOST_SOURCES, MOST_TERMS = 48, 64, 4000
Spelling = Callable[[Expr, int, Over], Expr]


def rolling_windows(study: Study) -> Iterator[Expr]:
    if not study.numeric:
        return
    overs = sequences(study)[:4]
    # Nothing ties a column to the row before when it copies one from further back.
    for over in overs or [Over()]:
        rows = study.whole.arranged(over)
        depth = rows.place[rows.rank[study.index]]
        spans = SPANS[max(3, np.quantile(depth, 0.7)) >= SPANS][: None if overs else 12]
        deep = depth >= spans[-1]
        order = np.argsort(~deep * 2 + ~np.isin(study.index, study.probe.index), kind="stable")
        probe = study.whole.at(index := study.index[order[:PROBE_ROWS]])
        before = rows.before(index[:, None], np.arange(spans[-1] + 1))
        sources = [name for name in study.related(MOST_SOURCES) if study.survey.count(name) > 2]
        plain = bank_of(probe, plain_terms(study))
        bank = joined(plain, *_banks(study, sources, before, spans, over, lags_only=not overs))
        for first in (0, len(plain)) if overs else (0,):
            fit = choose(study, bank, most=4, rows=probe, first=first)
            if any(map(windows, fit.terms)):
                ways = [*settle(study, fit), *_with_population_deviation(study, fit)]
                yield from sorted(ways, key=length)
            if fit.left > 0.5:
                break


def _banks(
    study: Study, sources: list[str], before: Ints, spans: Ints, over: Over, lags_only: bool
) -> Iterator[Bank]:
    """Every span of a statistic at once, by accumulating along each row's past."""
    frame = study.whole.frame
    past = np.array([frame[name][before] for name in (*sources, study.name)])
    past[:, before < 0] = np.nan
    now, then = past[:, :, :1], past[:, :, spans]
    refs = [Ref(name) for name in (*sources, study.name)]

    def bank(values: Floats, cost: int, spell: Spelling, own: bool = False) -> Bank:
        flat = (values if own else values[:-1]).transpose(0, 2, 1).reshape(-1, len(before))
        width = len(spans)
        return Bank(
            flat,
            np.tile(cost + np.arange(width) / width, len(flat) // width),
            lambda i: spell(refs[i // width], int(spans[i % width]), over),
        )

    def window(function: str, *more: int) -> Spelling:
        return lambda x, n, over: call(function, x, n, *more, over=over)

    lag = window("lag")
    yield bank(then, 3, lag, own=True)
    if lags_only:
        return
    # Deviations from the present value keep their digits when the level is high.
    moves = past - now
    sums, squares = (np.cumsum(x, axis=2)[:, :, spans - 1] for x in (moves, moves * moves))
    totals, spread = sums + now * spans, np.sqrt(squares - sums * sums / spans)
    yield bank(now - then, 4, lambda x, n, over: x - lag(x, n, over))
    yield bank(now / then, 4, lambda x, n, over: x / lag(x, n, over))
    yield bank(totals, 3, window("rolling_sum"))
    yield bank(np.maximum.accumulate(past, axis=2)[:, :, spans - 1], 3, window("rolling_max"))
    yield bank(np.minimum.accumulate(past, axis=2)[:, :, spans - 1], 3, window("rolling_min"))
    yield bank(spread / np.sqrt(spans - 1), 4, window("rolling_std"))
    if len(sources) * len(spans) < MOST_TERMS / 8:
        earlier = np.cumsum(past[:, :, 1:], axis=2)[:, :, spans - 1]
        yield bank(earlier, 4, _sum_before, own=True)
        yield bank(now / totals, 5, lambda x, n, over: x / call("rolling_sum", x, n, over=over))
        yield bank(np.log(now / then), 5, lambda x, n, over: call("log", x / lag(x, n, over)))
        medians = [
            np.median(past[:, :, :n], axis=2) if n < 16 else past[:, :, 0] * np.nan for n in spans
        ]
        yield bank(np.stack(medians, axis=2), 4, window("rolling_median"))


def _with_population_deviation(study: Study, fit: Fit) -> Iterator[Expr]:
    """The two kinds of deviation differ by a factor, so the right one has the simpler constant."""
    terms, guess = list(fit.terms), fit.guess.copy()
    for place, term in enumerate(fit.terms):
        match term:
            case Call("rolling_std", (x, Number(n)), over):
                terms[place] = call("rolling_std", x, n, 0, over=over)
                guess[place + 1] *= np.sqrt(n / (n - 1))
    if tuple(terms) != fit.terms:
        yield from settle(study, Fit(tuple(terms), guess, fit.left))


def _sum_before(x: Expr, n: int, over: Over) -> Expr:
    return call("rolling_sum", call("lag", x, over=over), n, over=over)
