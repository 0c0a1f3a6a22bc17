import gc
import subprocess
import traceback
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchfill.engine.errors import InputError, SketchFillError
from sketchfill.engine.io.dataset import open_table
from sketchfill.engine.io.destination import Destination
from sketchfill.engine.io.history import with_history
from sketchfill.engine.io.scratch import sharing
from sketchfill.engine.io.source import read_whole
from sketchfill.engine.io.sql import postgres as module
from sketchfill.engine.settings import Settings

# For each type, values that are easily spoiled.
AWKWARD = {
    "bigint": ["9223372036854775807", "-9223372036854775808"],
    "numeric(38,10)": ["1234567890123456789012345678.0123456789", "-0.0000000001"],
    "numeric(60,5)": ["1" + "0" * 54 + ".00001", "10000"],
    "numeric(5,-2)": ["1200", "-9999900"],
    "numeric": ["1.5", "2", "0.000000000000000001", "-100000000"],
    "numeric /* cents */": ["1.50", "2.00"],
    "numeric /* not finite */": ["NaN", "Infinity", "1.10"],
    "numeric /* long */": ["1" * 90],
    "money": ["-1234.56"],
    "real": ["0.1", "NaN", "-0", "Infinity"],
    "double precision": ["0.1", "1e-320", "0.30000000000000004"],
    "timestamptz": ["2024-03-31 02:30:00.000001+05:45", "0044-03-15 12:00 BC"],
    "timestamptz /* open */": ["infinity", "2024-01-01 00:00:00.5+01"],
    "timestamp(0)": ["9999-12-31 23:59:59"],
    "date": ["0001-01-01", "2024-02-29"],
    "date /* open */": ["-infinity", "2024-02-29"],
    "time": ["23:59:59.999999"],
    "time /* midnight */": ["24:00"],
    "timetz": ["01:02:03+04"],
    "interval": ["36 hours", "-0.000001 seconds"],
    "interval /* days */": ["1 day 12:00", "-3 days"],
    "interval /* months */": ["1 month", "1 day", "24 hours"],
    "char(5)": ["ab"],
    'varchar(9) COLLATE "POSIX"': ["", " é😀\\n\n"],
    "bytea": ["\\x00ff", ""],
    "boolean": ["true"],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"a":  1.50}'],
    "jsonb": ['{"a": [1.50, null]}'],
    "numeric(4,1)[]": ["{{1.5,NULL},{2,3}}"],
    "bit(3)": ["101"],
    "inet": ["10.0.0.1", "10.0.0.0/8"],
    "mood": ["sad"],
    "cents": ["1.25"],
}
NAMES = ['a "b"', "Total", "x'); DROP TABLE orders; --", "{0} %s $1 ?", "größe.netto", "select"]


def rows(database, table):
    return database(f"SELECT t::text FROM {table} AS t ORDER BY id")


def whole(source):
    return read_whole(source, source.schema.names, 0, source.rows)


def test_every_type_and_name_comes_back_as_it_was(postgres, clean):
    postgres("CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN cents AS numeric(6,2)")
    names = [*NAMES, *(f"c{n}" for n in range(len(AWKWARD)))]
    statements = []
    for name, (kind, values) in zip(names, AWKWARD.items(), strict=False):
        column = '"' + name.replace('"', '""') + '"'
        for table in ("orders", "truth"):
            statements.append(f"ALTER TABLE {table} ADD {column} {kind};")
            for id, value in enumerate(values, 1):
                statements.append(f"UPDATE {table} SET {column} = '{value}' WHERE id = {id};")
    statements.append('CREATE SCHEMA "Sales EU"; ALTER TABLE orders RENAME TO "my ""orders"".v2"')
    postgres("\n".join(statements))
    before = rows(postgres, '"my ""orders"".v2"')

    cells = clean(
        postgres.uri(), postgres.uri(), table='my "orders".v2', output_table='Sales EU.Clean"; --'
    )

    output = '"Sales EU"."Clean""; --"'
    assert rows(postgres, output) == rows(postgres, "truth")
    assert postgres.columns(output) == postgres.columns("truth")
    assert rows(postgres, '"my ""orders"".v2"') == before
    # A row's number is its place in the order of the primary key.
    assert [*cells["row"]] == [*range(2, 300, 10)]
    assert [path.name for path in Path().iterdir()] == [
        f"_{postgres.name}.Sales EU.Clean%22; --.sketchfill"
    ]


@pytest.mark.parametrize("kind", ["numeric", "money", "double precision"])
def test_a_fill_is_stored_like_its_neighbours(postgres, clean, kind):
    postgres("".join(f"ALTER TABLE {t} ALTER total TYPE {kind};" for t in ("orders", "truth")))
    clean(postgres.uri("orders"), postgres.uri("clean"))
    assert rows(postgres, "clean") == rows(postgres, "truth")


def test_a_nan_among_decimals_is_a_hole_if_it_is_declared_one(postgres, clean):
    postgres("UPDATE orders SET total = 'NaN' WHERE id = 5")
    clean(postgres.uri("orders"), postgres.uri("clean"), missing=["NaN"])
    assert rows(postgres, "clean") == rows(postgres, "truth")


def test_another_database_gets_the_types_that_it_has(postgres, postgres_server, clean):
    postgres("CREATE TYPE mood AS ENUM ('sad'); ALTER TABLE orders ADD m mood DEFAULT 'sad'")
    other = postgres_server.another()
    clean(postgres.uri("orders"), other.uri("orders"))
    assert other.columns("orders") == [*postgres.columns("truth"), "m|text|100"]


def test_a_file_becomes_a_table_and_a_file_again(postgres, clean):
    clean(postgres.uri("orders"), "first.parquet")
    table = pq.read_table("first.parquet")
    assert table.schema.field("total").type == pa.decimal128(12, 2)
    others = {
        "big": (2**64 - 1, pa.uint64()),
        "at": (datetime(2024, 1, 1, 1, tzinfo=UTC), pa.timestamp("ns", "Europe/Paris")),
        "day": (date(2024, 1, 2), pa.date32()),
        "clock": (time(1, 2, 3), pa.time32("ms")),
        "span": (timedelta(hours=-30), pa.duration("s")),
        "nothing": (None, pa.null()),
        "town": ("Köln", pa.dictionary(pa.int8(), pa.string())),
    }
    for name, (value, kind) in others.items():
        table = table.append_column(name, pa.array([value] * len(table), kind))
    pq.write_table(table, "more.parquet")
    clean("more.parquet", postgres.uri("loaded"))
    back = whole(open_table(postgres.uri("loaded"), Settings())).sort_by("id")
    assert back.to_pylist() == table.to_pylist()


def test_a_folder_of_csv_files_becomes_one_table(postgres, clean):
    for year in (2023, 2024):
        Path(f"raw/year={year}").mkdir(parents=True)
        lines = [f"{n},{n % 7 + year},{'' if n == 9 else n * (n % 7 + year)}" for n in range(1, 60)]
        Path(f"raw/year={year}/a.csv").write_text("\n".join(["qty,price,total", *lines]))
    clean("raw", postgres.uri("loaded"))
    right = "SELECT year, count(*) FROM loaded WHERE total = qty * price GROUP BY 1 ORDER BY 1"
    assert postgres(right) == ["2023|59", "2024|59"]


def test_the_next_run_keeps_views_and_grants(postgres, clean):
    clean(postgres.uri("orders"), postgres.uri("clean"))
    postgres("GRANT SELECT ON clean TO PUBLIC; CREATE VIEW report AS TABLE clean")
    postgres("DELETE FROM orders WHERE id > 200")
    clean(postgres.uri("orders"), postgres.uri("clean"))
    assert rows(postgres, "report") == rows(postgres, "truth")[:200]

    with pytest.raises(SketchFillError, match="view report depends on table clean"):
        clean(postgres.uri("orders"), postgres.uri("clean"), mark=True)
    postgres("DROP VIEW report; ALTER DEFAULT PRIVILEGES GRANT INSERT ON TABLES TO PUBLIC")
    clean(postgres.uri("orders"), postgres.uri("clean"), mark=True)
    assert postgres("SELECT count(*) FROM clean WHERE total__method = 'formula'") == ["20"]
    public = "SELECT privilege_type FROM pg_class, aclexplode(relacl) WHERE relname = 'clean'"
    assert postgres(f"{public} AND grantee = 0") == ["SELECT"]


def test_the_rows_are_those_of_one_moment(postgres, monkeypatch):
    survey = module.columns_of

    def interrupted(*arguments):
        columns = survey(*arguments)
        postgres("DELETE FROM orders WHERE id > 100")
        return columns

    monkeypatch.setattr(module, "columns_of", interrupted)
    dataset = open_table(postgres.uri("orders"), Settings())
    assert (dataset.rows, dataset.holes(), dataset.ordered) == (300, {"total": 30}, False)
    dataset.check_unchanged()


def test_a_table_that_is_being_replaced_is_not_read_as_empty(postgres, eventually):
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with (
        subprocess.Popen(postgres.command(), stdin=subprocess.PIPE, text=True) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        print(
            "BEGIN; TRUNCATE orders; INSERT INTO orders TABLE truth;", file=writer.stdin, flush=True
        )
        eventually(lambda: postgres("SELECT 1 FROM pg_locks WHERE mode = 'AccessExclusiveLock'"))
        reading = pool.submit(open_table, postgres.uri("orders"), Settings())
        eventually(lambda: postgres(waiting))
        writer.communicate("COMMIT;")
        assert reading.result().rows == 300


def test_a_snapshot_is_stamped_by_its_rows_and_removed_after_use(postgres, tmp_path):
    first, second = (open_table(postgres.uri("orders"), Settings()).stamps for _ in "12")
    postgres("UPDATE orders SET qty = 0 WHERE id = 1")
    assert first == second != open_table(postgres.uri("orders"), Settings()).stamps
    gc.collect()
    assert not [*(tmp_path / "tmp").iterdir()]
    with sharing():
        held = [open_table(postgres.uri("orders"), Settings()) for _ in "12"]
        (folder,) = (tmp_path / "tmp").iterdir()
        assert folder.stat().st_mode & 0o077 == 0
    assert held and not folder.exists()


@pytest.mark.parametrize("fault", ["connection", "value"])
def test_a_failure_while_publishing_leaves_the_earlier_table(postgres, clean, monkeypatch, fault):
    clean(postgres.uri("orders"), postgres.uri("clean"))
    postgres("DELETE FROM orders WHERE id > 200")
    empty = module._make_empty

    def cut(*arguments):
        empty(*arguments)
        ours = "application_name = 'sketchfill' AND datname = current_database()"
        postgres(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}")

    if fault == "connection":
        monkeypatch.setattr(module, "_make_empty", cut)
    else:
        postgres("""
            CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.qty = least(NEW.qty, 22); RETURN NEW; END';
            CREATE TRIGGER spoil BEFORE INSERT ON clean FOR EACH ROW EXECUTE FUNCTION spoil();
        """)
    message = {"connection": "Cannot write postgresql://etl@", "value": "did not give back"}[fault]
    with pytest.raises(SketchFillError, match=message):
        clean(postgres.uri("orders"), postgres.uri("clean"))
    assert rows(postgres, "clean") == rows(postgres, "truth")


def test_a_table_as_history_anchors_nothing_on_a_guess(postgres, clean):
    postgres("UPDATE orders SET qty = CASE WHEN id % 10 <> 5 THEN hashint4(id) % 900 END")
    options = {"formulas": (), "columns": ["qty"], "estimate": "always"}
    postgres("ALTER TABLE orders DROP total")
    for mark, empty in ((True, 30), (False, 300)):
        cells = clean(postgres.uri("orders"), postgres.uri("past"), mark=mark, **options)
        assert {*cells["method"]} == {"estimate"}
        settings = Settings(history=postgres.uri("past"))
        past = whole(with_history(open_table(postgres.uri("orders"), settings), settings).history)
        assert (past["qty"].null_count, past["price"].null_count) == (empty, 0)


def test_what_cannot_work_is_refused_before_any_work(postgres, clean, free_port):
    clean(postgres.uri("orders"), postgres.uri("clean"), side_root="../earlier")
    postgres(f"CREATE ROLE {(guest := postgres.name)} LOGIN PASSWORD 'guest'")
    orders, new = postgres.uri("orders"), postgres.uri("new")
    pq.write_table(pa.table({"tags": [[1]]}), "../nested.parquet")
    pq.write_table(pa.table({"é" * 32: [1]}), "../long.parquet")
    cases = [
        (postgres.uri("Ordrs"), new, "no table 'Ordrs'. Did you mean 'orders'"),
        (postgres.uri("pubic.orders"), new, "Did you mean 'public.orders'"),
        (postgres.uri(), new, "Name the table in .* with --table"),
        (orders, postgres.uri(), "with --output-table"),
        (postgres.uri("orders", password="hunter2"), new, "password authentication failed"),
        (postgres.uri("orders", password=None), new, "no password supplied"),
        (orders.replace(str(postgres.port), str(free_port())), new, "Connection refused"),
        (orders.replace(postgres.name, "absent"), new, 'database "absent" does not exist'),
        (orders + "&sslmod=require", new, "sslmod"),
        (postgres.uri("orders", guest, "guest"), new, "permission denied for table orders"),
        (orders, postgres.uri("new", guest, "guest"), "may not create tables in 'public'"),
        (orders, postgres.uri("clean", guest, "guest"), "belongs to another user"),
        (orders, new + "&options=-c default_transaction_read_only=on", "read-only"),
        (orders, postgres.uri("pubic.new"), "no schema 'pubic'. Did you mean 'public'"),
        (orders, postgres.uri("truth"), "no run wrote it"),
        (postgres.uri("clean"), postgres.uri("public.clean"), "is read by this run"),
        (orders, postgres.uri("n" * 64), "1 to 63 bytes"),
        ("../long.parquet", new, "1 to 63 bytes"),
        ("../nested.parquet", new, "cannot hold the column 'tags'"),
    ]
    for source, output, message in cases:
        with pytest.raises(InputError, match=message) as caught:
            Destination.of(output, open_table(source, Settings()))
        told = "".join(traceback.format_exception(caught.value))
        assert "\n" not in str(caught.value)
        assert not [secret for secret in ("hunter2", "p%40ss", "p@ss") if secret in told]
    assert not [*Path().iterdir()]
    assert postgres("SELECT to_regclass('new') IS NULL") == ["t"]


def test_the_password_may_be_unescaped_or_in_the_environment(postgres, monkeypatch):
    bare = postgres.uri("orders", password=None)
    typed = bare.replace("postgresql://etl", f"postgresql+psycopg://etl:{postgres.password}")
    assert str(open_table(typed, Settings()).place) == bare
    monkeypatch.setenv("PGPASSWORD", postgres.password)
    assert open_table(bare, Settings()).rows == 300


def test_a_killed_command_leaves_the_earlier_table_and_the_next_one_tidies(
    postgres, clean, prefect_server, background, eventually, tmp_path, monkeypatch
):
    clean(postgres.uri("orders"), postgres.uri("clean"))
    postgres("""
        DELETE FROM orders WHERE id > 200;
        CREATE TABLE released ();
        CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN
            WHILE NOT EXISTS (TABLE released) LOOP PERFORM pg_sleep(0.1); END LOOP; RETURN NULL;
        END';
        CREATE TRIGGER stall AFTER INSERT ON clean EXECUTE FUNCTION stall();
    """)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    uri = postgres.uri()
    command = ["sketchfill", "run", uri, "--table", "orders", "-o", uri, "--output-table", "clean"]
    with background(*command, stdout=subprocess.DEVNULL) as run:
        stalled = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        eventually(lambda: run.poll() is not None or postgres(stalled))
        assert run.poll() is None
        for process in (*run.children(recursive=True), run):
            process.kill()
        run.wait()
    postgres("INSERT INTO released DEFAULT VALUES")
    assert rows(postgres, "clean") == rows(postgres, "truth")
    (left,) = (
        path
        for path in (tmp_path / "tmp").glob("sketchfill-snapshot-*/rows.parquet")
        if pq.read_metadata(path).num_rows == 200
    )

    postgres("DROP TRIGGER stall ON clean")
    clean(postgres.uri("orders"), postgres.uri("clean"))
    assert rows(postgres, "clean") == rows(postgres, "truth")[:200]
    assert not left.exists()


def test_no_password_reaches_the_server_or_a_file(postgres, prefect_server, eventually):
    from prefect.blocks.system import Secret

    from sketchfill.flows import clean_table

    Secret(value=postgres.password).save("shop-password", overwrite=True)
    by_block = postgres.uri("clean", password=None) + "&block=shop-password"
    typed = postgres.uri(password=None).replace("etl@", f"etl:{postgres.password}@")
    settings = Settings(table="orders", history=postgres.uri("truth"))
    summary = clean_table(typed, by_block, plan="plan.json", settings=settings)

    assert rows(postgres, "clean") == rows(postgres, "truth")
    assert summary.output == postgres.uri("clean", password=None)
    assert whole(open_table(by_block, Settings()))["total"][2].as_py() == Decimal("183.26")

    def stored():
        kinds = ("flow_runs", "task_runs", "logs", "artifacts", "events")
        newest = {"flow_runs": "START_TIME_DESC", "logs": "TIMESTAMP_DESC"}
        bodies = {kind: {"sort": newest[kind]} if kind in newest else {} for kind in kinds}
        text = "".join(prefect_server.post(f"/{k}/filter", json=bodies[k]).text for k in kinds)
        return f"Published {summary.output}" in text and text

    files = [path.read_bytes().decode("latin-1") for path in Path().rglob("*") if path.is_file()]
    for text in (eventually(stored), *files):
        assert "w?rd" not in text and "w%3Frd" not in text
    with pytest.raises(InputError, match="no Secret block 'absent'"):
        clean_table(by_block.replace("shop-password", "absent"), "out.parquet")
