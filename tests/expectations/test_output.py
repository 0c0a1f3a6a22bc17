"""Each check of the output's gate, failed by a fault in the step that it watches."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from sketchfill.engine.errors import InvalidOutputError
from sketchfill.engine.execute import chunks
from sketchfill.engine.execute.patch_store import PatchStore
from sketchfill.engine.io.parquet import rewrite
from sketchfill.engine.io.parquet.encoder import Encoder
from sketchfill.engine.io.parquet.footer import Footer
from sketchfill.engine.io.patches import picked
from sketchfill.engine.settings import Settings
from sketchfill.flows import clean_table


def each_patch(change):
    return lambda patches: [change(patch) for patch in patches]


FAULTS = {
    "the row count is the same": (
        rewrite.ParquetRewrite,
        "_copied",
        lambda group: (group[0], 1),
    ),
    "every file keeps its schema": (
        rewrite.ParquetRewrite,
        "_described",
        lambda footer: footer.but({Footer.KEY_VALUES: None}),
    ),
    "cannot be read back": (
        Encoder,
        "encode",
        lambda chunks: [replace(each, data=pa.py_buffer(bytes(len(each.data)))) for each in chunks],
    ),
    "no observed cell changed": (
        PatchStore,
        "page",
        each_patch(lambda patch: replace(patch, rows=patch.rows + 1)),
    ),
    "no fill breaks its rule": (
        chunks,
        "fill_chunk",
        each_patch(lambda patch: replace(patch, values=pc.add(patch.values, 0.05))),
    ),
    "every hole is accounted for": (
        chunks,
        "fill_chunk",
        each_patch(lambda patch: picked(patch, slice(1, None))),
    ),
    "every fill was written": (PatchStore, "page", lambda patches: []),
}


@pytest.mark.parametrize("check", FAULTS)
def test_a_fault_fails_its_check_and_nothing_is_published(
    prefect_server, invoices, tmp_path, monkeypatch, check
):
    owner, name, spoil = FAULTS[check]
    sound = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: spoil(sound(*arguments)))
    source = invoices(holes=["net"]).save(tmp_path / "in.parquet")
    settings = Settings(formulas=["net = qty * price"], proposer="none")
    with pytest.raises(InvalidOutputError, match=check):
        clean_table(str(source), str(tmp_path / "out.parquet"), settings=settings)
    assert [path for path in tmp_path.iterdir() if not path.name.startswith(".")] == [source]
    assert check == "cannot be read back" or not list(tmp_path.glob(".*"))


def test_a_writer_that_damages_a_cell_and_does_not_count_it_fails_the_gate(
    prefect_server, invoices, tmp_path, monkeypatch
):
    encode = Encoder.encode

    def damaging(encoder, field, cells):
        return encode(encoder, field, pa.chunked_array([[0.0], *cells[1:].chunks]))

    monkeypatch.setattr(Encoder, "encode", damaging)
    source = invoices(holes=["net"]).save(tmp_path / "in.parquet")
    settings = Settings(formulas=["net = qty * price"], proposer="none")
    with pytest.raises(InvalidOutputError, match=r'"no observed cell changed" \(counted 1, not 0'):
        clean_table(str(source), str(tmp_path / "out.parquet"), settings=settings)
