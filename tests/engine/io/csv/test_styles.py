from datetime import date, datetime
from math import inf

import pyarrow as pa
import pytest

from sketchfill import InputError

NBSP, MINUS = "\N{NO-BREAK SPACE}", "\N{MINUS SIGN}"
# The cells of a column, what they are, and further values as they are to be written.
COLUMNS = [
    (["1.5", "22", "-0.25"], [1.5, 22, -0.25], {3.0: "3", 1234.125: "1234.125", 1e-7: "0.0000001"}),
    (["1.50", "22.00"], [1.5, 22], {3.0: "3.00", -0.0: "0.00", 1e12: "1000000000000.00"}),
    (["$1,618.50", "$3.00"], [1618.5, 3], {1234567.5: "$1,234,567.50", -2.0: "-$2.00"}),
    ([" $3.00 ", " $-   ", " $(1,250.50)"], [3, 0, -1250.5], {-2.0: " $(2.00) ", 0.0: " $- "}),
    (["45.0%", "-3.2%"], [45, -3.2], {7.0: "7.0%"}),
    (["+1.5%", "-0.2%"], [1.5, -0.2], {7.0: "+7.0%", -1.0: "-1.0%"}),
    (["48,0", "1,5"], [48, 1.5], {7.0: "7,0"}),
    (["1.234,50 €", "12,00 €"], [1234.5, 12], {-5000.0: "-5.000,00 €"}),
    ([f"1{NBSP}234,5", f"{MINUS}2,0"], [1234.5, -2], {-98765.0: f"{MINUS}98{NBSP}765,0"}),
    (["CHF 1'200.00", "CHF 5.50"], [1200, 5.5], {1000.0: "CHF 1'000.00"}),
    (["12,34,567.00", "100.00"], [1234567, 100], {123456789.0: "12,34,56,789.00"}),
    (["12.50-", "3.00"], [-12.5, 3], {-1.0: "1.00-"}),
    (["12.50 Dr", "3.00 Cr"], [-12.5, 3], {-1.0: "1.00 Dr", 2.0: "2.00 Cr"}),
    (["12.50 dr", "3.00 cr"], [-12.5, 3], {-1.0: "1.00 dr", 2.0: "2.00 cr"}),
    (["12.50 dr", "3.00 dr"], [-12.5, -3], {2.0: "2.00 cr"}),
    (["-12.50 USD", "-3.00 USD"], [-12.5, -3], {2.0: "2.00 USD"}),
    (["-12.50 DKK", "-3.00 DKK"], [-12.5, -3], {2.0: "2.00 DKK"}),
    (["\uff15\uff11\uff0e\uff17", "3.5", "\uff0d\uff12"], [51.7, 3.5, -2], {3.0: "3"}),
    (["\u0663\u066b\u0665", "4.5"], [3.5, 4.5], {3.0: "3.0"}),
    (["\uff15\u00b2", "4", "5", "6", "7"], ["\uff15\u00b2", *"4567"], {}),
    (["\uff21\uff11\uff2b-\uff12", "B"], ["\uff21\uff11\uff2b-\uff12", "B"], {}),
    (["\uff12024-01-31"], [date(2024, 1, 31)], {}),
    (["12 kg", "7 kg"], [12, 7], {3.0: "3 kg"}),
    (["1.50E+03", "2.25E-02"], [1500, 0.0225], {120.0: "1.20E+02"}),
    (["1,234", "987"], [1234, 987], {5000.0: "5,000"}),
    (["1.234", "987"], [1234, 987], {5000.0: "5.000"}),
    (["1,234", "0,500"], [1.234, 0.5], {5.0: "5,000"}),
    (["1,234", "-0,500"], [1.234, -0.5], {5.0: "5,000"}),
    (["4", "NA", "NaN", "null"], [4, None, None, None], {5.0: "5"}),
    (
        ["4", "Suppressed", "n/a", "-", "#DIV/0!", "5", "6", "7"],
        ["4", "Suppressed", "n/a", "-", "#DIV/0!", "5", "6", "7"],
        {},
    ),
    (
        ["1.234,50 €", "ERROR", "2,00 €"],
        ["1234.5", "ERROR", "2"],
        {"-5000.5": "-5.000,50 €", "=x": "'=x"},
    ),
    (["1%", "2%", "3%", "4%", "0.05"], [*"1234", "'0.05"], {}),
    (["4", "inf", "-Infinity"], [4, inf, -inf], {}),
    (["4.00", *"-----"], [4, 0, 0, 0, 0, 0], {0.0: "-"}),
    (["4.00", "0.00", *"-----"], [*"40-----"], {"0": "0.00"}),
    (["1.2K", "3.4K", "5.6K", "7.8K", "1.1M"], ["1.2", "3.4", "5.6", "7.8", "1.1M"], {}),
    (["TRUE", "FALSE"], [True, False], {True: "TRUE"}),
    (["2024-01-31"], [date(2024, 1, 31)], {date(2024, 2, 5): "2024-02-05"}),
    (
        ["1/31/2024", "12/1/2024"],
        [date(2024, 1, 31), date(2024, 12, 1)],
        {date(2024, 2, 5): "2/5/2024"},
    ),
    (["31/01/2024"], [date(2024, 1, 31)], {date(2024, 2, 5): "05/02/2024"}),
    (["01.02.2024"], [date(2024, 2, 1)], {date(2024, 2, 5): "05.02.2024"}),
    (["Nov 08, 2018"], [date(2018, 11, 8)], {date(2024, 2, 5): "Feb 05, 2024"}),
    (
        ["1 May 2018", "2 June 2018"],
        [date(2018, 5, 1), date(2018, 6, 2)],
        {date(2024, 2, 5): "5 February 2024"},
    ),
    (["08-NOV-18"], [date(2018, 11, 8)], {date(2024, 2, 5): "05-FEB-24"}),
    (
        ["1/31/2024 1:05 PM"],
        [datetime(2024, 1, 31, 13, 5)],
        {datetime(2024, 2, 15, 9): "2/15/2024 9:00 AM"},
    ),
    (
        ["2024-01-31T13:05:09"],
        [datetime(2024, 1, 31, 13, 5, 9)],
        {datetime(2024, 2, 5): "2024-02-05T00:00:00"},
    ),
    ([" nut ", " bolt "], ["nut", "bolt"], {"nut": " nut "}),
    (["Ko\N{COMBINING DIAERESIS}ln", "Köln"], ["Köln", "Köln"], {'a;"b"': '"a;""b"""'}),
]
TEXTS = [
    ["NA", "DE", "None"],
    ["007", "120"],
    ["1234567890123456789", "5"],
    ["+4915112345678", "+4915187654321"],
    ["INV 1001", "INV 1002"],
    ["12A", "14B", "3C"],
    ["A1", "B2", "7"],
    ["10.0.0.1", "192.168.100.200"],
    ["2024-02-30", "2024-02-28"],
    ["$5.00", "€5.00", "£5.00"],
]


def column(cells):
    return "id;x\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells))


@pytest.mark.parametrize(("cells", "values", "fills"), COLUMNS, ids=[c[0][0] for c in COLUMNS])
def test_a_column_is_read_and_filled_in_its_style(read, opened, written, cells, values, fills):
    assert read(column(cells))["x"] == values
    if fills:
        file = opened(column([*cells, *[""] * len(fills)]))
        after = written(file, {"x": dict(enumerate(fills, len(cells)))})
        assert after.decode() == column([*cells, *fills.values()])
        if file.schema.field("x").type == pa.float64():
            texts = pa.array([text.strip() for text in fills.values()])
            assert file.columns["x"].style.read(texts).to_pylist() == [*fills]


@pytest.mark.parametrize("cells", TEXTS, ids=lambda cells: cells[0])
def test_codes_are_text(read, cells):
    assert read(column(cells))["x"] == cells


def test_the_whole_file_decides_a_type(small_blocks, read):
    assert read(column(["12"] * 500 + ["007"]))["x"][0] == "12"
    assert read(column(["1,234"] * 500 + ["1,5"]))["x"][0] == 1.234
    assert read(column(["01/02/2024"] * 500 + ["13/02/2024"]))["x"][0] == date(2024, 2, 1)
    assert read(column([""] * 500 + ["2.5"]))["x"][-1] == 2.5


def test_the_user_names_further_holes(read, opened, written):
    text = column(["-999", "-999.00", "n/a", "4.50", "-9990"])
    assert read(text, missing=["-999", "n/a"])["x"] == [None, None, None, 4.5, -9990]
    after = written(opened(text, missing=["-999"]), {"x": {0: 1.0}})
    assert after.decode() == text.replace("-999\n", "1\n")
    assert read(column(["NA", "DE"]), missing=["NA"])["x"] == [None, "DE"]


def test_a_declared_value_is_found_in_the_style_of_its_column(read, opened, written):
    text = "a;b;day\n(999,00) €;-999;01.01.1900\n1.200,50 €;7;13.02.2024\n(999,00) €;8;01.01.1900\n"
    missing = ["a=-999", "day=1900-01-01"]
    assert read(text, missing=missing) == {
        "a": [None, 1200.5, None],
        "b": [-999, 7, 8],
        "day": [None, date(2024, 2, 13), None],
    }
    after = written(opened(text, missing=missing), {"a": {0: 2.5}})
    assert after.decode() == text.replace("(999,00)", "2,50", 1)


@pytest.mark.parametrize(("mark", "point", "comma"), [(",", 1234, 1.234), (".", 1.234, 1234)])
def test_a_thousand_or_one_is_asked_unless_another_column_tells(read, mark, point, comma):
    text = column([f"1{mark}234", f"5{mark}678"])
    with pytest.raises(
        InputError, match=r"'x' are written like.*--decimal point or --decimal comma"
    ):
        read(text)
    assert read(text, decimal="point")["x"][0] == read(text.replace("0;", "0.5;"))["x"][0] == point
    assert read(text, decimal="comma")["x"][0] == read(text.replace("0;", "0,5;"))["x"][0] == comma


def test_what_became_of_dashes_and_words_is_told(opened):
    assert "A dash is read as zero in 'x'" in opened(column(["4", *"-----"])).notes[0]
    assert "Texts among the numbers of 'x' are kept" in opened(column(["4", "-"])).notes[0]


def test_a_point_between_commas_is_a_decimal_point(read):
    assert read("a,x\n1,1.234\n2,987\n")["x"] == [1.234, 987]


def test_the_order_of_day_and_month_is_asked_before_a_date_is_filled(read, opened):
    dates = ["01/02/2024", "03/04/2024"]
    assert opened(column(dates)).notes == ("The dates of 'x' are read as mdy (--date-order).",)
    with pytest.raises(InputError, match="--date-order"):
        read(column([*dates, ""]))
    assert read(column([*dates, ""]), date_order="dmy")["x"][0] == date(2024, 2, 1)
    assert read("a,x\n13/02/2024,01/02/2024\n14/02/2024,\n")["x"][0] == date(2024, 2, 1)
