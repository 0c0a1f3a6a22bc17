import numpy as np
import pyarrow as pa
import pytest

from sketchfill.engine.data.profile import profile_columns
from sketchfill.engine.execute import checking
from sketchfill.engine.execute.violations import violations_of
from sketchfill.engine.io.batches import Batch
from sketchfill.engine.rules import check
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.verify import NO_EVIDENCE

ROWS = 6000


def spoiled_sales(rng):
    qty, price = rng.integers(1, 30, ROWS) * 1.0, rng.integers(100, 9000, ROWS) / 100
    # A placeholder that agrees with its formula is no evidence for it.
    price[rng.choice(ROWS, 3)] = -999
    table = {"qty": qty, "price": price, "net": qty * price, "double": 2 * qty}
    for values in table.values():
        values[rng.choice(ROWS, 12)] += 1
    return pa.table({n: pa.array(v, mask=rng.random(ROWS) < 0.05) for n, v in table.items()})


def checked(table, rules, size):
    rows = np.arange(ROWS)
    batches = (
        Batch(table[at : at + size], rows[at : at + size], rows[at : at + size] >= 0)
        for at in range(0, ROWS, size)
    )
    done = [*checking.check_batches(batches, rules, profile_columns(table), ROWS)]
    merged = check.CheckedRows.merged(each.check for each in done)
    observed = [*map(merged.observed, rules)]
    return (
        merged.counts,
        [seen.rows.frame.rows[seen.rows.index].tolist() for seen in observed],
        [seen.missed.tolist() for seen in observed],
        violations_of((patch for each in done for patch in each.violations), rules),
        checking.all_placeholders(each.placeholders for each in done),
    )


@pytest.mark.parametrize(("seed", "size"), [(0, 17), (1, 500), (2, ROWS)])
def test_sifting_out_the_plain_hits_changes_nothing(monkeypatch, seed, size):
    table = spoiled_sales(np.random.default_rng(seed))
    formulas = ("net = qty * price", "double = 2 * qty")
    rules = [Rule(formula=text, evidence=NO_EVIDENCE, exact=True) for text in formulas]
    monkeypatch.setattr(check, "KEPT_HITS", 100)
    unsifted = checked(table, rules, ROWS)
    monkeypatch.setattr(checking, "MIN_SIFTED_ROWS", 0)
    monkeypatch.setattr(checking, "GATHERED_ROWS", 60)

    assert checked(table, rules, size) == unsifted
    assert len(unsifted[3]) > 30 and "-999" in unsifted[4]["price"]
