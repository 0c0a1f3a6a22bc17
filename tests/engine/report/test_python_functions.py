"""Every function runs in `impute.py` as it does in the engine."""

import numpy as np
import pandas as pd
import pytest

import sketchfill
from sketchfill.engine.formula.functions import reference
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.tree import calls

CHAPTERS = ("Durations and calendars", "Text", "Numbers and times as text", "Windows in time")
EXPRESSIONS = [
    'concat(upper(left(name, 2)), right(name, n), "-", lower(substring(code, 2, -2)))',
    'concat(part(name, " ", 2), before(code, "-"), after(code, "-"), letters(code), digits(code))',
    "concat(only_digits(code), initials(name), proper(squish(name)), capitalize(trim(code)))",
    'remove_suffix(remove_prefix(replace(pad_left(code, 9, "0"), "-", "/"), "0"), "")',
    'concat(pad_right(code, 12, "."), text_pattern(name), format_number(a, ",.1f"))',
    'concat(format_time(t, "%d %b, week %V"), format_duration(minutes(n), "%H:%M"))',
    'a + length(name) + occurrences(name, "n") + contains(name, "Lee") + parse_number(code)',
    'a + starts_with(name, "A") + ends_with(name, "e") + parse_duration("1:30") / hours(1)',
    'a + day(parse_time(format_time(t, "%d%m%Y"), "%d%m%Y")) + days_in_month(t)',
    "a + fiscal_year(t, 4) + fiscal_month(t, 4) + fiscal_quarter(t, 7)",
    'a + working_days(start_of(t, "week"), add_working_days(end_of(t, "month") + days(15), n))',
    "concat(only_letters(name), only_capitals(name), format_time(make_date(2025, n, 3), '%j'))",
    "period_sum(a, days(7), by=name, order=t) + period_count(days(3), 1, by=name, order=t)",
    "period_mean(a, days(9), order=t) + period_max(a, 9e5, order=t) - period_min(a, 9e5, order=t)",
    'a * dated_lookup({date("2025-01-01"): 2, date("2025-03-01"): None, date("2025-03-02"): 3}, t)',
]


def tables(evaluator_of, text):
    rng, size = np.random.default_rng(0), 150
    truth = pd.DataFrame(
        {
            "name": rng.choice(["Ann Lee", "bo  de Witt", "Éva Nagy"], size),
            "code": [f"AB-{number}" for number in rng.integers(10, 9999, size)],
            "a": rng.integers(100, 9000, size) / 4,
            "n": rng.integers(1, 6, size),
            "t": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 200, size), "D"),
        }
    )
    truth["y"] = evaluator_of(truth).literals(parse(f"y = {text}").expr)
    return truth, truth.assign(y=truth.y.mask(truth.index % 10 == 3))


def test_the_examples_use_every_function_of_their_chapters():
    used = {node.function for text in EXPRESSIONS for node in calls(parse(f"y = {text}").expr)}
    assert {function.name for title in CHAPTERS for function in reference()[title]} <= used


@pytest.mark.parametrize("text", EXPRESSIONS, ids=lambda text: text[:30])
def test_the_exported_function_gives_the_engines_values(evaluator_of, text):
    truth, holed = tables(evaluator_of, text)
    result = sketchfill.fill(holed, formulas=[f"y = {text}"], proposer="none", estimate="never")
    pd.testing.assert_frame_equal(result.data, truth)
    exec(result.function, module := {})
    pd.testing.assert_frame_equal(module["impute_missing_value"](holed), result.data)


def test_a_rule_that_reads_a_reference_table_is_left_out_with_the_reason():
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"sku": [f"s{n}" for n in range(300)], "price": rng.integers(5, 900, 300)})
    lines = items.sample(200, random_state=0, ignore_index=True).assign(n=rng.integers(1, 9, 200))
    lines["y"] = (lines.pop("price") * lines.n).mask(lines.index % 10 == 3)
    result = sketchfill.fill(lines, references={"items": items}, estimate="never")
    assert "Left out, as it reads a reference table" in result.function
    exec(result.function, module := {})
    pd.testing.assert_frame_equal(module["impute_missing_value"](lines), lines)
