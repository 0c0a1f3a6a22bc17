from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchfill.engine.errors import InputError
from sketchfill.engine.execute.read_back import read_back
from sketchfill.engine.io.overlay import Audit
from sketchfill.engine.io.parquet import rewrite as rewriting
from sketchfill.engine.io.parquet import thrift
from sketchfill.engine.io.parquet.file import ParquetFile
from sketchfill.engine.io.parquet.writer import inspect_parquet, write_parquet
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import read_whole, workable

MOMENT = datetime(2024, 3, 31, 1, 30)
FILLABLE = {
    "int64": (pa.int64(), 2**63 - 1, 7),
    "uint64": (pa.uint64(), 2**64 - 1, 7),
    "int8": (pa.int8(), -128, 7),
    "float16": (pa.float16(), 1.5, 2.5),
    "float32": (pa.float32(), 0.1, 2.5),
    "float64": (pa.float64(), -0.0, 2.5),
    "decimal": (pa.decimal128(9, 2), Decimal("1.10"), Decimal("2.50")),
    "wide decimal": (pa.decimal256(60, 20), Decimal(10**35), Decimal("2.5")),
    "flag": (pa.bool_(), False, True),
    "date": (pa.date32(), date(9999, 12, 31), date(2024, 1, 1)),
    "zoned": (pa.timestamp("ms", "Europe/Paris"), MOMENT, MOMENT + timedelta(1)),
    "nanoseconds": (pa.timestamp("ns"), 1_700_000_000_123_456_789, 5),
    "clock": (pa.time64("us"), time(1, 2, 3), time(4)),
    "duration": (pa.duration("s"), timedelta(1), timedelta(2)),
    "text": (pa.string(), "007", "NA"),
    "large text": (pa.large_string(), "", "x"),
    "text view": (pa.string_view(), "more than twelve bytes", "x"),
    "category": (pa.dictionary(pa.int32(), pa.string()), "old", "new"),
}
CARRIED = {
    "list": pa.array([[1, None], None, [], [2]] * 2),
    "a": pa.array([{"b": 1, "c": [1.5]}, None, {"b": None}, {}] * 2),
    "a.b": pa.array(range(8)),
    "map": pa.array([[("k", 1)], None] * 4, pa.map_(pa.string(), pa.int8())),
    "bytes": pa.array([b"\xff", None] * 4),
    "uuid": pa.array([UUID(int=1).bytes, None] * 4, pa.uuid()),
    "nothing": pa.nulls(8),
}
HOLES = [1, 3, 5, 7]
# Older releases of Arrow write none.
BLOOM_FILTER = {"bloom_filter_options": {"k": True}} if pa.cpp_version_info.major >= 27 else {}


@pytest.fixture(params=["copied", "encoded again"])
def rewrite(request, tmp_path, monkeypatch):
    if request.param != "copied":
        monkeypatch.setattr(rewriting, "MAX_BYTES", 0)

    def run(path, overlay):
        file, target = ParquetFile.open(Place.of(path)), Place.of(tmp_path / "out.parquet")
        with target.create() as sink:
            write_parquet(file, overlay, sink)
        assert inspect_parquet(target, file, overlay) == (file.rows, True)
        return pq.read_table(target.path), read_back(target, "out.parquet", file, overlay)

    return run


def saved(folder, table, **options):
    pq.write_table(table, folder / "in.parquet", **options)
    return folder / "in.parquet"


def opened(folder, table, **options):
    return ParquetFile.open(Place.of(saved(folder, table, **options)))


@pytest.mark.parametrize("mark", [False, True])
def test_every_type_is_filled_or_carried_along(tmp_path, rewrite, overlay_of, mark):
    dirty = {name: pa.array([kept, None] * 4, kind) for name, (kind, kept, _) in FILLABLE.items()}
    path = saved(tmp_path, pa.table(CARRIED | dirty, metadata={"by": "us"}), row_group_size=3)
    fills = {
        name: (HOLES, pa.array([fill] * 4, workable(pa.schema({name: kind})).types[0]))
        for name, (kind, _, fill) in FILLABLE.items()
    }
    after, audit = rewrite(path, overlay_of(fills, mark))
    before = pq.read_table(path)
    assert audit == Audit(filled=4 * len(FILLABLE), changed=0)
    assert after.select(before.column_names).schema.equals(before.schema, check_metadata=True)
    assert after.select(list(CARRIED)).equals(before.select(list(CARRIED)))
    for name, (kind, kept, fill) in FILLABLE.items():
        plain = getattr(kind, "value_type", kind)
        assert after[name].cast(plain).combine_chunks() == pa.array([kept, fill] * 4, plain), name
    if mark:
        assert after.column_names[after.column_names.index("flag") + 1] == "flag__method"
        assert after["flag__method"].to_pylist() == [None, "formula"] * 4


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "none", "use_dictionary": False, "write_statistics": False},
        {"compression": "gzip", "data_page_version": "2.0", "write_page_checksum": True},
        {"compression": "lz4", "write_page_index": True, **BLOOM_FILTER},
        {"version": "1.0", "store_schema": False, "use_deprecated_int96_timestamps": True},
        {"store_decimal_as_integer": True, "sorting_columns": [pq.SortingColumn(1)]},
    ],
)
def test_another_engine_reads_what_was_written(tmp_path, rewrite, overlay_of, options):
    price, when = Decimal("1.25"), MOMENT
    table = pa.table({"k": range(4), "x": [price, None] * 2, "t": [when, None] * 2})
    path = saved(tmp_path, table, row_group_size=2, **options)
    rewrite(path, overlay_of({"x": ([1, 3], [price * 2] * 2), "t": ([1], [when])}))
    found = duckdb.read_parquet(str(tmp_path / "out.parquet")).filter("k = 1 or x > 2")
    assert found.fetchall() == [(1, price * 2, when), (3, price * 2, None)]
    assert not pq.read_metadata(tmp_path / "out.parquet").row_group(0).sorting_columns


def test_another_engines_file_keeps_its_storage(tmp_path, overlay_of):
    query = "select i, [i] as l, if(i = 1, null, i)::decimal(9, 2) as x from range(3) t(i)"
    duckdb.sql(query).write_parquet(str(tmp_path / "in.parquet"))
    file, target = ParquetFile.open(Place.of(tmp_path / "in.parquet")), tmp_path / "out.parquet"
    with Place.of(target).create() as sink:
        write_parquet(file, overlay_of({"x": ([1], [Decimal(1)])}), sink)
    assert pq.read_metadata(target).schema.equals(pq.read_metadata(file.place.path).schema)
    assert pq.read_table(target).to_pydict() == {
        "i": [0, 1, 2],
        "l": [[0], [1], [2]],
        "x": [0, 1, 2],
    }


def test_a_column_without_a_type_takes_that_of_its_fills(tmp_path, rewrite, overlay_of):
    path = saved(tmp_path, pa.table({"x": pa.nulls(2), "y": [1, 2]}))
    after, _ = rewrite(path, overlay_of({"x": ([1], [2.5])}))
    assert after.to_pydict() == {"x": [None, 2.5], "y": [1, 2]}


def test_a_patch_on_an_observed_cell_is_counted(tmp_path, rewrite, overlay_of):
    path = saved(tmp_path, pa.table({"x": [0.0, np.nan, 1.0]}))
    _, audit = rewrite(path, overlay_of({"x": ([0, 1, 2], [-0.0, 5.0, 1.0])}))
    assert audit == Audit(filled=1, changed=1)


def test_a_file_without_rows_is_written(tmp_path, rewrite, overlay_of):
    table = pa.table({"x": pa.array([], pa.int8())})
    assert rewrite(saved(tmp_path, table), overlay_of({}))[0] == table


@pytest.mark.parametrize(
    "options",
    [{}, {"use_dictionary": False}, {"write_statistics": False}, {"dictionary_pagesize_limit": 8}]
    + [{"compression": codec} for codec in ("none", "gzip", "brotli", "zstd", "lz4")],
)
def test_nulls_and_nans_are_holes_and_infinities_are_not(tmp_path, options):
    late = np.append(np.arange(2999.0), np.nan)
    table = pa.table(
        {
            "late": late,
            "single": late.astype(np.float32),
            "both": pa.array([None, np.nan, np.inf] * 1000),
            "whole": [np.inf, 1.0, -np.inf] * 1000,
            "inner": [[None], [1], None] * 1000,
            "nothing": pa.nulls(3000),
        }
    )
    holes = opened(tmp_path, table, row_group_size=2000, write_batch_size=10, **options).holes()
    assert holes == {"late": 1, "single": 1, "both": 2000, "inner": 1000, "nothing": 3000}


def test_any_range_of_rows_can_be_read(tmp_path):
    table = pa.table({"a": [{"b": i} for i in range(100)], "a.b": range(100, 200)})
    file, random = opened(tmp_path, table, row_group_size=17), np.random.default_rng(0)
    for start, stop in np.sort(random.integers(101, size=(40, 2))).tolist():
        assert read_whole(file, ["a.b"], start, stop) == table.select(["a.b"])[start:stop]
        assert all(len(batch) <= 5 for batch in file.read(["a"], start, stop, 5))


@pytest.mark.parametrize("spoil", [lambda _: b"", lambda _: b"a,b\n1,2\n", lambda data: data[:-9]])
def test_a_file_that_is_not_parquet_is_named(tmp_path, spoil):
    path = saved(tmp_path, pa.table({"x": [1]}))
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=r"Cannot read .*in\.parquet as Parquet"):
        ParquetFile.open(Place.of(path))


def test_repeated_names_are_refused(tmp_path):
    with pytest.raises(InputError, match="2 columns named 'x'"):
        opened(tmp_path, pa.table([[1], [2]], names=["x", "x"]))


def test_a_footer_is_written_as_it_was_read(tmp_path):
    data = saved(tmp_path, pa.table(CARRIED), row_group_size=1, write_page_index=True).read_bytes()
    footer = data[-8 - int.from_bytes(data[-8:-4], "little") : -8]
    struct, length = thrift.loads(footer)
    assert (thrift.dumps(struct), length) == (footer, len(footer))
