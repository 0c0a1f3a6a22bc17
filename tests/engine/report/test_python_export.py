"""`impute.py`, run with nothing but pandas and numpy, fills what the engine fills."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd

import sketchfill
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import Formula, Ref, rewrite

NAMES = ["unit price", "it's", 'say "hi"', "class", "größe", "x\nraise SystemExit(3)", "{a}", "np"]
RULES = {
    "y = a * n + b": lambda t: t.a * t.n + t.b,
    "y = b / a ** 2": lambda t: t.b / t.a**2,
    "y = a + b if g == 'x' else a - n": lambda t: np.where(t.g == "x", t.a + t.b, t.a - t.n),
    "y = max(a, 20) + floor(b, 5)": lambda t: t.a.clip(20) + t.b // 5 * 5,
    "y = a + sqrt(a) * n": lambda t: t.a + np.sqrt(t.a) * t.n,
    "y = lag(y, by=g) + a": lambda t: t.groupby("g").a.cumsum(),
    "y = rolling_mean(a, 3, order=t)": lambda t: t.sort_values("t").a.rolling(3).mean(),
    "y = b * ewm(a, 0.5)": lambda t: t.b * t.a.ewm(alpha=0.5, adjust=False).mean(),
    "y = 100 * a / group_sum(a, by=(g, n))": lambda t: (
        100 * t.a / t.groupby(["g", "n"]).a.transform("sum")
    ),
    "y = a * lookup({'x': 2, 'y': 3, 'z': 0.5}, g)": lambda t: (
        t.a * t.g.map({"x": 2, "y": 3, "z": 0.5})
    ),
    "y = 'low' if a < 25 else 'it\\'s high'": lambda t: np.where(t.a < 25, "low", "it's high"),
    "y = a > b or weekday(t) >= 5": lambda t: ((t.a > t.b) | (t.t.dt.day_of_week >= 5)).astype(
        "boolean"
    ),
    "y = t + 3600 * n": lambda t: t.t + pd.to_timedelta(t.n, unit="h"),
}
ALONE = """
import pickle, sys
sys.modules["sketchfill"] = None
filled = []
for source, frame in pickle.load(sys.stdin.buffer):
    exec(source, module := {})
    filled.append(module["impute_missing_value"](frame))
pickle.dump(filled, sys.stdout.buffer)
"""


def holed_table(text, rng, size=300):
    table = pd.DataFrame(
        {
            "a": rng.uniform(5, 50, size).round(2),
            "b": rng.uniform(5, 50, size).round(1),
            "n": pd.array(rng.integers(1, 20, size), "Int64"),
            "g": rng.choice(["x", "y", "z"], size),
            "t": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.permutation(size), unit="D"),
        }
    )
    table["y"] = RULES[text](table.astype({"n": int}))
    table = table.round({"y": int(rng.integers(2, 7))}) if table.y.dtype.kind == "f" else table
    for name, share in {"y": 0.15, "a": 0.02, "b": 0.02, "n": 0.02}.items():
        table[name] = table[name].mask(rng.random(size) < share)
    names = dict(zip(table.columns, map(str, rng.permutation(NAMES)), strict=False))
    expr = rewrite(parse(text).expr, lambda e: Ref(names[e.name]) if isinstance(e, Ref) else None)
    return table.rename(columns=names), show(Formula(names["y"], expr))


def test_the_rendered_function_gives_the_engines_values():
    rng, cases, expected = np.random.default_rng(0), [], []
    for text in [*RULES] * 3:
        table, formula = holed_table(text, rng)
        result = sketchfill.fill(table, formulas=[formula], proposer="none", estimate="never")
        assert result.data.isna().sum().sum() < table.isna().sum().sum() - 10, text
        cases.append((result.function, table))
        expected.append(result.data)
    run = subprocess.run(
        [sys.executable, "-c", ALONE], input=pickle.dumps(cases), capture_output=True
    )
    assert run.returncode == 0, run.stderr.decode()
    for alone, engine in zip(pickle.loads(run.stdout), expected, strict=True):
        pd.testing.assert_frame_equal(alone, engine, check_exact=True)
