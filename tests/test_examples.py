"""What the README and the examples tell a user to type."""

import re
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
orders = runpy.run_path(ROOT / "examples" / "demo.py")["orders"]


def example(name, folder):
    command = [sys.executable, ROOT / "examples" / name, folder]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def test_the_demo_restores_what_it_hid(prefect_server, tmp_path):
    out = example("demo.py", tmp_path)
    right, labelled = map(int, re.search(r"(\d+) of the (\d+) cells labelled", out).groups())
    assert right == labelled > 250
    shown = blocks("README.md", "text")[0]
    formulas = [line for line in shown.splitlines() if " = " in line]
    assert formulas and not [line for line in formulas if line not in out]


def test_the_etl_example_loads_the_true_totals(prefect_server, tmp_path):
    assert "200 cells restored" in example("etl.py", tmp_path)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        loaded = pd.read_sql("select * from clean_orders", connection)
    pd.testing.assert_frame_equal(loaded[orders().columns], orders(), atol=0.011, rtol=0)
    assert loaded.town.tolist() == [f"Town {n % 311}" for n in loaded.customer]


@pytest.mark.parametrize("page", ["README.md", "docs/embedding.md"])
def test_the_pages_code_runs(prefect_server, tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    table = orders()
    table.assign(total=table["total"].mask(table.index % 20 == 3)).to_parquet("orders.parquet")
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for line in lines:
        if line.startswith("sketchfill "):
            subprocess.run(line, shell=True, check=True)
    names = {"__name__": "page"}
    for block in blocks(page, "python"):
        exec(block, names)
    assert (names["result"].data["total"] - table["total"]).abs().max(skipna=False) < 0.011


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert not [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme]


PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_between_the_pages_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            assert not anchor or anchor in anchors(linked), f"{page.name}: {target}#{anchor}"


def test_the_architecture_names_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text()
    named = re.findall(r"`((?:api|engine|sketches)/[\w/.]*)`", page)
    assert len(named) > 10 and not [name for name in named if not (ROOT / name).exists()]
