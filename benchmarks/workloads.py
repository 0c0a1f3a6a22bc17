"""Time each kind of rule and each source through `fill`, the command and the flow.

python benchmarks/workloads.py [--rows 2000 1000000] [--only text csv] [--through fill command]

The peer is pandas: it reads the table, is told the formula, and writes the table. Set
PREFECT_API_URL to a running server, as a nightly run has one. It needs the `all` extra.
"""

import argparse
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import deltalake
import numpy as np
import pandas as pd

import sketchfill
from sketchfill import flows

HIDDEN_SHARE = 0.05
# pandas takes minutes to write a longer workbook.
MAX_WORKBOOK_ROWS = 100_000
NAMES = ["ada", "brook", "chen", "dara", "eli", "femi", "gus", "hana", "ivo", "jun", "kai", "lea"]
PRICES = {f"item {number}": round(3 + number * 37 % 101 / 4, 2) for number in range(60)}
RATES = {"north": 0.05, "south": 0.08, "east": 0.2}


def customers(rows: int) -> pd.DataFrame:
    rng, count = np.random.default_rng(1), max(rows // 20, 50)
    return pd.DataFrame({"customer": np.arange(count), "rebate": rng.integers(0, 30, count) / 100})


def orders(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(2)
    seconds = np.cumsum(rng.integers(1, 2 * 300 * 86400 // rows + 2, rows))
    return pd.DataFrame(
        {
            "placed": pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s"),
            "customer": rng.integers(0, len(customers(rows)), rows),
            "clerk": rng.choice(NAMES, rows),
            "region": rng.choice([*RATES], rows),
            "item": rng.choice([*PRICES], rows),
            "qty": rng.integers(1, 40, rows),
            "amount": rng.integers(100, 90_000, rows) / 100,
        }
    )


def _last_week(table: pd.DataFrame) -> pd.Series:
    by_customer = table.sort_values("customer", kind="stable")
    sums = by_customer.groupby("customer").rolling("7D", on="placed")["amount"].sum()
    return pd.Series(sums.to_numpy().round(2), by_customer.index)


def _rebated(table: pd.DataFrame) -> pd.Series:
    rebates = table["customer"].map(customers(len(table))["rebate"])
    return table["amount"] * rebates


def _noise(table: pd.DataFrame) -> np.ndarray:
    return np.random.default_rng(3).normal(size=len(table))


KINDS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "arithmetic": lambda t: (t["qty"] * t["amount"]).round(2),
    "cases": lambda t: t["amount"] * t["region"].map(RATES),
    "lookup": lambda t: t["item"].map(PRICES),
    "text": lambda t: t["clerk"].str.upper() + "-" + t["customer"].astype(str),
    "calendar": lambda t: t["placed"].dt.normalize() + pd.offsets.MonthEnd(0),
    "running total": lambda t: t.groupby("customer")["amount"].cumsum().round(2),
    "window in time": _last_week,
    "reference": _rebated,
    "estimated number": lambda t: (t["amount"] ** 0.5 + t["qty"] + _noise(t)).round(2),
    "estimated category": lambda t: pd.Series(np.where(t["qty"] + _noise(t) > 20, "van", "bike")),
}


def _write_sqlite(table: pd.DataFrame, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        table.to_sql("orders", database, index=False)


def _read_sqlite(path: Path) -> pd.DataFrame:
    with closing(sqlite3.connect(path)) as database:
        return pd.read_sql("SELECT * FROM orders", database)


# For each ending: how pandas writes it, and reads it.
SOURCES: dict[
    str, tuple[Callable[[pd.DataFrame, Path], object], Callable[[Path], pd.DataFrame]]
] = {
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True, date_format="iso"),
        partial(pd.read_json, lines=True),
    ),
    "xlsx": (
        lambda table, path: table.to_excel(path, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
    "delta": (
        lambda table, path: deltalake.write_deltalake(path, table),
        lambda path: deltalake.DeltaTable(path).to_pandas(),
    ),
    "sqlite": (_write_sqlite, _read_sqlite),
}


def timed(work: Callable[[], object]) -> str:
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:9.2f}"


def measure(kind: str, ending: str, rows: int, through: list[str], folder: Path) -> str:
    (write, read), table = SOURCES[ending], orders(rows)
    truth = KINDS[kind](table).sort_index()
    hidden = np.random.default_rng(4).random(rows) < HIDDEN_SHARE
    write(table := table.assign(result=truth.mask(hidden)), source := folder / f"in.{ending}")
    references = {"customers": str(folder / "customers.parquet")} if kind == "reference" else {}
    for path in references.values():
        customers(rows).to_parquet(path)

    def address(path: Path) -> str:
        return f"sqlite:///{path}?table=orders" if ending == "sqlite" else str(path)

    def peer() -> None:
        stored = read(source)
        filled = stored["result"].fillna(KINDS[kind](stored))
        write(stored.assign(result=filled), folder / f"pandas.{ending}")

    summaries = []

    def fill() -> None:
        summaries.append(sketchfill.fill(table, references=references).summary)

    def flow() -> None:
        output, settings = folder / f"flow.{ending}", sketchfill.Settings(references=references)
        summaries.append(flows.clean_table(address(source), address(output), settings=settings))

    def command() -> None:
        words = ["run", address(source), "-o", address(folder / f"command.{ending}"), "--json"]
        words += [f"--reference={name}={path}" for name, path in references.items()]
        printed = subprocess.check_output([sys.executable, "-m", "sketchfill", *words])
        summaries.append(sketchfill.Summary.model_validate_json(printed))

    ways = {"fill": fill, "command": command, "flow": flow}
    # `fill` is given a frame, so the source is nothing to it.
    times = [
        timed(ways[way]) if way != "fill" or ending == "parquet" else " " * 9 for way in through
    ]
    method = "estimate" if kind.startswith("estimated") else "formula"
    share = min((summary.cells(method) for summary in summaries), default=0) / hidden.sum()
    return f"{kind:20}{ending:9}{rows:10,}{timed(peer)}{''.join(times)}  {share:.1%} {method}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=[*KINDS, *SOURCES])
    ways = ["fill", "command", "flow"]
    parser.add_argument("--through", nargs="+", choices=ways, default=ways)
    options = parser.parse_args()
    cases = {kind: (kind, "parquet") for kind in KINDS}
    cases |= {ending: ("arithmetic", ending) for ending in SOURCES if ending != "parquet"}
    with tempfile.TemporaryDirectory() as folder:
        # The first call of each interface pays for its imports.
        measure("arithmetic", "parquet", 500, options.through, Path(folder))
    print(f"{'Seconds':29}{'rows':>10}{'pandas':>9}{''.join(f'{w:>9}' for w in options.through)}")
    for rows in options.rows:
        for kind, ending in (cases[name] for name in options.only or cases):
            length = min(rows, MAX_WORKBOOK_ROWS) if ending == "xlsx" else rows
            with tempfile.TemporaryDirectory() as folder:
                print(measure(kind, ending, length, options.through, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
