import random

import pytest

from sketchfill.engine.errors import FormulaError
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import Formula, Ref

CANONICAL = [
    "total = qty * price * (1 - discount) + fee",
    "y = a - (b - c)",
    "y = a / (b * c)",
    "y = -(a + b) ** 2",
    "y = (-2) ** a ** -b",
    "y = (a if b > 1 else c) if d else None",
    'y = a in [1, "two"] and not (b or c)',
    "y = (a < b) * 3 % 2",
    "y = lag(y, -1, by=(shop, item), order=day, reverse=True) + row_number()",
    'y = lookup({("tea", 1): 3.5, ("tea", 2): -4}, item, size)',
    'col("net total") = year(local(col("class"), "Asia/Tokyo"))',
]
NAMES = ["a b", "it's", 'say "no"', "lambda", "größe", "価格", "ﬁt", "a`b", "x\ny", "\\", "", "col"]


@pytest.mark.parametrize("text", CANONICAL)
def test_a_formula_prints_as_it_was_written(text):
    assert show(parse(text)) == text


@pytest.mark.parametrize("name", [*NAMES, "None", "__debug__", '; col("x")', "'\""])
def test_any_column_name_survives_printing(name):
    formula = Formula(name, Ref(name + "2") * Ref(name))
    assert parse(show(formula)) == formula


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("`net total` = df['a'] + `b c`", 'col("net total") = a + col("b c")'),
        ("net = a - b\ny = net / 2", "y = (a - b) / 2"),
        ("y = 1 < a <= 3", "y = 1 < a and a <= 3"),
        ("y = a // 2", "y = floor(a / 2)"),
        ("y = ewm(a, alpha=2 / (3 + 1))", "y = ewm(a, 0.5)"),
    ],
)
def test_other_spellings_mean_the_same(text, same):
    assert parse(text) == parse(same)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a + b", "column = expression"),
        ("import os", "column = expression"),
        ("y = unit price * 2", "backticks"),
        ("y = sqr(a)", "Did you mean 'sqrt'"),
        ("y = open('x')", "no function 'open'"),
        ("y = a.__class__", "not part of the formula language"),
        ("y = lag(a, b)", "plain number"),
        ("y = rolling_sum(a, 1000000)", "up to 10,000"),
        ("y = sqrt(a, b)", r"sqrt\(x\)"),
        ("y = local(a, 'Mars/Olympus')", "time zone"),
        ("y = " + "-" * 500 + "a", "nested"),
        ("y = " + "(" * 5000 + "a" + ")" * 5000, "Cannot read"),
        ("x = a\n" + "x = x + x\n" * 60, "at most 5,000 parts"),
        ("y = " + "a + " * 300_000 + "a", "characters"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_not_a_formula_is_refused_in_words(text, message):
    with pytest.raises(FormulaError, match=message):
        parse(text)


def test_mangled_text_only_ever_raises_our_own_error():
    rng, parsed = random.Random(0), 0
    pieces = [
        *"()[]{}*-/%,:;=`'\"\\\n\0 ",
        "**",
        "1e999",
        "9" * 400,
        "None",
        "by=",
        "lookup",
        "\ud800",
    ]
    for _ in range(4000):
        text = list(rng.choice(CANONICAL))
        for _ in range(rng.randint(1, 3)):
            place = rng.randrange(len(text))
            text[place : place + rng.randint(0, 4)] = rng.choice([*pieces, " "])
        try:
            formula = parse("".join(text))
        except FormulaError:
            continue
        parsed += 1
        assert parse(show(formula)) == formula
    assert parsed > 100
