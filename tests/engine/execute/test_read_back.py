"""Every format is read back: a sound file passes, and one that its writer damaged does not."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sketchfill.engine.execute.read_back import read_back
from sketchfill.engine.io.formats import format_of, stored
from sketchfill.engine.io.overlay import Audit, Overlay
from sketchfill.engine.io.patches import Method
from sketchfill.engine.io.place import Place
from sketchfill.engine.settings import Settings

SUFFIXES = ("parquet", "csv", "jsonl", "xlsx")
NOTHING = Overlay({}, lambda start, stop: [])


@pytest.fixture
def convert(tmp_path):
    """Write a file under a name, and open the result."""

    def write(file, name, overlay=NOTHING):
        place = Place.of(tmp_path / name)
        with place.create() as sink:
            format_of(name).write(file, overlay, sink, name)
        return place

    return write


def opened(place, **options):
    return format_of(place.name).open(place, Settings(**options))


@pytest.fixture
def saved(tmp_path, convert):
    def save(columns, name, **options):
        pq.write_table(pa.table(columns), tmp_path / "table.parquet")
        return opened(convert(opened(Place.of(tmp_path / "table.parquet")), name), **options)

    return save


@pytest.mark.parametrize("target", SUFFIXES)
@pytest.mark.parametrize("source", SUFFIXES)
def test_only_the_right_cells_pass(saved, convert, overlay_of, source, target):
    columns = {"item": ["a", "b", "c", "d"], "x": [1.5, None, -9.0, -9.0], "y": [4, 5, 6, 7]}
    file = saved(columns, f"in.{source}", missing=["x=-9"])
    overlay, name = overlay_of({"x": ([1, 2], [2.5, 3.5])}, mark=True), f"out.{target}"

    def audit(file_written=file, overlay_written=overlay):
        written = convert(file_written, name, overlay_written)
        return read_back(written, name, *stored(file, overlay))

    def patched(**changes):
        return audit(overlay_written=overlay.mapped(lambda patch: replace(patch, **changes)))

    assert audit() == Audit(filled=2)
    other = saved(columns | {"y": [4, 5, 6, 8]}, f"other.{source}", missing=["x=-9"])
    assert audit(other) == Audit(filled=2, changed=1)
    assert patched(values=pa.array([2.5, 3.6])) == Audit(filled=1)
    assert patched(method=Method.ESTIMATE).changed == 2
    # The first cell was observed, whatever the patches say.
    overlay = overlay_of({"x": ([0], [9.5])})
    assert audit(overlay_written=overlay) == Audit(changed=1)


@pytest.mark.parametrize("target", ["csv", "tsv.gz", "jsonl", "xlsx"])
def test_every_type_that_a_format_holds_passes(saved, convert, target):
    moment = datetime(2024, 3, 31, 1, 30, 5, 123456)
    columns = {
        "long": [2**63 - 1, -1, None],
        "unsigned": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "float": [0.1 + 0.2, float("-inf"), -float("nan")],
        "single": pa.array([0.1, 1e30, None], pa.float32()),
        "half": pa.array([0.1, 2.0, None], pa.float16()),
        "decimal": [Decimal("1.10"), Decimal(10**20), None],
        "flag": [True, False, None],
        "day": [date(9999, 12, 31), date(1, 1, 1), None],
        "moment": [moment, datetime(2024, 1, 1), None],
        "second": [datetime(2024, 1, 1, 23, 59, 59), moment.replace(microsecond=7000), None],
        "zoned": pa.array([moment, moment, None], pa.timestamp("us", "Europe/Paris")),
        "nanoseconds": pa.array([1_700_000_000_123_456_789, 0, None], pa.timestamp("ns")),
        "clock": [time(1, 2, 3), time(0, 0, 0, 5), None],
        "duration": [timedelta(2, 3), timedelta(seconds=1.5), None],
        "text": ['a "b",\r\n\tc ', "", None],
        "code": ["007", "=1+1", "_x0041_"],
        "category": pa.array(["NA", "b", None]).dictionary_encode(),
        "nothing": pa.nulls(3),
    }
    if target == "jsonl":
        columns |= {"nested": [{"a": [1.5, None]}, {}, None], "bytes": [b"\xff", b"", None]}
    for column, cells in columns.items():
        file, name = saved({"id": [1, 2, 3], column: cells}, "in.parquet"), f"out.{target}"
        assert read_back(convert(file, name), name, file, NOTHING) == Audit(), column
