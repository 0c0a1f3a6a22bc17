"""Make a table from a formula of dates, and expect one back that also serves later dates."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.profile import profile_columns
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import Ref
from sketchfill.sketches.search.features.calendar import calendar_features
from sketchfill.sketches.search.features.periods import period_features
from sketchfill.sketches.search.features.text import text_features
from sketchfill.sketches.search.solvers.calendar import calendar
from sketchfill.sketches.search.solvers.dated_lookup import dated_lookup

SIZE, SEEN = 900, 600


def evaluator(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return Evaluator(Frame.of(table, profile_columns(table)))


def orders():
    """In the order of time, so that the last rows are later than all that are seen."""
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2023-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 14e5, SIZE)), "min")
    came = rng.integers(24, 88, SIZE) * 15
    return pd.DataFrame(
        {
            "at": at,
            "sent": at.normalize() + pd.to_timedelta(rng.integers(0, 9, SIZE), "D"),
            "n": rng.integers(1, 13, SIZE),
            "year": rng.integers(1990, 2030, SIZE),
            "worked": (rng.integers(200, 600, SIZE) / 60).round(2),
            "pause": rng.choice([0, 30, 45], SIZE),
            "terms": rng.choice(["Net 15", "Net 30", "Net 60"], SIZE),
            "card": rng.choice([*"abcdef"], SIZE),
            "came": [f"{m // 60:02}:{m % 60:02}" for m in came],
            "went": [f"{m // 60 % 24:02}:{m % 60:02}" for m in came + rng.integers(60, 500, SIZE)],
            "note": [f"{rng.choice(['Urgent', 'box', 'tin'])} {n}x{n * 7 % 11}" for n in came],
        }
    )


def with_target(text, dated=False, spoiled=False):
    """The table's evaluator, and the true values."""
    table = orders()
    y = pd.Series(evaluator(table).literals(parse(f"y = {text}").expr))
    y = pd.to_datetime(y, unit="s") if dated and y.dtype == float else y
    shown = y.mask((y.index % 25 == 0) & (y.index < SEEN), y[::-1].to_numpy()) if spoiled else y
    return evaluator(table.assign(y=shown))


def offered(part, rows, seen=None):
    seen = np.arange(SEEN) if seen is None else seen
    return list(part(rows.at(seen), "y", rows.frame.columns.keys() - {"y"}))


def serves_later_rows(rows, expr):
    return np.allclose(rows.value(expr)[SEEN:], rows.value(Ref("y"))[SEEN:], rtol=0, atol=1e-6)


DATES = [
    "sent + days(30)",
    "sent + days(parse_number(terms))",
    "sent - days(7 * n)",
    'end_of(sent, "month") + days(15)',
    'end_of(sent, "month") + days(parse_number(terms))',
    'end_of(sent, "month", n)',
    'add_months(sent, 5) + days(lookup({"Net 15": 0, "Net 30": 44, "Net 60": 10}, terms))',
    "add_months(sent, 2) + days(n)",
    "add_months(sent, n) + days(parse_number(terms))",
    'end_of(sent + days(45), "month")',
    'end_of(sent + days(parse_number(terms)), "month") + days(10)',
    'start_of(sent, "month", 1 if day(sent) >= 13 else 0) + days(14)',
    'start_of(sent, "week", 1 if weekday(sent) >= 4 else 0) + days(4)',
    'start_of(at, "quarter", 1)',
    'start_of(at, "day") + days(2 if hour(at) >= 15 else 1) + hours(9)',
    "add_months(sent, 12 * n) - days(1)",
    "add_working_days(sent, n)",
    "add_working_days(sent, -3)",
    'add_working_days(start_of(at, "day"), 3 if hour(at) >= 14 else 2)',
    'add_working_days(sent, lookup({"a": 1, "b": 5, "c": 2, "d": 1, "e": 9, "f": 3}, card))',
    "add_working_days(sent + days(30), 0)",
    'add_working_days(end_of(sent, "month") + days(1), -1)',
    "make_date(year, n, 1)",
    "sent + parse_duration(came)",
    "at + hours(n) + minutes(pause)",
    'format_time(nearest(parse_duration(came) + hours(worked), 60) + minutes(pause), "%H:%M")',
    'format_duration((parse_duration(went) - parse_duration(came)) % days(1), "%-Hh %Mm")',
]


@pytest.mark.parametrize("text", DATES)
def test_a_date_is_found_despite_wrong_cells(text):
    rows = with_target(text, dated=True, spoiled=True)
    best = offered(calendar, rows)[0]
    assert serves_later_rows(rows, best), show(best)


FEATURES = {
    calendar_features: [
        "days_in_month(sent)",
        "fiscal_year(sent, 4)",
        "fiscal_quarter(sent, 7)",
        "working_days(at, sent + days(1))",
        "working_days(at + days(1), sent) if sent < at else working_days(at, sent + days(1))",
        'parse_number(format_time(sent, "%w")) in [0, 6]',
    ],
    text_features: [
        "parse_number(terms)",
        "parse_number(note, 2)",
        "length(note)",
        'contains(note, "Urgent")',
        "(parse_duration(went) - parse_duration(came)) % days(1) / hours(1)",
    ],
    period_features: [
        "period_sum(worked, days(7), by=card, order=at)",
        "period_sum(n, days(30), 1, by=card, order=sent) - n",
        "period_count(hours(12), order=at)",
        "period_mean(worked, days(90), by=terms, order=sent)",
        "period_max(worked, days(14), by=card, order=at)",
    ],
}


@pytest.mark.parametrize(("part", "text"), [(p, t) for p, texts in FEATURES.items() for t in texts])
def test_a_feature_is_offered(part, text):
    rows = with_target(text)
    assert any(serves_later_rows(rows, expr) for expr in offered(part, rows))


def price_list(changes):
    entries = [
        f'("{card}", date("{day}")): {10 * n + place + 0.5}'
        for n, card in enumerate("abcdef")
        for place, day in enumerate(["2020-01-01", *changes(n)])
    ]
    return f"dated_lookup({{{', '.join(entries)}}}, card, sent)"


@pytest.mark.parametrize(
    ("text", "reach"),
    [
        (price_list(lambda n: [f"2023-0{n + 3}-1{n}", f"2024-1{n % 3}-2{n}"]), 0.9),
        (price_list(lambda n: ["2023-09-17", "2024-11-03"]), 0.96),
        ('dated_lookup({date("2020-01-01"): "old", date("2024-05-09"): "new"}, sent)', 0.98),
    ],
    ids=["each on its own dates", "all together", "no key"],
)
def test_a_dated_lookup_is_right_wherever_it_gives_a_value(text, reach):
    table = orders()
    y = pd.Series(evaluator(table).literals(parse(f"y = {text}").expr))
    rows = evaluator(table.assign(y=y.mask(y.index % 50 == 0, 2 * y)))
    (found,) = offered(dated_lookup, rows, np.arange(0, SIZE, 2))
    values, truth = rows.value(found), rows.value(parse(f"y = {text}").expr)
    known = ~np.isnan(values)
    assert known.mean() > reach
    np.testing.assert_array_equal(values[known], truth[known])


def test_a_rate_for_each_month_is_a_plain_lookup_that_later_tables_add_to():
    rows = with_target("(month(sent) * 7 + year(sent)) % 13 + parse_number(terms)")
    assert show(offered(dated_lookup, rows)[0]).endswith('terms, format_time(sent, "%Y-%m"))')


@pytest.mark.parametrize("part", [calendar, dated_lookup, period_features])
@pytest.mark.parametrize("name", ["n", "worked", "card", "sent", "went"])
def test_nothing_is_proposed_for_a_column_drawn_at_random(part, name):
    assert offered(part, evaluator(orders().rename(columns={name: "y"}))) == []
