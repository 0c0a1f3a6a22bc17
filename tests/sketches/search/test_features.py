"""Each feature on its own: make a column, and expect a term that equals it."""

import numpy as np
import pytest

from sketchfill.sketches.search.features import FEATURES, offered_terms

MARKS = ["art", "maths", "music", "sport"]
# These have their tables in files of their own.
ELSEWHERE = {"calendar_features", "text_features"}


def minutes(clock):
    return clock // 100 * 60 + clock % 100


def age(t):
    return t.sat.dt.year - t.born.dt.year - (t.sat.dt.strftime("%m%d") < t.born.dt.strftime("%m%d"))


CASES = {
    "date_parts": {
        "quarter": lambda t: t.born.dt.quarter,
        "weekday from Sunday": lambda t: (t.sat.dt.day_of_week + 1) % 7,
        "age": age,
        "days between": lambda t: (t.sat - t.born).dt.days,
    },
    "clock_readings": {
        "hour": lambda t: t.came // 100,
        "minutes between": lambda t: minutes(t.left) - minutes(t.came),
    },
    "remainders": {
        "odd": lambda t: t.maths % 2,
        "cycle from one": lambda t: (t.art - 1) % 12 + 1,
    },
    "blanks": {"blank": lambda t: t.tutor.isna()},
    "row_extremes": {
        "highest": lambda t: t[MARKS].max(axis=1),
        "without the extremes": lambda t: np.sort(t[MARKS])[:, 1:-1].sum(axis=1),
    },
    "counters": {
        "so far": lambda t: t.groupby("pupil").cumcount() + 1,
        "in all": lambda t: t.groupby("q1").q1.transform("size"),
        "duplicate": lambda t: t.pupil.duplicated(),
    },
}


@pytest.mark.parametrize(("name", "case"), [(name, case) for name in CASES for case in CASES[name]])
def test_a_feature_offers_its_terms(school, problem_of, name, case):
    problem = problem_of(school, CASES[name][case](school))
    [feature] = [feature for feature in FEATURES if feature.__name__ == name]
    assert any(problem.hits(term).all() for term in feature(problem))


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (lambda t: t.q1 + (t.art // 20).map(";x".__mul__), lambda t: t.art // 20),
        (
            lambda t: (t.art - t.maths).map(lambda n: f"(${-n})" if n < 0 else f"${n}"),
            lambda t: t.art - t.maths,
        ),
    ],
    ids=["items of a list", "an amount in brackets"],
)
def test_a_number_is_read_out_of_text(school, problem_of, text, column):
    problem = problem_of(school.assign(note="at " + text(school)), column(school))
    assert any(problem.hits(term).all() for term in offered_terms(problem))


def test_every_feature_has_cases():
    assert {feature.__name__ for feature in FEATURES} == {*CASES, *ELSEWHERE}
