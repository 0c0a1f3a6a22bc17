import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchfill.engine.execute.chunks import cut
from sketchfill.engine.io.memory import in_memory


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(1, 90_000), min_size=1, max_size=5), st.integers(900, 200_000))
def test_every_hole_is_in_one_batch(groups, size):
    edges = np.cumsum([0, *groups]).tolist()
    holes = np.arange(edges[-1]) % 3 == 0
    source = in_memory(pa.table({"x": pa.array(np.ones(edges[-1]), mask=holes)}))
    chunks = cut(edges, 1, size)
    batches = [
        batch.rows for chunk in chunks for batch in chunk.batches_with_holes(source, ["x"], ["x"])
    ]
    rows = np.concatenate(batches)
    assert rows.tolist() == np.flatnonzero(holes).tolist()


def test_one_huge_row_group_is_not_decoded_again_and_again():
    chunks = cut([0, 10**9], 20, None)
    assert sum(chunk.start for chunk in chunks) < 10**9
    assert max(chunk.size for chunk in chunks) < 2 * 10**5
