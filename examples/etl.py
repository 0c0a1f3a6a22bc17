"""Extract, clean and load: orders go from one SQLite table to another, with their holes filled."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
from demo import orders

# isort: off
# Before Prefect, so that Prefect's telemetry stays off.
from sketchfill.flows import clean_table
from prefect import flow, task
from sketchfill import Settings


@task
def extract(database: Path, raw: Path) -> None:
    with closing(sqlite3.connect(database)) as connection:
        pd.read_sql("select * from orders", connection).to_parquet(raw)


@task
def load(clean: str, database: Path) -> None:
    with closing(sqlite3.connect(database)) as connection:
        pd.read_parquet(clean).to_sql("clean_orders", connection, if_exists="replace", index=False)


@flow
def orders_etl(folder: Path) -> int:
    database, raw = folder / "shop.db", folder / "raw.parquet"
    extract(database, raw)
    summary = clean_table(
        raw,
        folder / "clean.parquet",
        plan=folder / "plan.json",
        # Load only computed values, and nothing at all if over 1% of the holes stay empty.
        settings=Settings(estimate="never", max_unfilled=0.01),
    )
    load(summary.output, database)
    return summary.cells("formula")


def open_shop(folder: Path) -> None:
    """Stand in for a source system that loses every twentieth total."""
    folder.mkdir(parents=True, exist_ok=True)
    table = orders()
    table.loc[::20, "total"] = None
    with closing(sqlite3.connect(folder / "shop.db")) as connection:
        table.to_sql("orders", connection, if_exists="replace", index=False)


if __name__ == "__main__":
    open_shop(folder := Path(sys.argv[1] if len(sys.argv) > 1 else "etl"))
    print(f"Loaded the orders, with {orders_etl(folder)} totals restored.")
