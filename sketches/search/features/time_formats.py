"""The times that a column of text states, in whichever formats it has them."""

import re
from collections.abc import Collection, Iterator
from functools import reduce

import numpy as np

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.date_formats import formats_of
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.functions.formats import TIME_FORMAT
from sketchfill.engine.formula.tree import Expr, call
from sketchfill.sketches.search.features.inputs import columns_of, local_time

# A column that mixes more formats than this was not written by any rule.
MAX_FORMATS = 5
# A column states times if this share of its cells can be read. The rest may be words such as TBD.
READ_SHARE = 0.7
# A time inside a longer text is sought in so many of its parts.
MAX_PARTS = 4
# Day and month may be either way round, and the year first or last.
MAX_READINGS = 3


def all_times(rows: Evaluator, inputs: Collection[str]) -> list[Expr]:
    """The columns of times, by their own clocks, and then the times that text states."""
    times = [local_time(rows, time) for time in columns_of(rows, inputs, Kind.TIME)]
    texts = columns_of(rows, inputs, Kind.TEXT)
    return times + [time for text in texts for time in times_in(rows, text)]


def times_in(rows: Evaluator, text: Expr) -> list[Expr]:
    """Ways to read a time out of the text, or out of a part of it."""
    examples = [cell for cell in rows.literals(text).tolist() if cell]
    if not examples or not re.search("[0-9]", "".join(examples[:MAX_FORMATS])):
        return []
    return next(filter(None, (_readings(rows, each) for each in _holders(text, examples[0]))), [])


def _holders(text: Expr, example: str) -> Iterator[Expr]:
    yield text
    for n, run in enumerate(re.findall("[0-9]+", example)[:MAX_PARTS], 1):
        if len(run) > len("2026"):
            yield call("digits", text, n)
    for mark in (mark for mark in " _|,;" if mark in example):
        for n, part in enumerate(example.split(mark)[:MAX_PARTS], 1):
            if re.fullmatch(r"\w+([-/.:]\w+){1,2}", part.strip()):
                yield call("part", text, mark, n)


def _readings(rows: Evaluator, text: Expr) -> list[Expr]:
    cells = rows.literals(text)
    known = ~np.isnan(rows.value(text))

    def read(way: Expr) -> int:
        return int((~np.isnan(rows.value(way))).sum())

    def ways(example: str) -> list[Expr]:
        forms = filter(TIME_FORMAT.accepts, formats_of(example))
        return [call("parse_time", text, form) for form in forms]

    found = []
    openings = (each for cell in cells[known][:MAX_READINGS] if (each := ways(cell)))
    for way in sorted(next(openings, []), key=read, reverse=True)[:MAX_READINGS]:
        chosen = [way]
        while read(joined := reduce(lambda a, b: call("coalesce", a, b), chosen)):
            unread = cells[known & np.isnan(rows.value(joined))][:MAX_READINGS]
            further = [way for cell in unread for way in ways(cell)]
            best = max(further, key=lambda way: read(call("coalesce", joined, way)), default=joined)
            if len(chosen) == MAX_FORMATS or read(call("coalesce", joined, best)) == read(joined):
                break
            chosen.append(best)
        if read(joined) >= READ_SHARE * known.sum():
            found.append((len(chosen), joined))
    return [way for count, way in found if count == min(count for count, _ in found)]
