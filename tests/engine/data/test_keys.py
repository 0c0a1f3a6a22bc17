import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from sketchfill.engine.data.columns import Kind
from sketchfill.engine.data.frame import Frame
from sketchfill.engine.data.keys import is_sorted_by, key_columns, sort_keys
from sketchfill.engine.data.profile import profile_columns


@pytest.fixture
def frame():
    rows = np.arange(48)
    table = pa.table(
        {
            "shop": ["a", "b", None] * 16,
            "country": ["NL"] * 48,
            "receipt": [f"r{row}" for row in rows],
            "year": 2020 + rows // 12,
            "month": rows % 12 + 1,
            "price": rows % 5 + 0.25,
            "paid": pd.Timestamp("2024-01-01") + pd.to_timedelta(rows * 7 % 48, unit="D"),
        }
    )
    return Frame.of(table, profile_columns(table))


def test_keys_are_discrete_and_vary(frame):
    assert key_columns(frame, Kind.TEXT) == {"receipt": 48, "shop": 2}
    assert key_columns(frame, Kind.NUMBER) == {"month": 12, "year": 4}
    assert key_columns(frame, Kind.TEXT, rows_each=3, count_blanks=True) == {"shop": 3}


def test_sort_keys_are_times_then_periods_then_counters(frame):
    keys = sort_keys(frame)
    assert keys == [("paid",), ("year", "month"), ("month",)]
    assert [is_sorted_by(frame, key) for key in keys] == [False, True, False]
