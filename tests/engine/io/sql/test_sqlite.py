import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchfill.engine.errors import InputError, InvalidOutputError
from sketchfill.engine.io.dataset import open_table
from sketchfill.engine.io.destination import Destination
from sketchfill.engine.run import Run
from sketchfill.engine.settings import Settings

SHOP = "sqlite:///shop.db"
ORDERS, CLEAN = f"{SHOP}?table=orders", f"{SHOP}?table=clean"
AWKWARD = {
    '"a ""b""" INTEGER': [2**63 - 1, -(2**63)],
    '"größe; --" DECIMAL(10, 2)': [3, 2.5],
    "wide NUMERIC": [2**62 + 1, 0.1],
    "worded REAL": [0.30000000000000004, "n/a", "", float("-inf")],
    "untyped": [3, 3.0, "x"],
    "code VARCHAR(3)": ["007", "", "a\0b"],
    "at TIMESTAMP": ["2024-03-31T02:30:00+05:45"],
    "data BLOB": [b"\0\xff", b""],
    "flag BOOLEAN": [1, 0],
    'odd "x), y"': [1.5],
    "blank": [],
}


def sql(statement, *parameters, file="shop.db"):
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        return connection.execute(statement, parameters).fetchall()


def rows(table, file="shop.db"):
    """As text, which tells 3 from 3.0."""
    return [*map(repr, sql(f"SELECT * FROM {table} ORDER BY id", file=file))]


@pytest.fixture(autouse=True)
def shop(elsewhere):
    with closing(sqlite3.connect("shop.db")) as connection, connection:
        for table in ("orders", "truth"):
            columns = "id INTEGER PRIMARY KEY, qty INT, price REAL, total DECIMAL(10,2)"
            connection.execute(f"CREATE TABLE {table} ({columns})")
            for id in range(1, 301):
                qty, price = id * 7 % 23 + 1, (id * id * 37 % 9000 + 500) / 100
                total = None if (table, id % 10) == ("orders", 3) else round(qty * price, 2)
                connection.execute(f"INSERT INTO {table} VALUES (?,?,?,?)", (id, qty, price, total))


def test_every_value_keeps_its_own_type(clean):
    for table in ("orders", "truth"):
        for definition, values in AWKWARD.items():
            sql(f"ALTER TABLE {table} ADD {definition}")
            name = sql(f"PRAGMA table_info({table})")[-1][1].replace('"', '""')
            # At the end, where a driver that guesses from the first rows does not look.
            for id, value in enumerate(values, 290):
                sql(f'UPDATE {table} SET "{name}" = ? WHERE id = ?', value, id)
    before = rows("orders")
    for _ in "12":
        clean(SHOP, SHOP, table="ORDERS", output_table='my "clean"')
    assert rows('"my ""clean"""') == rows("truth")
    assert rows("orders") == before
    declared = "SELECT name, type FROM pragma_table_info(?)"
    assert sql(declared, 'my "clean"') == sql(declared, "truth")
    assert Path("_shop.db.my %22clean%22.sketchfill/cells.parquet").exists()


def test_the_empty_texts_of_an_import_can_be_declared_missing(clean):
    sql("UPDATE orders SET total = '' WHERE total IS NULL")
    clean(ORDERS, CLEAN, missing=["total="])
    assert rows("clean") == rows("truth")


def test_a_view_goes_to_a_new_file_that_is_as_private_as_its_source(clean):
    sql("CREATE VIEW recent AS SELECT * FROM orders WHERE id > 100")
    Path("shop.db").chmod(0o600)
    clean(f"{SHOP}?table=recent", f"sqlite:///{Path.cwd()}/new/a b#.db?table=clean")
    assert rows("clean", "new/a b#.db") == rows("truth")[100:]
    assert not [path for path in Path("new").rglob("*") if path.stat().st_mode & 0o077]


def test_a_file_s_types_become_the_nearest_that_sqlite_has(clean):
    clean(ORDERS, "orders.parquet")
    table = pq.read_table("orders.parquet")
    others = [
        (Decimal("1.10"), pa.decimal128(10, 2), 1.1),
        (Decimal("12345678901234567.89"), pa.decimal128(20, 2), "12345678901234567.89"),
        (
            datetime(2024, 1, 2, 3, tzinfo=UTC),
            pa.timestamp("ms", "UTC"),
            "2024-01-02 03:00:00.000Z",
        ),
        (date(2024, 1, 2), pa.date32(), "2024-01-02"),
        (1500, pa.duration("ms"), 1.5),
        (True, pa.bool_(), 1),
        (float("nan"), pa.float32(), None),
    ]
    for number, (value, kind, _) in enumerate(others):
        table = table.append_column(f"c{number}", pa.array([value] * len(table), kind))
    pq.write_table(table, "more.parquet")
    clean("more.parquet", CLEAN)
    assert sql("SELECT * FROM clean")[0][4:] == tuple(stored for *_, stored in others)


def test_rows_that_do_not_read_back_are_not_committed(clean):
    clean(ORDERS, CLEAN)
    sql("CREATE TRIGGER t AFTER INSERT ON clean BEGIN UPDATE clean SET qty = 0 WHERE id = 7; END")
    with pytest.raises(InvalidOutputError, match="did not give back"):
        clean(ORDERS, CLEAN)
    assert rows("clean") == rows("truth")


def test_a_file_whose_writer_was_killed_is_read_as_it_was_before():
    dying = (
        "import os, sqlite3; c = sqlite3.connect('shop.db'); c.execute('PRAGMA cache_size = 1');"
        "c.execute('UPDATE orders SET total = zeroblob(9999)'); os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", dying])
    assert Path("shop.db-journal").exists()
    assert open_table(ORDERS, Settings()).holes() == {"total": 30}


def test_what_cannot_work_is_refused_before_any_work(clean):
    clean(ORDERS, CLEAN)
    sql("CREATE TABLE mixed AS SELECT 7 AS a UNION ALL SELECT '7'")
    Path("damaged.db").write_bytes(Path("shop.db").read_bytes()[:5000])
    Path("notes.db").write_text("not a database, " * 100)
    Path("plain").hardlink_to("shop.db")
    pq.write_table(pa.table({"a": [1], "A": [2]}), "twins.parquet")
    present = {*Path().iterdir()}
    for source, output, message in [
        (f"{SHOP}?table=ordrs", CLEAN, "no table 'ordrs'. Did you mean 'orders'"),
        ("sqlite:///absent.db?table=orders", CLEAN, "no file .*absent.db"),
        ("sqlite:///damaged.db?table=orders", CLEAN, "malformed"),
        ("sqlite://shop.db?table=orders", CLEAN, "Write sqlite:///shop.db"),
        ("shop.db", CLEAN, r"write sqlite:///shop.db\?table=NAME"),
        (f"{SHOP}?table=mixed", CLEAN, "numbers, and texts such as '7'"),
        (ORDERS, "sqlite:///notes.db?table=clean", "not a database"),
        (ORDERS, f"{SHOP}?table=TRUTH", "no run wrote it"),
        (CLEAN, "sqlite:///plain?table=Clean", "is read by this run"),
        (ORDERS, "plain", "is the input"),
        ("twins.parquet", CLEAN, "duplicate column name"),
    ]:
        with pytest.raises(InputError, match=message):
            Destination.of(output, open_table(source, Settings()))
    with pytest.raises(InputError, match="is read by this run"):
        Run.open(ORDERS, CLEAN, None, Settings(references={"last": CLEAN}), date.today())
    with pytest.raises(InputError, match="--table is for a database"):
        open_table("twins.parquet", Settings(table="orders"))
    with pytest.raises(InputError, match="--table names 'truth', but the address names 'orders'"):
        open_table(ORDERS, Settings(table="truth"))
    assert {*Path().iterdir()} == present
