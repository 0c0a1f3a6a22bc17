from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sketchfill.engine.errors import InputError
from sketchfill.engine.settings import Settings
from sketchfill.flows import apply_plan, clean_table

pytestmark = pytest.mark.usefixtures("prefect_server")


def test_a_large_table_is_filled_from_a_reference_in_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, rows = np.random.default_rng(0), 150_000
    lines = pd.DataFrame({"order": rng.permutation(np.arange(rows).repeat(2))})
    lines["amount"] = rng.integers(100, 9000, len(lines)) / 100
    truth = lines.groupby("order", as_index=False).amount.sum().round(2)
    truth["ticket"] = truth.order * 3 + 7
    holed = {
        name: truth[name].mask(truth.index % n == 5) for name, n in (("amount", 7), ("order", 70))
    }
    (truth := truth.astype(float)).assign(**holed).to_parquet("in.parquet")
    lines.to_parquet("lines.parquet")
    Path("lines.parquet").chmod(0o600)
    settings = Settings(references={"lines": "lines.parquet"}, chunk_rows=40_000)
    for flow in (clean_table, apply_plan):
        summary = flow("in.parquet", "out.parquet", "plan.json", settings=settings)
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), truth)
        assert summary.cells("formula") > 0.999 * summary.holes
    for made in ("out.parquet", "plan.json", "_out.parquet.sketchfill"):
        assert not Path(made).stat().st_mode & 0o077
    assert not [path for path in tmp_path.iterdir() if path.name.startswith(".out")]
    with pytest.raises(InputError, match="would replace the reference"):
        clean_table("in.parquet", "lines.parquet", settings=settings)
