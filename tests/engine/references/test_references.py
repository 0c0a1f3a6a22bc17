from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sketchfill import fill
from sketchfill.engine.errors import InputError


class Shop:
    """Orders, with the customers, lines, rates and bands that some of their columns come from."""

    def __init__(self, seed=0, orders=400, first=0):
        rng = np.random.default_rng(seed)
        ids, days = np.arange(first, first + orders), pd.date_range("2025-01-01", periods=300)
        self.customers = pd.DataFrame(
            {
                "id": [f"C{seed}-{n}" for n in range(900)],
                "town": [f"Town {n}" for n in rng.integers(400, size=900)],
                "rebate": rng.choice([0, 0.05, 0.1, 0.15], 900),
                "since": pd.Timestamp("2020-01-01", tz="Europe/Oslo")
                + pd.to_timedelta(rng.integers(10**8, size=900), "s"),
                "password": [f"secret{n}" for n in range(900)],
            }
        )
        lines = pd.DataFrame({"order": rng.permutation(ids.repeat(rng.integers(1, 6, orders)))})
        self.lines = lines.assign(
            qty=rng.integers(1, 9, len(lines)), price=rng.integers(100, 9000, len(lines)) / 100
        )
        rates = pd.DataFrame([(c, d) for d in days[::5] for c in "ABC"], columns=["code", "since"])
        self.rates = rates.assign(rate=rng.integers(5000, 15000, len(rates)) / 10**4)
        self.bands = pd.DataFrame({"from": [0, 150, 400, 900], "size": ["S", "M", "L", "XL"]})

        t = pd.DataFrame({"order": ids, "day": np.sort(rng.choice(days, orders))})
        t["buyer"], t["code"] = rng.choice(self.customers.id, orders), rng.choice([*"ABC"], orders)
        buyer = self.customers.set_index("id").loc[t.buyer].reset_index()
        t["town"], t["joined_on"] = buyer.town, buyer.since
        t["items"] = t.order.map(self.lines.order.value_counts())
        amounts = (self.lines.qty * self.lines.price).groupby(self.lines.order).sum()
        t["gross"] = t.order.map(amounts).round(2)
        t["net"] = (t.gross * (1 - buyer.rebate)).round(4)
        rate = pd.merge_asof(t, self.rates, left_on="day", right_on="since", by="code").rate
        t["local"] = (t.gross * rate).round(6)
        t["size"] = self.bands["size"].to_numpy()[
            self.bands["from"].searchsorted(t.gross, "right") - 1
        ]
        self.truth = t

    def dirty(self, *names):
        return self.truth.assign(
            **{n: self.truth[n].mask(self.truth.index % 10 == 3) for n in names}
        )

    def references(self, *names):
        return {name: getattr(self, name) for name in names}

    def exact_share(self, result, name):
        rows = result.cells.query("method == 'formula' and column == @name").row
        got, true = result.data[name][rows], self.truth[name][rows]
        assert np.allclose(got, true) if true.dtype.kind in "if" else (got == true).all()
        return len(rows) / (result.cells.column == name).sum()


@pytest.mark.parametrize(
    ("column", "reference", "reads"),
    [
        ("town", "customers", "customers.town on id = buyer"),
        ("joined_on", "customers", "customers.since on id = buyer"),
        ("net", "customers", "customers.rebate on id = buyer"),
        ("items", "lines", "count(lines) on order"),
        ("gross", "lines", "sum(lines.price * lines.qty) on order"),
        ("local", "rates", "rates.rate on code and last since <= day"),
    ],
)
def test_a_rule_reads_a_reference_tonight_and_tomorrow(column, reference, reads, tmp_path):
    shop, later, path = Shop(), Shop(seed=1, first=400), tmp_path / "plan.json"
    names = ["order", "day", "buyer", "code", "gross", column]
    names = list(dict.fromkeys(names))
    first = fill(shop.dirty(column)[names], references=shop.references(reference))
    assert shop.exact_share(first, column) > 0.9 and [*first.data] == names
    assert any(reads in rule.names for rule in first.plan.rules)
    first.plan.save(path)
    assert "secret" not in path.read_text() and "Town" not in path.read_text()
    again = fill(
        shop.dirty(column)[names], plan=path, update=True, references=shop.references(reference)
    )
    assert again.cells.equals(first.cells) and not again.plan.differs_from(first.plan)
    second = fill(later.dirty(column)[names], plan=path, references=later.references(reference))
    assert later.exact_share(second, column) > 0.9


def test_bands_are_read_from_a_reference():
    shop = Shop()
    result = fill(shop.dirty("size"), references=shop.references("bands"))
    assert shop.exact_share(result, "size") > 0.9
    assert "bands.size on last from <= gross" in result.plan.rules[0].names


def test_rows_match_by_position_only_in_tables_of_one_length():
    raw = pd.DataFrame({"typed": np.random.default_rng(0).integers(10**6, size=200)})
    table = pd.DataFrame({"kept": raw.typed.mask(raw.index % 9 == 0)})
    first = fill(table, references={"raw": raw})
    assert first.data.kept.eq(raw.typed).all()
    assert fill(table, plan=first.plan, references={"raw": raw[1:]}).summary.cells("formula") == 0


@pytest.mark.parametrize("spoilt", [np.nan, -999])
def test_a_total_is_not_made_of_lines_with_a_lost_amount(spoilt):
    shop = Shop()
    plan = fill(shop.dirty("gross")[["order", "gross"]], references=shop.references("lines")).plan
    shop.lines.loc[shop.lines.order.eq(13).idxmax(), "price"] = spoilt
    shop.lines = shop.lines[shop.lines.order != 23]
    result = fill(
        shop.dirty("gross")[["order", "gross"]], plan=plan, references=shop.references("lines")
    )
    assert 0.85 < shop.exact_share(result, "gross") <= 38 / 40


def test_a_key_whose_rows_disagree_gives_no_value():
    shop = Shop()
    twice = shop.customers[shop.customers.id.isin(shop.truth.buyer[[3, 13]])]
    moved = twice.assign(town=twice.town.mask(twice.id == shop.truth.buyer[3], "Elsewhere"))
    references = {"customers": pd.concat([shop.customers, moved])}
    cells = fill(shop.dirty("town"), references=references, estimate="never").cells.set_index("row")
    assert cells.method[[3, 13]].tolist() == ["unfilled", "formula"]


def test_keys_match_however_they_are_stored(tmp_path):
    shop = Shop()
    shop.lines.to_csv(tmp_path / "lines.csv", index=False)
    table = shop.dirty("items")[["order", "items"]].astype(float)
    as_text = pl.from_pandas(shop.lines.astype({"order": str}))
    for lines in (tmp_path / "lines.csv", as_text):
        assert shop.exact_share(fill(table, references={"lines": lines}), "items") == 1


def test_a_stated_formula_may_name_a_joined_column():
    shop = Shop()
    table = shop.truth[["order"]].assign(most=np.nan)
    result = fill(
        table, references=shop.references("lines"), formulas="most = `max(lines.qty) on order`"
    )
    assert result.data.most.tolist() == shop.lines.groupby("order").qty.max().tolist()


def test_a_plan_says_which_reference_it_lacks():
    shop = Shop()
    dirty = shop.dirty("town")
    plan = fill(dirty, references=shop.references("customers")).plan
    with pytest.raises(InputError, match=r"no reference 'customers'. Did you mean 'customer'"):
        fill(dirty, plan=plan, references={"customer": shop.customers})
    with pytest.raises(InputError, match=r"no column 'town'. Did you mean 'Town'"):
        renamed = shop.customers.rename(columns={"town": "Town"})
        fill(dirty, plan=plan, references={"customers": renamed})
    with pytest.raises(InputError, match="The reference 'customers': There is no file"):
        fill(dirty, references={"customers": "absent.csv"})
    empty = fill(dirty, plan=plan, references={"customers": shop.customers[:0]}, estimate="never")
    assert empty.summary.cells("unfilled") == 40


def test_an_unrelated_reference_changes_nothing():
    shop, other = Shop(), Shop(seed=5)
    dirty = shop.dirty("gross")[["order", "day", "gross"]]
    result = fill(dirty, references=other.references("lines", "rates", "bands"))
    assert result.cells.equals(fill(dirty).cells) and [*result.plan.columns] == sorted(dirty)


def test_a_key_that_is_filled_exactly_is_looked_up_even_from_another_reference():
    shop = Shop()
    towns = pd.DataFrame({"name": shop.customers.town.unique()})
    towns["mayor"] = [f"Mayor {n}" for n in range(len(towns))]
    table = shop.truth[["buyer", "town"]].assign(email=shop.truth.buyer + "@shop")
    shop.truth["mayor"] = table["mayor"] = table.town.map(towns.set_index("name").mayor)
    table.loc[3::10, ["buyer", "town", "mayor"]] = None
    formulas = [
        "email = concat(buyer, '@shop')",
        "town = `customers.town on id = buyer`",
        "mayor = `towns.mayor on name = town`",
    ]
    references = {"customers": shop.customers, "towns": towns}
    options = {"formulas": formulas, "proposer": "none", "references": references}
    assert shop.exact_share(fill(table, **options), "mayor") == 1
    # In a new kind of row the key is only approximate.
    table["kind"] = np.where(table.index == 13, "new", np.where(table.index % 2, "odd", "even"))
    cells = fill(table, estimate="never", **options).cells.query("row == 13").set_index("column")
    assert cells.method[["buyer", "town"]].tolist() == ["approximate", "unfilled"]


def test_a_reference_takes_options_after_its_path(tmp_path):
    shop, book = Shop(), tmp_path / "shop.xlsx"
    with pd.ExcelWriter(book) as writer:
        shop.bands.to_excel(writer, sheet_name="bands", index=False)
        shop.lines.to_excel(writer, sheet_name="lines & more", index=False)
    table = shop.dirty("items")[["order", "items"]]
    result = fill(table, references={"lines": f"{book}?sheet=lines %26 more&header-row=1"})
    assert shop.exact_share(result, "items") == 1
    with pytest.raises(InputError, match=r"write that after its path: PATH\?sheet=VALUE"):
        fill(table, references={"lines": book})
    with pytest.raises(InputError, match=r"no option 'shet'\. Did you mean 'sheet'"):
        fill(table, references={"lines": f"{book}?shet=bands"})


def test_numbers_with_a_word_among_them_are_still_compared_as_numbers(tmp_path):
    shop, path = Shop(), tmp_path / "lines.csv"
    shop.truth["most"] = shop.truth.order.map(shop.lines.groupby("order").price.max())
    table = shop.dirty("most")[["order", "most"]]
    plan = fill(table, references=shop.references("lines"), estimate="never").plan
    shop.lines.assign(
        price=shop.lines.price.astype(object).mask(shop.lines.order == 5, "n/a")
    ).to_csv(path, index=False)
    result = fill(table, plan=plan, references={"lines": path})
    assert shop.exact_share(result, "most") == 1 and not result.summary.violations


@pytest.mark.parametrize("kind", [pa.decimal256(50, 3), pa.float16()])
def test_uuids_are_keys_and_values_keep_types_that_duckdb_lacks(kind):
    order = np.random.default_rng(0).permutation(120)
    ids, values = (
        [UUID(int=7**n) for n in range(40)] * 3,
        pa.array(np.arange(120) % 40 / 8).cast(kind),
    )
    other = pa.table({"id": [str(each) for each in ids[:40]], "value": values[:40]})
    keys = pa.array([each.bytes for each in ids], pa.uuid()).take(order)
    table = pa.table(
        {"id": keys, "copy": values.take(pa.array(order, mask=np.arange(120) % 15 == 7))}
    )
    assert (
        fill(table, references={"other": other}).data["copy"].to_pylist()
        == values.take(order).to_pylist()
    )
