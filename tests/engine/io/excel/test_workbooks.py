import io
import random
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.dataset import open_table
from sketchfill.engine.settings import Settings

HEADER = ["day", "item", "qty", "total"]
ROWS = [[date(2024, 3, 10 + n), ("nut", "bolt")[n % 2], n * 3, n * 4.5] for n in range(1, 9)]
ROWS[3][3] = None
TABLE = dict(zip(HEADER, map(list, zip(*ROWS, strict=True)), strict=True))


def workbook(rows=(), merged=None, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, own in (sheets or {"Sales": rows}).items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in own:
            sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(data := io.BytesIO())
    return data.getvalue()


def cells(data):
    return [[*row] for row in openpyxl.load_workbook(io.BytesIO(data)).active.rows]


def parquet(table):
    pq.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


def typed_in(place, spell):
    """The rows, with one column of every other row as text."""
    return [
        [spell(cell) if at == place and n % 2 == 0 else cell for at, cell in enumerate(row)]
        for n, row in enumerate(ROWS)
    ]


SAVED = {
    "plain": [HEADER, *ROWS],
    "a title and a total": [
        ["Sales"],
        [],
        HEADER,
        *ROWS,
        ["Total", None, 108, 162],
        ["Source: us"],
    ],
    "a margin": [[], *([None, None, *row] for row in [HEADER, *ROWS])],
    "typed-in numbers": [HEADER, *typed_in(3, lambda x: f" {x:.2f} ")],
    "typed-in money": [HEADER, *typed_in(3, lambda x: f"{x:.2f} €".replace(".", ","))],
    "typed-in dates": [HEADER, *typed_in(0, lambda x: f"{x:%d/%m/%Y}")],
}


@pytest.mark.parametrize("rows", SAVED.values(), ids=SAVED)
def test_a_sheet_as_it_was_saved_reads_like_the_clean_one(read, opened, written, rows):
    assert read(workbook(rows), "in.xlsx") == TABLE
    filled = {**TABLE, "total": [n * 4.5 for n in range(1, 9)]}
    for name in ("out.xlsx", "out.csv", "out.parquet"):
        after = written(opened(workbook(rows), "in.xlsx"), {"total": {3: 18.0}}, name)
        assert read(after, name) == filled


def test_a_stored_number_is_never_taken_for_thousands(read):
    rows = [["a", "b"], ["1,5", 1.234], ["2,5", 987], ["3,5", 5.678]]
    assert read(workbook(rows), "in.xlsx") == {"a": [1.5, 2.5, 3.5], "b": [1.234, 987, 5.678]}


def test_errors_and_merged_cells(read):
    rows = [["area", "x"], ["North", 1.5], [None, "#DIV/0!"], ["South", "#N/A"], ["East", 2]]
    book = workbook(rows, merged="A2:A3")
    assert read(book, "in.xlsx") == {
        "area": ["North", "North", "South", "East"],
        "x": ["1.5", "#DIV/0!", None, "2"],
    }
    assert read(book, "in.xlsx", missing=["#DIV/0!", "x=2"])["x"] == [1.5, None, None, None]


def test_the_sheet_is_the_only_table_or_is_named(read):
    table, other = [HEADER, *ROWS], [["a", "b"], [1, 2]]
    book = workbook(Cover=[["Report"], ["March"]], Old=other, Sales=table, Empty=[], hidden=["Old"])
    assert read(book, "in.xlsx") == TABLE
    assert read(book, "in.xlsx", sheet="old") == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match=r"no sheet 'Sale'\. Did you mean 'Sales'"):
        read(book, "in.xlsx", sheet="Sale")
    with pytest.raises(InputError, match=r"'Sales', 'Rates'\. Name the table's with --sheet"):
        read(workbook(Sales=table, Rates=other), "in.xlsx")


def test_a_sheet_is_asked_only_of_a_workbook(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="--sheet is for a workbook"):
        open_table(tmp_path / "in.csv", Settings(sheet="Sales"))


def test_a_damaged_workbook_is_refused_plainly(read):
    book, dice = workbook([HEADER, *ROWS]), random.Random(0)
    for content in (b"", b"a,b\n1,2\n", book[:-30], workbook([])):
        with pytest.raises(InputError, match="Cannot read the workbook"):
            read(content, "in.xlsx")
    for at in dice.sample(range(len(book)), 60):
        try:
            table = read(book[:at] + bytes([book[at] ^ 255]) + book[at + 1 :], "in.xlsx")
        except InputError:
            continue
        assert table == TABLE


def test_a_workbook_keeps_its_cells_and_tints_its_fills(opened, written):
    rows = [
        ["code", "share", "x", "at"],
        ["123", "45.0%", 0.25, time(9, 30)],
        ["456", None, None, None],
        ["789", "5.5%", "n/a", time(10)],
    ]
    fills = {"share": {1: 7.0}, "x": {1: "0.30000000000000004"}, "at": {1: "11:00:00"}}
    after = cells(written(opened(workbook(rows), "in.xlsx"), fills, "out.xlsx"))
    rows[2] = ["456", "7.0%", 0.1 + 0.2, time(11)]
    assert [[cell.value for cell in row] for row in after] == rows
    tinted = [cell.coordinate for row in after for cell in row if cell.fill.fill_type]
    assert tinted == ["B3", "C3", "D3"]


def test_text_stays_text_and_no_digit_is_lost(opened, written):
    row = {
        "=name": ("=1+1", "=1+1"),
        "markup": ("<r>x</r>", "<r>x</r>"),
        "code": ("007", "007"),
        "id": (2**62, str(2**62)),
        "float": (0.1 + 0.2, 0.1 + 0.2),
        "money": (Decimal("12.30"), 12.3),
        "long": (Decimal("1.000000000000000001"), "1.000000000000000001"),
        "at": (datetime(2024, 3, 1, 9, 30), datetime(2024, 3, 1, 9, 30)),
        "zoned": (datetime(2024, 3, 1, tzinfo=UTC), "2024-03-01T00:00:00+00:00"),
        "early": (date(1899, 1, 1), "1899-01-01"),
        "flag": (True, True),
    }
    table = pa.table({name: [value, None] for name, (value, _) in row.items()})
    header, first = cells(written(opened(parquet(table), "in.parquet"), {}, "out.xlsx"))
    assert [cell.value for cell in header] == [*row]
    assert [cell.value for cell in first] == [stored for _, stored in row.values()]
    assert "f" not in {cell.data_type for cell in header + first}


@pytest.mark.parametrize(
    ("values", "name", "message"),
    [
        (["x" * 40_000], "out.xlsx", "a text of over 32,767"),
        ([[1]], "out.xlsx", "nested or binary"),
        (pa.nulls(2**20), "out.xlsx", "at most 1,048,575"),
        ([1], "out.xls", r"only as \.xlsx"),
    ],
)
def test_what_a_sheet_cannot_hold_is_refused(opened, written, values, name, message):
    with pytest.raises(InputError, match=message):
        written(opened(parquet(pa.table({"a": values})), "in.parquet"), {}, name)


def test_a_missing_extra_gives_the_command(monkeypatch, tmp_path, read):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(InputError, match=r"pip install 'sketchfill\[excel\]'"):
        read(workbook([HEADER]), "in.xlsx")
    (tmp_path / "in.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=r"pip install 'sketchfill\[excel\]'"):
        open_table(tmp_path / "in.csv", Settings()).check_output("out.xlsx")


def test_rows_that_a_change_of_format_leaves_out_are_kept(tmp_path):
    (tmp_path / "in.xlsx").write_bytes(workbook(SAVED["a title and a total"]))
    (tmp_path / "in.csv").write_text("=Sales\n\na;b\nx;1\ny;2\nTotal;3\n")
    assert open_table(tmp_path / "in.xlsx", Settings()).side_files("out.xlsx") == {
        "left_out.csv": b"1,Sales,,,\r\n3,day,item,qty,total\r\n12,Total,,108,162\r\n"
        b"13,Source: us,,,\r\n"
    }
    text = open_table(tmp_path / "in.csv", Settings())
    assert text.side_files("out.pq") == {"left_out.csv": b"1,'=Sales\r\n3,a,b\r\n6,Total,3\r\n"}
    assert text.side_files("out.tsv") == {}


def test_a_number_in_full_width_digits_is_read_and_kept(opened, read, written):
    wide = {ord(char): ord(char) + 0xFEE0 for char in "0123456789."}
    content = workbook([HEADER, *typed_in(3, lambda cell: str(cell).translate(wide))])
    assert read(content, "in.xlsx") == TABLE
    totals = cells(written(opened(content, "in.xlsx"), {"total": {3: 18.0}}, "out.xlsx"))
    assert [row[3].value for row in totals[3:5]] == ["13.5".translate(wide), 18]


@pytest.mark.parametrize(("first", "said"), [(45292, True), (45292.25, True), (61000, False)])
def test_numbers_that_may_be_serial_dates_are_named(opened, first, said):
    rows = [[first + n, *row[1:]] for n, row in enumerate(ROWS)]
    file = opened(workbook([HEADER, *rows]), "in.xlsx")
    assert file.schema.field("day").type == pa.float64()
    assert any("'day'" in note and "serial dates" in note for note in file.notes) == said
