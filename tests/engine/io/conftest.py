from uuid import uuid4

import numpy as np
import pyarrow as pa
import pytest

from sketchfill.engine.execute.patch_store import PatchStore
from sketchfill.engine.execute.read_back import read_back
from sketchfill.engine.io.formats import format_of, stored
from sketchfill.engine.io.overlay import Overlay, fill_types
from sketchfill.engine.io.patches import Method, Patch
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import read_whole
from sketchfill.engine.settings import Settings


@pytest.fixture
def opened(tmp_path):
    """Save text or bytes as a file, and open it."""

    def open_(content, name="in.csv", **options):
        place = Place.of(tmp_path / uuid4().hex / name)
        place.write_bytes(content.encode() if isinstance(content, str) else content)
        return format_of(name).open(place, Settings(**options))

    return open_


@pytest.fixture
def read(opened):
    """The columns of a text as lists, once the count of its holes has been checked."""

    def read_(content, name="in.csv", **options):
        file = opened(content, name, **options)
        table = read_whole(file, file.schema.names, 0, file.rows)
        nulls = {name: table[name].null_count for name in table.column_names}
        assert file.holes() == {name: count for name, count in nulls.items() if count}
        return table.to_pydict()

    return read_


@pytest.fixture
def written(tmp_path):
    """The bytes of a file with {column: {row: value}} laid on, once they have been read back."""

    def write(file, fills, name="out.csv", mark=False):
        folder = Place.of(tmp_path / uuid4().hex)
        patches = [
            Patch(column, np.array([*cells]), Method.FORMULA, "given", pa.array(cells.values()))
            for column, cells in fills.items()
        ]
        PatchStore(folder).save("all", patches)
        overlay, output = (
            Overlay(fill_types(patches), PatchStore(folder).reader(0), mark),
            folder / name,
        )
        with output.create() as sink:
            format_of(name).write(file, overlay, sink, name)
        assert format_of(name).inspect(output, file, overlay, name) == (file.rows, True)
        back = read_back(output, name, *stored(file, overlay))
        assert (back.filled, back.changed) == (sum(map(len, fills.values())), 0)
        return output.read_bytes()

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("sketchfill.engine.io.csv.records.BLOCK_BYTES", 256)
