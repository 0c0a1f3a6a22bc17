"""Files of several writers are filled, and read again by every reader that could read them."""

import json
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchfill.engine.errors import InputError
from sketchfill.engine.execute.read_back import read_back
from sketchfill.engine.io.overlay import Audit, Overlay
from sketchfill.engine.io.parquet import rewrite
from sketchfill.engine.io.parquet.encoder import Encoder
from sketchfill.engine.io.parquet.file import ParquetFile
from sketchfill.engine.io.parquet.footer import Element, Footer, Head, ending, read_footer
from sketchfill.engine.io.parquet.pages import OLD_LZ4, Codec
from sketchfill.engine.io.parquet.thrift import BINARY, I32, Struct, dumps
from sketchfill.engine.io.parquet.writer import inspect_parquet, write_parquet
from sketchfill.engine.io.patches import Method, Patch, between
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import read_whole, workable

ROWS, GROUP = 90, 32
START = datetime(2024, 1, 1)
KINDS = {
    "int": (pa.int64(), lambda n: n * 10**15 + 1),
    "small": (pa.int16(), lambda n: n),
    "unsigned": (pa.uint32(), lambda n: 1000 + n),
    "float": (pa.float64(), lambda n: n / 7),
    "single": (pa.float32(), lambda n: n / 4),
    "money": (pa.decimal128(9, 2), lambda n: Decimal(n) / 100),
    "wide": (pa.decimal128(22, 3), lambda n: Decimal(n * 10**15) / 8),
    "flag": (pa.bool_(), lambda n: n > 0),
    "day": (pa.date32(), lambda n: date(2024, 1, 1) + timedelta(n)),
    "moment": (pa.timestamp("us"), lambda n: START + timedelta(n, n, n)),
    "clock": (pa.time64("us"), lambda n: time(n % 24, n % 60)),
    "text": (pa.string(), lambda n: f"é{n}"),
    "category": (pa.dictionary(pa.int8(), pa.string()), lambda n: f"kind {n % 5}"),
}
CODECS = ("none", "snappy", "gzip", "brotli", "zstd", "lz4")


def with_arrow(table, path, random):
    pq.write_table(
        table,
        path,
        row_group_size=GROUP,
        compression=str(random.choice(CODECS)),
        data_page_version=str(random.choice(["1.0", "2.0"])),
        version=str(random.choice(["1.0", "2.6"])),
        use_deprecated_int96_timestamps=random.random() < 0.5,
        store_decimal_as_integer=random.random() < 0.5,
    )


def with_duckdb(table, path, random):
    codec = random.choice(["uncompressed", "snappy", "gzip", "zstd", "lz4"])
    version = random.choice(["V1", "V2"])
    query = f"copy (from cells) to '{path}' (compression {codec}, parquet_version {version})"
    duckdb.connect().register("cells", table).sql(query)


def with_polars(table, path, random):
    codec = str(random.choice(["uncompressed", "snappy", "gzip", "zstd", "lz4"]))
    pl.from_arrow(table).write_parquet(path, compression=codec, row_group_size=GROUP)


def with_fastparquet(table, path, random):
    table = table.drop_columns({"money", "wide", "day", "clock", "list"} & {*table.column_names})
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    frame = table.to_pandas(types_mapper=nullable.get)
    frame["grade"] = pd.Categorical(random.choice([3, 1, 2, None], ROWS), [3, 9, 2, 1], True)
    codec = [None, "SNAPPY", "GZIP", "LZ4", "ZSTD"][random.integers(5)]
    times = str(random.choice(["int64", "int96"]))
    frame = frame.astype({"moment": "M8[ns]"}) if "moment" in frame else frame
    fastparquet.write(str(path), frame, GROUP, codec, times=times)


def by_fastparquet(path):
    with path.open("rb") as file:
        frame = fastparquet.ParquetFile(file).to_pandas()
    # It reads whole numbers and booleans into a plainer type when they have no nulls.
    return {
        name: (
            [*cells.cat.categories] if cells.dtype == "category" else None,
            [
                None if cell is None or cell is pd.NA or cell != cell else cell
                for cell in cells.tolist()
            ],
        )
        for name, cells in frame.items()
    }


def by_duckdb(path):
    found = duckdb.read_parquet(str(path))
    texts = found.select("columns(*)::text").fetchall()
    return dict(
        zip(found.columns, zip(found.types, zip(*texts, strict=True), strict=True), strict=True)
    )


def by_polars(path):
    return {cells.name: (cells.dtype, cells.to_list()) for cells in pl.read_parquet(path)}


def by_arrow(path):
    table = pq.read_table(path)
    return {name: (table[name].type, table[name].to_pylist()) for name in table.column_names}


def opened(path):
    return ParquetFile.open(Place.of(path))


def overlay_for(fills, mark=False):
    patches = [
        Patch(name, np.array(rows), Method.FORMULA, "", v) for name, (rows, v) in fills.items()
    ]

    def read(start, stop):
        found = between(patches, start, stop)
        return [Patch(p.column, p.rows - start, p.method, "", p.values) for p in found]

    return Overlay({patch.column: patch.values.type for patch in patches}, read, mark)


def fill(path, fills, mark=False):
    """Write `out.parquet` beside the file, and give its path and what the gate counted."""
    file, overlay, target = opened(path), overlay_for(fills, mark), path.with_name("out.parquet")
    with Place.of(target).create() as sink:
        write_parquet(file, overlay, sink)
    assert inspect_parquet(Place.of(target), file, overlay) == (file.rows, True)
    return target, read_back(Place.of(target), target.name, file, overlay)


def edit_footer(path, change):
    data = path.read_bytes()
    body = data[: -8 - int.from_bytes(data[-8:-4], "little")]
    path.write_bytes(body + ending(dumps(change(read_footer(pa.BufferReader(data))))))


def name_writer(path, name):
    edit_footer(path, lambda footer: footer.having(Footer.CREATED_BY, BINARY, name))


@pytest.fixture(params=["copied", "encoded"])
def either_way(request, monkeypatch):
    if request.param == "encoded":
        monkeypatch.setattr(rewrite, "MAX_BYTES", 0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("writer", [with_arrow, with_duckdb, with_polars, with_fastparquet])
def test_every_reader_finds_the_same_types_and_cells(tmp_path, either_way, writer, seed):
    random, path = np.random.default_rng(seed), tmp_path / "in.parquet"
    columns = {"list": pa.array([[row, None] for row in range(ROWS)])} if seed % 2 else {}
    for name in random.permutation([*KINDS])[:9]:
        kind, make = KINDS[name]
        cells = [make(n) if n % 4 else None for n in random.integers(-999, 999, ROWS).tolist()]
        columns[str(name)] = pa.array(cells, kind)
    writer(pa.table(columns), path, random)
    # Each hole is filled from another row, so that any reader can tell what it should now hold.
    file, fills, copies = opened(path), {}, {}
    table = read_whole(file, file.schema.names, 0, ROWS).cast(workable(file.schema))
    for name in table.column_names:
        if name != "list" and random.random() < 0.7:
            holes = np.asarray(table[name].is_null(nan_is_null=True))
            rows = np.flatnonzero(holes)[1:]
            copies[name] = dict(
                zip(rows, random.choice(np.flatnonzero(~holes), len(rows)), strict=True)
            )
            fills[name] = rows, table[name].combine_chunks().take([*copies[name].values()])
    target, audit = fill(path, fills, mark=seed % 3 == 0)
    assert audit == Audit(filled=sum(map(len, copies.values())))
    for reader in (by_arrow, by_duckdb, by_polars, by_fastparquet):
        try:
            before = reader(path)
        except Exception:
            assert reader not in (by_arrow, by_duckdb)
            continue
        after = reader(target)
        for name, (kind, cells) in before.items():
            expected = [cells[copies.get(name, {}).get(row, row)] for row in range(ROWS)]
            assert (after[name][0], [*after[name][1]]) == (kind, expected), (reader, name)


def int96_file(path, moments):
    """A file whose INT96 column holds these (Julian day, nanosecond) pairs, and then a null."""
    cells = [n.to_bytes(8, "little") + day.to_bytes(4, "little") for day, n in moments]
    table = pa.table({"t": pa.array([*cells, None], pa.binary(12)), "x": range(len(cells) + 1)})
    pq.write_table(table, path, store_schema=False, write_statistics=False)

    def relabel(footer):
        root, time, other = footer[Footer.SCHEMA]
        (group,) = footer[Footer.ROW_GROUPS]
        first, second = group[1]
        group = group.but({1: [first.but({3: first[3].but({1: 3})}), second]})
        time = time.but({Element.TYPE: 3, Element.LENGTH: None})
        return footer.but({Footer.SCHEMA: [root, time, other], Footer.ROW_GROUPS: [group]})

    edit_footer(path, relabel)
    return path


YEAR_9999, YEAR_1, TODAY = (5_373_484, 999), (1_721_426, 0), (2_460_311, 123_456_789)


@pytest.mark.parametrize("filled", [False, True])
def test_int96_keeps_its_range_and_its_nanoseconds(tmp_path, either_way, filled):
    path = int96_file(tmp_path / "in.parquet", [YEAR_9999, YEAR_1, TODAY])
    far = datetime(1200, 3, 4, 5, 6, 7, 8)
    target, audit = fill(path, {"t": ([3], pa.array([far]))} if filled else {})
    assert audit == Audit(filled=filled)
    assert pq.read_metadata(target).schema.column(0).physical_type == "INT96"
    coarse = pq.read_table(target, coerce_int96_timestamp_unit="us")["t"].to_pylist()
    assert [coarse[0].year, coarse[1].year, coarse[3]] == [9999, 1, far if filled else None]
    assert pq.read_table(target)["t"][:3] == pq.read_table(path)["t"][:3]
    assert read_whole(opened(path), ["t"], 0, 1)["t"][0].as_py().year == 9999


def test_int96_goes_to_another_format_whole_or_not_at_all(tmp_path):
    def texts(*moments):
        file = opened(int96_file(tmp_path / "in.parquet", moments)).with_every_digit()
        return read_whole(file, ["t"], 0, 1)["t"].cast(pa.string())[0].as_py()

    assert texts(TODAY) == "2024-01-01 00:00:00.123456789"
    assert texts(YEAR_1) == "0001-01-01 00:00:00.000000"
    with pytest.raises(InputError, match="Only Parquet can hold both"):
        texts(YEAR_1, TODAY)


@pytest.mark.parametrize("writer", [b"parquet-cpp version 1.5.1", b"parquet-mr", b"someone else"])
def test_a_file_of_an_old_or_unknown_writer_stays_readable(tmp_path, writer):
    path, noise = tmp_path / "in.parquet", np.random.default_rng(0).random(999)
    pq.write_table(
        pa.table({"x": [None, *noise], "y": [1.0, *noise]}), path, data_page_version="1.0"
    )
    name_writer(path, writer)
    target, _ = fill(path, {"x": ([0], pa.array([1.0]))})
    assert pq.read_table(target).to_pydict() == {"x": [1, *noise], "y": [1, *noise]}


@pytest.mark.parametrize("engine", ["fastparquet", "pyarrow"])
def test_a_new_category_is_added_in_every_row_group(tmp_path, engine):
    path, kinds = tmp_path / "in.parquet", [f"kind {n}" for n in range(5, 0, -1)]
    frame = pd.DataFrame({"x": pd.Categorical([None, *kinds[::-1]], kinds, ordered=True)})
    size = {"row_group_offsets" if engine == "fastparquet" else "row_group_size": 2}
    frame.to_parquet(path, engine=engine, **size)
    target, _ = fill(path, {"x": ([0], pa.array(["new"]))})
    assert by_fastparquet(target)["x"] == ([*kinds, "new"], ["new", *kinds[::-1]])


def test_spark_and_avro_are_told_of_the_marks(tmp_path, either_way):
    keys = ("org.apache.spark.sql.parquet.row.metadata", "parquet.avro.schema")
    listed = json.dumps({"fields": [{"name": name, "type": "long"} for name in "xy"]})
    table = pa.table({"x": [None, 1], "y": [1, 2]}, metadata=dict.fromkeys(keys, listed))
    pq.write_table(table, tmp_path / "in.parquet")
    target, _ = fill(tmp_path / "in.parquet", {"x": ([0], pa.array([0]))}, mark=True)
    for metadata in (pq.read_metadata(target).metadata, pq.read_schema(target).metadata):
        spark, avro = (json.loads(metadata[key.encode()])["fields"] for key in keys)
        assert spark[1] == {"name": "x__method", "type": "string", "nullable": True, "metadata": {}}
        assert [field["name"] for field in avro] == ["x", "x__method", "y"]


def test_a_time_with_a_zone_keeps_it(tmp_path, either_way):
    path = tmp_path / "in.parquet"
    duckdb.sql("from (values (timetz '01:00:00+00'), (null)) t(x)").write_parquet(str(path))
    target, _ = fill(path, {"x": ([1], pa.array([time(2)]))})
    assert by_duckdb(target)["x"] == (by_duckdb(path)["x"][0], ("01:00:00+00", "02:00:00+00"))


def test_a_decimal_in_a_byte_array_stays_in_one(tmp_path, either_way):
    path = tmp_path / "in.parquet"
    table = pa.table({"x": [b"\x7d", None, None]})
    pq.write_table(table, path, store_schema=False, write_statistics=False)
    decimal = Struct({6: (I32, 5), 7: (I32, 2), 8: (I32, 20)}).fields

    def relabel(footer):
        root, element = footer[Footer.SCHEMA]
        return footer.but({Footer.SCHEMA: [root, Struct(element.fields | decimal)]})

    edit_footer(path, relabel)
    values = [Decimal("-1.29"), Decimal("1.28")]
    target, _ = fill(path, {"x": ([1, 2], pa.array(values))})
    assert pq.read_metadata(target).schema.column(0).physical_type == "BYTE_ARRAY"
    assert pq.read_table(target)["x"].to_pylist() == [Decimal("1.25"), *values]
    assert duckdb.read_parquet(str(target)).filter("x < 0").fetchall() == [(values[0],)]


def test_hadoops_lz4_keeps_its_frames(tmp_path, monkeypatch):
    path, hadoop = tmp_path / "plain.parquet", Codec(OLD_LZ4, framed=True)
    pq.write_table(pa.table({"x": [None, *range(1, 50_000)]}), path)
    with monkeypatch.context() as patch, Place.of(tmp_path / "in.parquet").create() as sink:
        patch.setattr(Codec, "of", lambda *_: hadoop)
        write_parquet(opened(path), overlay_for({"x": ([], pa.array([], pa.int64()))}), sink)
    target, _ = fill(tmp_path / "in.parquet", {"x": ([0], pa.array([0]))})
    with Place.of(target).open() as file:
        assert Codec.of(file, Head.read(file).first_chunks()[0]) == hadoop
    assert pl.read_parquet(target)["x"].to_list() == [*range(50_000)]


DAMAGE = {
    "a sign of zero": ([0.0, 1.0], [-0.0, 1.0]),
    "a lost cell": (["", "a"], [None, "a"]),
    "an invented cell": ([None, 1], [0, 1]),
    "an item of a list": ([[np.nan, 1.0], []], [[np.nan, 2.0], []]),
    "the length of a list": ([[1], [2]], [[1, 2], []]),
    "a field": ([{"a": 1}, None], [{"a": None}, None]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_writer_that_damages_a_cell_is_caught(tmp_path, monkeypatch, damage):
    sound, damaged = map(pa.array, DAMAGE[damage])
    pq.write_table(pa.table({"x": sound}), path := tmp_path / "in.parquet")
    monkeypatch.setattr(rewrite, "MAX_BYTES", 0)
    assert fill(path, {})[1] == Audit()
    encode, cells = Encoder.encode, pa.chunked_array([damaged.cast(sound.type)])
    monkeypatch.setattr(Encoder, "encode", lambda self, field, _: encode(self, field, cells))
    assert fill(path, {})[1].changed


def test_a_lost_nanosecond_is_caught(tmp_path):
    before = int96_file(tmp_path / "in.parquet", [YEAR_9999])
    after = int96_file(tmp_path / "out.parquet", [(YEAR_9999[0], 0)])
    assert read_back(Place.of(after), after.name, opened(before), overlay_for({})).changed == 1


def test_a_damaged_byte_in_a_copied_chunk_is_caught(tmp_path):
    path, cell = tmp_path / "in.parquet", b"an observed cell"
    pq.write_table(pa.table({"x": [None, 1], "y": [cell, b""]}), path, compression="none")
    fills = {"x": ([0], pa.array([0]))}
    target, _ = fill(path, fills)
    target.write_bytes(target.read_bytes().replace(cell, cell.upper(), 1))
    audit = read_back(Place.of(target), target.name, opened(path), overlay_for(fills))
    assert audit == Audit(filled=1, changed=1)
