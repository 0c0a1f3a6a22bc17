"""Make a small table of orders, knock holes in it, and clean it with the command."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def orders(rows: int = 2000, seed: int = 0) -> pd.DataFrame:
    """Three columns follow formulas, and `weight_kg` only tends to rise with the quantity."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"order": np.arange(rows) + 10_001})
    table["quantity"] = random.integers(1, 25, rows)
    table["unit_price"] = random.integers(150, 9000, rows) / 100
    table["shipping"] = random.integers(300, 2500, rows) / 100
    table["subtotal"] = (table["quantity"] * table["unit_price"]).round(2)
    table["tax"] = (table["subtotal"] * 0.0825).round(2)
    table["total"] = (table["subtotal"] + table["tax"] + table["shipping"]).round(2)
    table["weight_kg"] = (table["quantity"] * random.normal(0.4, 0.04, rows)).round(1)
    return table


def main(folder: Path) -> None:
    truth = orders()
    holed = ["subtotal", "tax", "total", "weight_kg"]
    holes = np.random.default_rng(1).random((len(truth), len(holed))) < 0.05
    dirty = truth.assign(**truth[holed].mask(holes))
    dirty.loc[dirty["total"].dropna().index[[40, 700]], "total"] += [90, 1000]  # typing errors

    folder.mkdir(parents=True, exist_ok=True)
    source, output = folder / "orders.parquet", folder / "orders_filled.parquet"
    dirty.to_parquet(source)
    print(f"$ sketchfill run {source} -o {output}\n", flush=True)
    subprocess.run([sys.executable, "-m", "sketchfill", "run", source, "-o", output], check=True)

    cells = pd.read_parquet(folder / f"_{output.name}.sketchfill" / "cells.parquet")
    exact = cells[cells["method"] == "formula"]
    filled = pd.read_parquet(output)
    right = sum(
        abs(filled.at[row, column] - truth.at[row, column]) < 0.011
        for row, column in zip(exact["row"], exact["column"], strict=True)
    )
    print(f"\n{right} of the {len(exact)} cells labelled formula are the hidden values, to a cent.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "demo"))
