"""What is exported, for which dialects, and the command that prints it."""

import os
import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest
import sqlglot
from sqlglot import exp

import sketchfill
from sketchfill.cli import status_of
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.table import Table
from sketchfill.engine.formula.tree import Formula, Ref, call
from sketchfill.engine.plan.plan import Approval, fingerprint
from sketchfill.engine.report.sql.dialects import dialect_names

NAME = '{{ 1 / 0 }} "it\'s" `a]\\\n-- */ {% if %}'
LABELS = ["{# gone #}", "o'k\\", "a\r\nb", "{{ var('x') }}", "é"]


@pytest.fixture(scope="module")
def odd():
    """A table whose names and values look like SQL and Jinja, filled by the engine."""
    rng, size = np.random.default_rng(0), 300
    entries = {(float(n),): LABELS[n % len(LABELS)] for n in range(25)}
    table = pd.DataFrame({"id": range(size), "code": rng.integers(25, size=size)})
    table[NAME] = pd.Series([entries[code,] for code in table.code]).mask(table.id % 9 == 0)
    table["paid"] = rng.integers(100, 900, size) / 4
    table["before"] = table.paid.shift().mask(table.id % 7 == 0)
    table["smooth"] = table.paid.ewm(alpha=0.5, adjust=False).mean().round(2).mask(table.id > 295)
    label = show(Formula(NAME, call("lookup", Table.of(entries), Ref("code"))))
    formulas = [label, "before = lag(paid, order=id)", "smooth = ewm(paid, 0.5, order=id)"]
    result = sketchfill.fill(table, formulas=formulas, proposer="none", estimate="never")
    return table, result


def test_a_rule_that_sql_cannot_state_is_named_and_left_out(database, odd):
    table, result = odd
    got = database.filled(result.plan, table)
    assert got[NAME].equals(result.data[NAME]) and got.smooth.equals(table.smooth)
    text = sketchfill.export_sql(result.plan, "t", database.dialect)
    assert "-- Left out: smooth = ewm(paid, 0.5, order=id)\n--   because SQL has no ewm()" in text


def test_every_dialect_parses_back_with_the_users_text_whole(odd):
    for dialect in dialect_names():
        text = sketchfill.export_sql(odd[1].plan, "shop.my orders", dialect, keep=["paid"])
        (tree,) = sqlglot.parse(text, read=dialect)
        assert {*LABELS} <= {node.this for node in tree.find_all(exp.Literal)}, dialect
        assert NAME in {node.this for node in tree.find_all(exp.Identifier)}, dialect
        assert [table.name for table in tree.find_all(exp.Table) if table.db] == ["my orders"]


def test_bigquery_is_not_asked_to_partition_by_a_float(odd):
    tree = sqlglot.parse_one(sketchfill.export_sql(odd[1].plan, "t", "bigquery"), read="bigquery")
    columns = {each.alias: each.this for each in tree.find_all(exp.Alias)}
    keys = [key for each in tree.find_all(exp.Window) for key in each.args["partition_by"] or ()]
    computed = [columns[key.name] if isinstance(key, exp.Column) else key for key in keys]
    assert len(keys) > 3 and all(key.sql("bigquery").endswith(" AS STRING)") for key in computed)


def test_a_reviewed_plan_exports_only_what_was_approved(odd):
    plan = odd[1].plan
    (rule,) = (rule for rule in plan.rules if rule.column == "before")
    approval = Approval(formula=rule.formula, fingerprint=fingerprint(rule))
    text = sketchfill.export_sql(plan.model_copy(update={"approvals": (approval,)}), "t", "duckdb")
    assert text.count("-- Rule: ") == 1 and "-- Rule: before = " in text and "VALUES" not in text
    assert text.count("because it has not been approved") == 2


def test_a_plan_without_rules_gives_the_table_as_it_is():
    text = sketchfill.export_sql(sketchfill.Plan(columns={}), "t", "duckdb")
    assert sqlglot.parse_one(text).sql(comments=False) == 'SELECT * FROM "t"'


PROJECT = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    "models/sources.yml": "{version: 2, sources: [{name: main, tables: [{name: raw}]}]}",
    "models/orders.sql": "SELECT * FROM {{ source('main', 'raw') }}",
}


def test_dbt_builds_the_model(odd, program, tmp_path, monkeypatch, capsysbinary):
    table, result = odd
    monkeypatch.chdir(tmp_path)
    result.plan.save("plan.json")
    (tmp_path / "models").mkdir()
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)
    for model, source in (("from_model", "orders"), ("from_source", "main.raw")):
        assert not status_of(f"export plan.json --table {source} --dialect duckdb --dbt".split())
        (tmp_path / f"models/{model}.sql").write_bytes(capsysbinary.readouterr().out)
    with duckdb.connect("shop.duckdb") as connection:
        connection.from_df(table).create("raw")
    build = [os.environ.get("DBT") or program("dbt"), "build", "--profiles-dir", "."]
    done = subprocess.run(build, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    with duckdb.connect("shop.duckdb") as connection:
        for model in ("from_model", "from_source"):
            got = connection.sql(f"FROM {model} ORDER BY id").df()
            pd.testing.assert_frame_equal(got, result.data.assign(smooth=table.smooth))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan.json --table t --dialect postgresql", "Did you mean 'postgres'?"),
        ("plan.json --table t --dialect prql", "cannot state a query"),
        ("none.json --table t --dialect duckdb", "There is no plan at"),
        ("broken.json --table t --dialect duckdb", "is broken"),
        ("plan.json --table a..b --dialect duckdb", "is not a table's name"),
        ("plan.json --table t --dialect duckdb --keep piad", "Did you mean 'paid'?"),
        ("plan.json --dialect duckdb", "--table"),
    ],
)
def test_wrong_input_gets_one_message(odd, tmp_path, monkeypatch, capsys, line, message):
    monkeypatch.chdir(tmp_path)
    odd[1].plan.save("plan.json")
    (tmp_path / "broken.json").write_text('{"format": 2')
    assert status_of(["export", *line.split()]) == 2
    printed = capsys.readouterr()
    assert not printed.out and message in printed.err and printed.err.count("\n") == 1


def test_without_the_extra_it_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    assert status_of(["export", "plan.json", "--table", "t", "--dialect", "duckdb"]) == 2
    assert "pip install 'sketchfill[sql]'" in capsys.readouterr().err
