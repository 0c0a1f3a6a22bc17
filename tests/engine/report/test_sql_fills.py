"""The exported query fills what the engine labels `formula`, with the same values."""

import numpy as np
import pandas as pd
import pytest

import sketchfill
from sketchfill.engine.data.rounding import round_as
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.tree import Formula, Ref, rewrite

NAMES = ["unit price", "it's", 'say "hi"', "select", "größe", "x\n-- */", "{{ a }}", "x_1", "a\\"]
SIZE, CODES = 400, [f"c'{number}" for number in range(30)]
RATES = {code: 1 + number / 8 for number, code in enumerate(CODES)}


def cents(values, mode="half up"):
    return round_as(np.asarray(values, float), 2, mode)


# For each case, its formulas with the values that they give.
CASES = {
    "chain": {
        "y = a * n": lambda t: cents(t.a * t.n),
        "z = y * 0.075": lambda t: cents(t.y * 0.075, "half even"),
        "w = y + z - b": lambda t: cents(t.y + t.z - t.b),
    },
    "ratio": {"y = b / a ** 2": lambda t: (t.b / t.a**2).round(5)},
    "truncated": {"y = a * b": lambda t: cents(t.a * t.b, "down")},
    "unrounded": {"y = log(a) * n": lambda t: np.log(t.a) * t.n},
    "cases": {
        "y = a + b if g == 'x' else max(a, 20) - n": lambda t: cents(
            np.where(t.g == "x", t.a + t.b, t.a.clip(20) - t.n)
        ),
        "z = 'low' if a < 25 else 'it\\'s high'": lambda t: np.where(t.a < 25, "low", "it's high"),
        "w = a > b or weekday(t) >= 5": lambda t: ((t.a > t.b) | (t.t.dt.day_of_week >= 5)).astype(
            "boolean"
        ),
    },
    "lookup": {f"y = n * lookup({RATES}, code)": lambda t: t.n * t.code.map(RATES)},
    "times": {"y = t + hours(n)": lambda t: t.t + pd.to_timedelta(t.n, unit="h")},
    "text": {"y = concat(g, '-', code)": lambda t: t.g + "-" + t.code},
    "balance": {
        "y = lag(y, by=g, order=t) + a": lambda t: cents(
            t.sort_values("t").groupby("g").a.cumsum().sort_index()
        )
    },
    "windows": {
        "y = rolling_mean(a, 3, order=t)": lambda t: (
            t.sort_values("t").a.rolling(3).mean().round(4)
        ),
        "z = group_sum(b, by=(code, g))": lambda t: (
            t.groupby(["code", "g"]).b.transform("sum").round(1)
        ),
    },
}


def night(case, rng, later=False):
    """A table with holes. A later one also has amounts beyond the first one's."""
    table = pd.DataFrame(
        {
            "id": np.arange(SIZE),
            "a": rng.uniform(5, 54 if later else 50, SIZE).round(2),
            "b": rng.uniform(5, 50, SIZE).round(1),
            "n": rng.integers(1, 20, SIZE),
            "g": rng.choice([*"xyz"], SIZE),
            "code": rng.choice(CODES, SIZE),
            "t": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.permutation(SIZE), unit="D"),
        }
    )
    for text, values in CASES[case].items():
        table[text[0]] = values(table)
    table = table.astype({"n": "Int32"})
    # A row that has lost its place in a sequence would break a rule that reads the row before.
    for name in table.columns[1:].difference(["g", "t"] if case == "balance" else []):
        table[name] = table[name].mask(rng.random(SIZE) < (0.15 if name in "yzw" else 0.02))
    return table


def renamed(text, names):
    formula = parse(text)
    expr = rewrite(formula.expr, lambda e: Ref(names[e.name]) if isinstance(e, Ref) else None)
    return show(Formula(names[formula.column], expr))


def planned(table, formulas, **options):
    return sketchfill.fill(table, formulas=formulas, proposer="none", estimate="never", **options)


@pytest.mark.parametrize("case", CASES)
def test_the_query_fills_what_the_engine_calls_formula(databases, share_filled, case):
    rng = np.random.default_rng([*CASES].index(case))
    first, second = night(case, rng), night(case, rng, later=True)
    names = dict(zip(first.columns[1:], map(str, rng.permutation(NAMES)), strict=False))
    first, second = (table.rename(columns=names) for table in (first, second))
    plan = planned(first, [renamed(text, names) for text in CASES[case]]).plan
    assert len(plan.rules) == len(CASES[case])
    results = [sketchfill.fill(table, plan=plan, estimate="never") for table in (first, second)]
    for database in (databases["duckdb"], databases["postgres"]):
        text = sketchfill.export_sql(plan, "nightly", database.dialect, mark=True)
        # The engine widens a rule's support with each table, and a query has only the plan's.
        for table, result, least in zip((first, second), results, (0.97, 0.75), strict=True):
            database.load("nightly", table.sample(frac=1, random_state=0))
            got = database.query(text).sort_values("id", ignore_index=True)
            assert share_filled(got, table, result) >= least, database.dialect


@pytest.mark.parametrize("seed", range(2))
def test_stray_misses_put_the_same_rows_in_doubt(databases, share_filled, seed):
    rng, size = np.random.default_rng(seed), 1500
    whole = pd.DataFrame({"id": range(size), "a": rng.integers(100, 900, size) / 4})
    whole["day"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.permutation(size), unit="D")
    whole["area"], whole["shop"] = rng.choice([*"xyz"], size), rng.integers(0, 900, size)
    whole["y"] = whole.a * 3
    whole["pair"] = whole.y.rolling(2).sum()
    holed = whole.assign(**{n: whole[n].mask(rng.random(size) < 0.1) for n in ("y", "pair")})
    plan = planned(holed, ["y = a * 3", "pair = rolling_sum(y, 2, order=id)"]).plan
    lone, first = rng.choice(np.arange(20, size - 20, 20), 2, replace=False)
    latest = whole[whole.area == "x"].day.nlargest(2).index
    # By each miss there is a hole: at the table's end, in a run, at an area's end, in one shop.
    wrong, holes = (
        [size - 2, first, first + 2, latest[1], lone],
        [size - 1, first + 1, latest[0], 9],
    )
    table = holed.copy()
    table.loc[wrong, "y"], table.loc[holes, "y"] = whole.y[wrong] + 1, None
    table.loc[[lone, 9], "shop"] = 900
    table["pair"] = table.y.fillna(whole.y).rolling(2).sum().mask(holed.pair.isna())
    table.loc[table.id.isin(holes) | (table.id - 1).isin(holes), "pair"] = None
    result = sketchfill.fill(table, plan=plan, estimate="never")
    assert {*holes} <= {
        *result.cells.row[result.cells.reason == "rows like this one break the rule"]
    }
    for database in (databases["duckdb"], databases["postgres"]):
        got = database.filled(plan, table.sample(frac=1, random_state=0), order_by=["id"])
        assert share_filled(got, table, result) >= 0.9, database.dialect


def test_a_window_in_time_may_lack_the_rows_before_the_table(databases, share_filled):
    rng, days = np.random.default_rng(0), pd.date_range("2025-01-01", periods=400)
    whole = pd.DataFrame({"id": range(400), "day": days, "sold": rng.integers(1, 90, 400)})
    whole["week"] = whole.sold.rolling(7, min_periods=1).sum().mask(whole.id % 10 == 3)
    plan = planned(whole[:200], ["week = period_sum(sold, days(7), order=day)"]).plan
    table = whole[200:].reset_index(drop=True)
    table.loc[:5, "week"] = None
    result = sketchfill.fill(table, plan=plan, estimate="never")
    assert share_filled(databases["duckdb"].filled(plan, table), table, result) == 1


@pytest.fixture(scope="module")
def sales():
    """A plan for `net = qty * price`, which fails in the west."""
    rng, size = np.random.default_rng(0), 900
    table = pd.DataFrame(
        {"qty": rng.integers(1, 40, size), "price": rng.integers(500, 9000, size) / 100}
    )
    table["area"] = rng.choice(["north", "south", "west"], size, p=[0.45, 0.45, 0.1])
    table["net"] = cents(table.qty * table.price + 5 * (table.area == "west"))
    table["tax"] = cents(table.net * 0.0825)
    table = table.assign(id=rng.permutation(size) * 3, net=table.net.mask(table.index % 9 == 0))
    return planned(table, ["net = qty * price", "tax = net * 0.0825"]).plan


def test_a_row_outside_the_scope_or_the_support_stays_empty(database, sales):
    rows = {
        "plain": (3, 10.0, "north", None, None),
        "unknown quantity": (None, 10.0, "north", 30.0, 2.48),
        "exception": (3, 10.0, "west", None, None),
        "new category": (3, 10.0, "east", None, None),
        "beyond the range": (400, 10.0, "north", None, None),
        "refund": (-3, 10.0, "north", None, None),
        "placeholder": (3, 9999.0, "north", None, None),
        "infinity": (3, np.inf, "north", None, None),
        "division by zero": (None, 0.0, "north", 30.0, 2.48),
        "no whole quantity": (None, 10.0, "north", 35.0, 2.89),
        "breaks another rule": (3, 10.0, "north", None, 7.0),
    }
    table = pd.DataFrame(rows.values(), columns=["qty", "price", "area", "net", "tax"])
    got = database.filled(sales, table.assign(id=table.index))
    assert got.loc[0, ["net", "net__method"]].tolist() == [30, "formula"]
    assert got.loc[1, ["qty", "qty__method"]].tolist() == [3, "formula"]
    pd.testing.assert_frame_equal(got.loc[2:, table.columns], table[2:], check_dtype=False)
    assert got.net__method[2:].isna().tolist() == table.net[2:].notna().tolist()
    assert {*got.net__method[2:].dropna()} == {"unfilled"}


def test_a_rule_that_the_table_no_longer_bears_out_fills_nothing(database, sales):
    table = pd.DataFrame({"id": range(60), "qty": 4, "price": np.arange(20.0, 80), "area": "north"})
    table["net"] = (table.qty * table.price).mask(table.id == 7)
    table["tax"] = cents(table.net * 0.09)
    table.loc[3, "tax"] = None
    got = database.filled(sales, table)
    assert got.net[7] == 4 * 27 and got.tax.equals(table.tax)


def test_an_entry_that_has_changed_fills_nothing(database):
    codes = np.arange(900) % 30
    table = pd.DataFrame({"id": range(900), "code": np.array(CODES)[codes], "rate": 1 + codes / 8})
    table.loc[:29, "rate"] = None
    plan = planned(table, [f"rate = lookup({RATES}, code)"]).plan
    table.loc[(codes == 4) & (table.id > 800), "rate"] = 2.0
    assert np.flatnonzero(database.filled(plan, table).rate.isna()).tolist() == [4]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_types_order_and_unknown_columns_stay_and_nan_is_a_hole(databases, sales, dialect):
    database = databases[dialect]
    database.execute(
        "CREATE TABLE typed (tax FLOAT8, added DATE, qty SMALLINT, price NUMERIC(6, 2), "
        "net NUMERIC(9, 2), area VARCHAR(9), id BIGINT)"
    )
    database.execute(
        "INSERT INTO typed VALUES ('NaN', '2025-01-31', NULL, 10, 40, 'north', 9007199254740993), "
        "(3.3, NULL, 4, NULL, 40, 'south', 2), (NULL, NULL, NULL, NULL, NULL, NULL, 3)"
    )
    database.execute(f"CREATE VIEW clean AS {sketchfill.export_sql(sales, 'typed', dialect)}")
    before, after = (
        database.query(
            "SELECT column_name, data_type, numeric_precision, numeric_scale "
            f"FROM information_schema.columns WHERE table_name = '{name}' ORDER BY ordinal_position"
        ).astype(str)
        for name in ("typed", "clean")
    )
    pd.testing.assert_frame_equal(before, after)
    shown = "SELECT CONCAT_WS(' ', tax, added, qty, price, id) AS cells FROM clean ORDER BY id"
    assert database.query(shown).cells.tolist() == [
        "3.3 4 10.00 2",
        "3",
        "3.3 2025-01-31 4 10.00 9007199254740993",
    ]


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_dates_zoned_times_durations_and_numbers_as_text(databases, share_filled, dialect):
    rng, size = np.random.default_rng(0), 200
    start = pd.Timestamp("2025-03-01", tz="Europe/Paris")
    start += pd.to_timedelta(rng.integers(0, 5 * 10**12, size), unit="us")
    wait = pd.to_timedelta(rng.integers(10**6, 2 * 10**11, size), unit="us")
    table = pd.DataFrame({"id": range(size), "start": start, "wait": wait, "end": start + wait})
    table["day"] = table.start.dt.date
    table["due"] = (pd.to_datetime(table.day) + pd.Timedelta(days=30)).dt.strftime("%Y-%m-%d")
    table["hour"] = table.start.dt.hour.astype(str)
    for number, name in enumerate(["wait", "end", "day", "due", "hour"]):
        table[name] = table[name].mask(table.id % 11 == number)
    clock = "local(start, 'Europe/Paris')"
    formulas = ["end = start + wait", "due = day + days(30)", f"hour = hour({clock})"]
    result = planned(table, formulas)
    got = databases[dialect].filled(result.plan, table)
    got["wait"] = [
        pd.NaT if pd.isna(x) else pd.Timestamp(0) + x - pd.Timestamp(0) for x in got.wait
    ]
    assert share_filled(got, table, result) == 1


def test_rules_that_go_by_the_rows_order_need_a_column_for_it(database, share_filled):
    rng, size = np.random.default_rng(0), 200
    table = pd.DataFrame({"id": range(size), "paid": rng.integers(100, 900, size) / 4})
    table["total"] = table.paid.cumsum().mask(table.id % 10 > 6)
    result = planned(table, ["total = cumsum(paid)"])
    text = sketchfill.export_sql(result.plan, "payments", database.dialect)
    assert (
        "-- Left out: total = cumsum(paid)\n--   because it goes by the order of the rows" in text
    )
    got = database.filled(result.plan, table[::-1], order_by=["id"])
    assert share_filled(got, table, result) == 1


def test_a_run_of_holes_that_does_not_meet_its_other_end_stays_empty(database):
    rng, size = np.random.default_rng(0), 200
    table = pd.DataFrame({"id": range(size), "paid": rng.integers(100, 900, size) / 4})
    table["total"] = table.paid.cumsum()
    holed = table.assign(total=table.total.mask(table.id % 10 == 5))
    plan = planned(holed, ["total = lag(total, order=id) + paid"]).plan
    table.loc[51:, "total"] += 7
    table.loc[110:, "total"] += 7
    table.loc[[*range(20, 24), *range(50, 53), *range(100, 120)], "total"] = None
    got = database.filled(plan, table)
    assert np.flatnonzero(got.total__method == "formula").tolist() == [20, 21, 22, 23]


@pytest.fixture(scope="module")
def shop():
    """A result for each kind of join, with the table and the reference that it came from."""
    rng, size = np.random.default_rng(0), 300
    days = pd.date_range("2025-01-01", periods=200)
    buyers = pd.DataFrame({"name": [f"C{n}" for n in range(500)]})
    buyers["town"] = [f"Town {n}" for n in rng.integers(300, size=500)]
    lines = pd.DataFrame({"order": np.arange(size).repeat(rng.integers(0, 5, size))})
    lines["amount"] = rng.integers(100, 9000, len(lines)) / 100
    rates = pd.DataFrame([(c, d) for d in days[::5] for c in "AB"], columns=["code", "since"])
    rates["rate"] = rng.integers(5000, 15000, len(rates)) / 10**4
    t = pd.DataFrame({"id": range(size), "day": np.sort(rng.choice(days, size))})
    t["buyer"], t["code"] = rng.choice(buyers.name, size), rng.choice([*"AB"], size)
    t["town"] = t.buyer.map(buyers.set_index("name").town)
    t["gross"] = t.id.map(lines.groupby("order").amount.sum()).fillna(0).round(2)
    t["rate"] = pd.merge_asof(t, rates, left_on="day", right_on="since", by="code").rate
    found = []
    for names, references in (
        (["buyer", "town"], {"buyers": buyers}),
        (["gross"], {"order lines": lines}),
        (["code", "day", "rate"], {"rates": rates}),
    ):
        table = t[["id", *names]].assign(**{names[-1]: t[names[-1]].mask(t.id % 7 == 3)})
        found.append(
            (table, references, sketchfill.fill(table, references=references, estimate="never"))
        )
    return found


def test_a_key_that_is_filled_is_looked_up(database, share_filled, shop):
    table, references, _ = shop[0]
    table = table.assign(email=table.buyer + "@shop", buyer=table.buyer.mask(table.id % 14 == 3))
    formulas = ["email = concat(buyer, '@shop')", "town = `buyers.town on name = buyer`"]
    result = planned(table, formulas, references=references)
    assert result.data.town.notna().all()
    assert share_filled(database.filled(result.plan, table, references), table, result) == 1


def test_references_become_joins(database, share_filled, shop):
    for table, references, result in shop:
        assert any(column.joined for column in result.plan.columns.values())
        got = database.filled(result.plan, table, references)
        assert share_filled(got, table, result) == 1


def test_a_pattern_in_a_few_misses_puts_the_same_rows_in_doubt(databases, share_filled, tmp_path):
    rng, size = np.random.default_rng(0), 3000
    whole = pd.DataFrame({"id": range(size), "x": rng.integers(100, 10_000, size) / 100})
    whole["y"] = (whole.x + rng.normal(0, 0.06, size)) // 10 * 10
    table = whole.assign(y=whole.y.mask(rng.random(size) < 0.4))
    result = planned(table, ["y = floor(x, 10)"])
    assert result.plan.rules[0].suspects
    result.plan.save(tmp_path / "plan.json")
    got = databases["duckdb"].filled(sketchfill.Plan.load(tmp_path / "plan.json"), table)
    assert share_filled(got, table, result) >= 0.9
