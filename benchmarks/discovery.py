"""Time the formula search on a long table, on a wide one, and on one with no formula.

python benchmarks/discovery.py long
python benchmarks/discovery.py wide
python benchmarks/discovery.py noise
"""

import argparse
import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

import sketchfill
from sketchfill.sketches.discovery import Discovery

HIDDEN = 0.05


def sales(rows: int) -> pd.DataFrame:
    """Three derived columns, one of them across rows, and one that has no formula."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "shop": rng.choice(["north", "south", "east", "west"], rows),
            "qty": rng.integers(1, 40, rows),
            "price": rng.lognormal(3, 0.7, rows).round(2),
            "discount": rng.choice([0, 0, 0.05, 0.2], rows),
            "weight": rng.gamma(2, 3, rows).round(1),
        }
    )
    table["net"] = (table.qty * table.price * (1 - table.discount)).round(2)
    table["total"] = (table.net * np.where(table.shop == "east", 1.07, 1.19)).round(2)
    table["to_date"] = table.groupby("shop").net.cumsum().round(2)
    for name in ("net", "total", "to_date", "weight"):
        table[name] = table[name].mask(rng.random(rows) < HIDDEN)
    return table


@contextmanager
def searching() -> Iterator[list[float]]:
    """The seconds of each search. Between searches, a large table is read for whole groups."""
    seconds, discover = list[float](), Discovery.discover

    def timed(*args: Any, **keywords: Any) -> Any:
        start = time.process_time()
        findings = discover(*args, **keywords)
        seconds.append(time.process_time() - start)
        return findings

    with patch.object(Discovery, "discover", timed):
        yield seconds


def long() -> None:
    for rows in (10_000, 1_000_000):
        table, times = sales(rows), []
        for _ in range(5):
            with searching() as searches:
                start = time.process_time()
                sketchfill.fill(table, estimate="never")
                times.append((sum(searches), time.process_time() - start))
        search, whole = min(times)
        print(f"{rows:>9,} rows: {search:.3f} s searching, {whole:.3f} s for the whole fill")


def wide() -> None:
    """Two hundred columns of 5,000 rows, forty of them derived, and all with holes."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.lognormal(3, 1, (5000, 160)).round(2)).add_prefix("x")
    derived = {}
    for number in range(40):
        a, b, c = (table.iloc[:, place] for place in rng.choice(160, 3, replace=False))
        derived[f"y{number}"] = [a + b - c, a * b, 100 * a / b, a * b + c][number % 4].round(2)
    table = pd.concat([table, pd.DataFrame(derived)], axis=1)
    start = time.process_time()
    plan = sketchfill.fill(table.mask(rng.random(table.shape) < HIDDEN)).plan
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    found = sum(any(rule.gives(name) for rule in plan.rules) for name in derived)
    print(f"{seconds:.0f} s, {peak / 2**20:.2f} GiB, {found} of {len(derived)} formulas found")


def noise() -> None:
    """Correlated noise with holes everywhere: the cost of finding no formula, and estimating."""
    for columns in (20, 200):
        rng = np.random.default_rng(0)
        shared = rng.normal(size=(2000, 4)) @ rng.normal(size=(4, columns))
        table = pd.DataFrame(50 + 5 * (shared + rng.normal(size=shared.shape))).add_prefix("x")
        start = time.process_time()
        with searching() as searches:
            sketchfill.fill(table.round(2).mask(rng.random(table.shape) < HIDDEN))
        whole = time.process_time() - start
        print(f"{columns:>3} columns: {sum(searches):.1f} s searching, {whole:.1f} s in all")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["long", "wide", "noise"])
    {"long": long, "wide": wide, "noise": noise}[parser.parse_args().table]()
