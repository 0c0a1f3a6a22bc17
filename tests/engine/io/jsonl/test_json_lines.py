import gzip
import io
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.jsonl.writer import _with_values

LINES = (
    '\ufeff{"n": 1, "x": 1.50, "id": 123456789012345678901, "tags": {"x": null}}\r\n'
    "\r\n"
    '{ "x" : null , "n": -999, "word": "ERROR", "day": "2024-01-31"}\r\n'
    '{"n":3,"word":2.5,"text":"\\ud800 \u2028"}\r\n'
    "{}"
)


def test_each_key_is_a_column_in_a_type_that_loses_nothing(read):
    assert read(LINES, "in.jsonl") == {
        "n": [1, -999, 3, None],
        "x": [1.5, None, None, None],
        "id": ["123456789012345678901", None, None, None],
        "tags": ['{"x": null}', None, None, None],
        "word": [None, "ERROR", "2.5", None],
        "day": [None, "2024-01-31", None, None],
        "text": [None, None, "\\ud800 \u2028", None],
    }


def test_only_the_holes_change(opened, written):
    file = opened(LINES, "in.jsonl", missing=["n=-999", "ERROR"])
    assert written(file, {}, "out.jsonl") == LINES.encode()
    fills = {"x": {1: 2.5, 2: 4.5, 3: 5.5}, "n": {1: 2}, "word": {1: "7.25"}}
    assert written(file, fills, "out.jsonl").decode() == (
        LINES.replace('null , "n": -999, "word": "ERROR"', '2.5 , "n": 2, "word": 7.25')
        .replace('\u2028"}', '\u2028","x":4.5}')
        .replace("{}", '{"x":5.5}')
    )


values = st.recursive(
    st.none() | st.integers() | st.text('a"{}:,\\', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)
objects = st.dictionaries(st.text('ab":}', max_size=2), values, max_size=4)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(objects, objects, st.sampled_from([(",", ":"), (" , ", " : ")]))
def test_a_line_is_updated_as_a_dictionary_is(old, new, separators):
    texts = {key: json.dumps(value) for key, value in new.items()}
    assert json.loads(_with_values(json.dumps(old, separators=separators), texts)) == old | new


def test_a_long_compressed_file_is_read_and_marked_in_blocks(monkeypatch, opened, written):
    monkeypatch.setattr("sketchfill.engine.io.jsonl.file.BLOCK_BYTES", 100)
    rows = [{"n": n, "x": n if n % 7 else None} for n in range(200)] + [{"n": 200, "x": 0.5}]
    text = "".join(json.dumps(row) + "\n" for row in rows).encode()
    for file in (opened(text, "in.ndjson"), opened(gzip.compress(text), "in.jsonl.gz")):
        batches = file.read(["n"], 33, 150, 2)
        assert [n for batch in batches for n in batch["n"].to_pylist()] == [*range(33, 150)]
        fills = {"x": {n: float(n) for n in range(0, 200, 7)}}
        after = gzip.decompress(written(file, fills, "out.jsonl.gz", mark=True)).splitlines()
        assert [*map(json.loads, after[:200])] == [
            {"n": n, "x": n, "x__method": None if n % 7 else "formula"} for n in range(200)
        ]


def test_other_formats_are_written_as_json_lines_and_back(opened, written):
    table = pa.table(
        {
            "d": [Decimal("1.000000000000000001")],
            "at": [datetime(2024, 3, 1, 9)],
            "day": [date(2024, 3, 1)],
            "f": pa.array([0.1], pa.float32()),
            "nan": [float("nan")],
            "nested": [{"a": [1]}],
        }
    )
    pq.write_table(table, sink := io.BytesIO())
    lines = written(opened(sink.getvalue(), "in.parquet"), {}, "out.jsonl")
    assert lines == (
        b'{"d":1.000000000000000001,"at":"2024-03-01T09:00:00","day":"2024-03-01","f":0.1,'
        b'"nan":null,"nested":{"a":[1]}}\n'
    )
    file = opened('{"a": 1, "b": [1]}\n{"b": "x"}\n', "in.jsonl")
    assert written(file, {"a": {1: 2}}) == b'"a","b"\n1,"[1]"\n2,"""x"""\n'
    stored = opened(written(file, {}, "out.parquet"), "in.parquet")
    assert written(stored, {}, "out.jsonl") == b'{"a":1,"b":[1]}\n{"a":null,"b":"x"}\n'
    money = opened('a,b\n"$1,200.50",007\n,008\n')
    assert written(money, {"a": {1: 3.0}}, "out.jsonl").splitlines() == [
        b'{"a":1200.5,"b":"007"}',
        b'{"a":3.0,"b":"008"}',
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n\n{"a": ', "Line 3 is not one whole JSON object"),
        ('[{"a": 1}]', "Line 1 is not one whole JSON object: it begins an array"),
        ('{"a": 1}{"a": 2}', "Line 1 is not one whole JSON object: extra data"),
        ('{"a": 1}\r{"a": 2}\r', "a carriage return alone"),
        ('```json\n{"a": 1}\n```', "Line 1 .* a Markdown code fence"),
        ('// rows\n{"a": 1}', "it is a comment"),
        ('{"a": 1}\n{"a": 2,}', "Line 2 .* a comma after its last value"),
        ('{\n"a": 1\n}', "spread over several lines"),
        ("\n", "It is empty"),
        ('{"a": "Köln"}'.encode("cp1252"), "--encoding"),
    ],
)
def test_a_damaged_file_is_refused_plainly(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content, "in.jsonl")
