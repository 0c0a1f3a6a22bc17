"""Formulas that no one solver finds come back once a transform has taken off their outer part."""

import numpy as np
import pandas as pd
import pytest

from sketchfill.sketches.search.transforms import TRANSFORMS


def streak(rises):
    return rises.groupby((~rises).cumsum()).cumcount() + 1.0


@pytest.fixture
def table(table, request):
    """With a second date, or a key of text, for the cases that need one."""
    case = request.node.name
    if "like_terms" in case:
        table["due"] = table.day + pd.to_timedelta(table.usage % 80 + 1, unit="D")
    if "beside_rates" in case:
        table["sku"] = "P" + table.pop("item").astype(str)
    return table


def working_days(t):
    return np.busday_count(*(t[name].to_numpy("datetime64[D]") for name in ("day", "due")))


def spoiled(values):
    rng = np.random.default_rng(0)
    return values.mask(rng.random(len(values)) < 0.05, rng.permutation(values))


CASES = {
    "changes": lambda t: (0.2 * t.usage).clip(upper=100).cumsum(),
    "further_terms": lambda t: t.price.rolling(5).mean() * (1 - t.discount),
    "deciding_terms": lambda t: np.where(t.price.rolling(4).mean() > 25, "high", "low"),
    "like_terms": lambda t: working_days(t) * t.fee + 10 * (t.tier == "gold"),
    "beside_rates": lambda t: (
        (t.sku.str[1:].astype(int) * 7919 % 997 / 10) * t.qty + 4.5 * (t.tier == "gold")
    ),
    "outer_operands": lambda t: np.ceil(t.usage / t.qty) * t.qty,
    "outer_functions": lambda t: np.sqrt(t.price**2 + t.fee**2 + t.hours**2),
    "unrounded": lambda t: np.ceil(t.usage * np.exp(-t.qty / 50)),
    "one_case": lambda t: t.price * np.sin(np.radians(t.hours)) + (t.tier == "gold") * 15,
    "likely_rows": lambda t: spoiled(t.qty * t.price),
    "previous_rows": lambda t: streak(t.noise > t.noise.shift()),
    "other_columns": lambda t: t.qty * t.price + t.fee,
}
# These only show the search where to look, and what it then finds is tested elsewhere.
ONLY_LEADS = ("likely_rows", "other_columns")


@pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda transform: transform.__name__)
def test_a_transform_offers_a_lead_that_can_be_undone(table, problem_of, transform):
    problem = problem_of(table, CASES[transform.__name__](table))
    leads = [lead.problem for lead in transform(problem)]
    assert leads
    for inner in leads:
        restored = inner.rows.value(inner.formula(inner.target).expr)
        assert np.allclose(restored, inner.whole.frame[inner.name][inner.index])


@pytest.mark.parametrize("name", [name for name in CASES if name not in ONLY_LEADS])
def test_a_stacked_formula_comes_back(table, restores, name):
    y = pd.Series(CASES[name](table))
    table["y"] = y.round(2) if y.dtype == float else y
    right, _, rules = restores(table)
    assert right >= 0.94, rules


def test_a_slight_second_column_is_found_beside_the_one_that_nearly_decides(table, restores):
    table["y"] = np.where((table.usage - table.qty >= 300) | (table.fee < 8), "fine", "check")
    _, _, [rule] = restores(table)
    assert "usage - qty" in rule


UNROUNDED = {
    "cubic": lambda t: t.a * (t.b**2 + t.c**2 + t.d**2) / 2,
    "interference": lambda t: t.a + t.b + 2 * np.sqrt(t.a * t.b) * np.cos(t.c),
    "angle": lambda t: np.arcsin(t.a / (6 * t.b * t.c)),
    "saturation": lambda t: t.a * np.tanh(t.b / t.c / t.d),
}


@pytest.mark.parametrize("name", UNROUNDED)
def test_an_unrounded_column_comes_back(restores, name):
    table = pd.DataFrame(np.random.default_rng(0).uniform(1, 5, (400, 4)), columns=[*"abcd"])
    right, _, rules = restores(table.assign(y=UNROUNDED[name](table)), tolerance=1e-6)
    assert right == 1, rules


@pytest.mark.parametrize("transform", TRANSFORMS, ids=lambda transform: transform.__name__)
def test_noise_gives_no_lead(table, problem_of, transform):
    noise = np.random.default_rng(0).normal(0, 8, len(table))
    assert not list(transform(problem_of(table, table.hours + 0.5 * table.qty + noise)))
