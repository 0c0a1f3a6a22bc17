"""Writing JSON Lines: the input's own lines with the fills spliced in, or another table's rows."""

import json
import math
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import zip_longest
from typing import Any

import pandas as pd
import pyarrow as pa

from sketchfill.engine.io.csv.text import TextFile, write_packed
from sketchfill.engine.io.csv.typed import typed
from sketchfill.engine.io.jsonl.file import BLANK, JsonLinesFile, is_row, row_lines, scan
from sketchfill.engine.io.overlay import Overlay, fills_of, mark_of, marks
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import File, has_numbers_as_text, python_cells, text_cells

NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
BEFORE_KEY = re.compile(r'[\ufeff\s]*[{,]\s*(?=")')
DECODER = json.JSONDecoder()


def write_json_lines(file: File, overlay: Overlay, sink: pa.NativeFile, name: str) -> None:
    if isinstance(file, JsonLinesFile):
        write_packed(_rewritten(file, overlay), sink, name)
    else:
        write_packed(_exported(*typed(file, overlay)), sink, name)


def inspect_json_lines(written: Place, file: File, overlay: Overlay, name: str) -> tuple[int, bool]:
    if not file.rows:
        return 0, True
    expected = {*overlay.schema(file.schema).names}
    if not isinstance(file, JsonLinesFile):
        found = scan(TextFile(written, "utf-8", name))
        return found.rows, {*found.schema.names} == expected
    # A line that is the input's has no new key.
    rows, keys = 0, {*file.keys.values()}
    for old, new in zip_longest(row_lines(file.text), written_lines(written, file, name)):
        rows += new is not None
        if new and new != old:
            keys.update(json.loads(new.strip(BLANK)))
    return rows, {*text_cells([*keys]).to_pylist()} == expected


def written_lines(written: Place, file: JsonLinesFile, name: str) -> Iterator[str]:
    """The rows of a file that was written from this one."""
    return row_lines(replace(file.text, place=written, compression=name))


def _rewritten(file: JsonLinesFile, overlay: Overlay) -> Iterator[bytes]:
    encoded, schema = file.text.encoder(), overlay.schema(file.schema)
    for block, lines in file.lines():
        rows = [at for at, line in enumerate(lines) if is_row(line)]
        changes = defaultdict[int, dict[str, str]](dict)
        patches = overlay.patches(block.start, block.start + len(rows))
        for name in overlay.types:
            own, field = [patch for patch in patches if patch.column == name], schema.field(name)
            if fills := fills_of(own):
                numeric = has_numbers_as_text(field)
                for row, value in zip(
                    fills[0], python_cells(fills[1].cast(field.type)), strict=True
                ):
                    bare = numeric and NUMBER.fullmatch(value)
                    changes[rows[row]][file.keys[name]] = value if bare else _json(value)
            if overlay.mark:
                for at, method in zip(rows, marks(len(rows), own).to_pylist(), strict=True):
                    changes[at][mark_of(name)] = _json(method)
        for at, values in changes.items():
            lines[at] = _with_values(lines[at], values)
        yield encoded("\n".join(lines).encode())


def _with_values(line: str, values: Mapping[str, str]) -> str:
    """The line with these JSON texts under these keys, and every other character as it was.

    >>> _with_values('{"a": 1.50, "b": null}', {"b": "2", "c": "3"})
    '{"a": 1.50, "b": 2, "c": 3}'
    """
    spans, at, colon = {}, 0, ":"
    while before_key := BEFORE_KEY.match(line, at):
        key, at = DECODER.raw_decode(line, before_key.end())
        start = len(line) - len(line[line.index(":", at) + 1 :].lstrip())
        colon, at = line[at:start], DECODER.raw_decode(line, start)[1]
        spans[key] = start, at
    end, comma = at or line.index("{") + 1, ", " if colon.endswith(" ") else ","
    added = [f"{_json(key)}{colon}{value}" for key, value in values.items() if key not in spans]
    line = line[:end] + comma.join([""] * bool(spans) + added) + line[end:]
    for key in sorted(values.keys() & spans.keys(), key=spans.__getitem__, reverse=True):
        line = line[: spans[key][0]] + values[key] + line[spans[key][1] :]
    return line


def _exported(file: File, overlay: Overlay) -> Iterator[bytes]:
    for table in overlay.batches(file):
        columns = []
        for field, cells in zip(table.schema, table.columns, strict=True):
            key, spell = _json(field.name), _compact if field.type == pa.json_() else _json
            columns.append([f"{key}:{spell(cell)}" for cell in python_cells(cells)])
        yield "".join(f"{{{','.join(row)}}}\n" for row in zip(*columns, strict=True)).encode()


def _compact(text: str | None) -> str:
    """A JSON text on one line. Within its strings, line breaks are already escaped."""
    return re.sub("[\r\n]", " ", text or "null")


def _json(value: Any) -> str:
    """A decimal keeps all its digits. What JSON has no type for becomes text."""
    if isinstance(value, float):
        return (
            repr(value) if math.isfinite(value) else "null" if math.isnan(value) else f'"{value}"'
        )
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json(str(k))}:{_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_json, value)) + "]"
    if isinstance(value, date | time | timedelta):
        value = (pd.Timedelta(value) if isinstance(value, timedelta) else value).isoformat()
    elif isinstance(value, bytes):
        value = b64encode(value).decode()
    return json.dumps(value, ensure_ascii=False, default=str)
