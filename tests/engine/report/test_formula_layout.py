import random

import numpy as np
import pyarrow as pa
import pytest

from sketchfill.cli.display import layout_lines
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.profile import profile_columns
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Formula, Ref, call, substitute
from sketchfill.engine.report.formula_layout import layout, with_named_parts

CASES = {
    "fee = 5 if weight < 2 else 9": ["fee = 5 if weight < 2 else 9"],
    "total = fare + tip - discount if vendor == 1 else tip + surcharge - discount + fare + toll": [
        "total = fare + tip - discount + A",
        "A is one of these:",
        "when A",
        "vendor == 1 0",
        "otherwise surcharge + toll",
    ],
    "pay = (hours * rate * 2 if night else hours * rate * 1.5) if hours > 8 else rate*hours*A": [
        "pay = hours * rate * B",
        "B is one of these:",
        "when B",
        "hours > 8 and night 2",
        "hours > 8 1.5",
        "otherwise A",
        "The first that applies is used.",
    ],
    "share = (revenue - cost - overhead) / (1 + abs(revenue - cost - overhead)) + adjustment": [
        "share = A / (1 + abs(A)) + adjustment",
        "A = revenue - cost - overhead",
    ],
    'fee = lookup({"EU": 3, "US": 4}, zone)': [
        "fee = lookup by zone",
        "zone fee",
        '"EU" 3',
        '"US" 4',
    ],
    'due = n * lookup({("tea", 1): 3.5, ("tea", 2): 4}, item, size)': [
        "due = n * A",
        "A is looked up:",
        "item size A",
        '"tea" 1 3.5',
        '"tea" 2 4',
    ],
}


@pytest.mark.parametrize(("text", "lines"), CASES.items())
def test_a_formula_is_printed_as_a_person_would(text, lines):
    assert [" ".join(line.split()) for line in layout_lines(layout(parse(text)))] == lines


def test_a_huge_lookup_is_a_count_and_a_few_entries():
    keys = np.arange(1_000_000.0)
    lookup = call("lookup", Table((keys,), keys / 2, "table1"), Ref("sku"))
    (part,) = layout(Formula("price", lookup)).parts
    assert "1,000,000 entries" in part.note and part.rows[1:3] == (("1", "0.5"), ("2", "1"))
    assert len(part.rows) == 6


@pytest.mark.parametrize("seed", range(40))
def test_the_parts_put_together_again_give_the_same_values(seed):
    pick, names = random.Random(seed).choice, ["A", "length", "breadth", "height"]

    def text(depth, shared):
        if not depth:
            return pick([*names, "2.5"])
        a, b = (f"({text(depth - 1, shared)}){shared}" for _ in range(2))
        case = f"{a} if {pick(names)} > {pick(names)} else {b}"
        return pick([case, case, f"{a} - {b}", f"{a} * {b}"])

    formula = parse(f"y = {text(3, pick(['', ' - height', ' * A']))}")
    short, parts = with_named_parts(formula)
    whole = short.expr
    for name in [*parts] * len(parts):
        whole = substitute(whole, Ref(name), parts[name])
    table = pa.table(dict(zip(names, np.random.default_rng(seed).random((4, 50)), strict=True)))
    rows = Evaluator(Frame.of(table, profile_columns(table)))
    np.testing.assert_allclose(rows.value(whole), rows.value(formula.expr), atol=1e-9)
