"""A JSON Lines file as a table, with a column for each key of its objects.

Arrow's own reader will not do: it fails on `"ERROR"` among numbers, rounds long integers, and
turns text into times.
"""

import json
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, repeat
from typing import Any, NamedTuple

import pyarrow as pa

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.csv.text import TextFile
from sketchfill.engine.io.limits import check_width
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.source import BATCH_ROWS, NUMBERS_AS_TEXT, text_cells

BLOCK_BYTES = 2**22
# A byte-order mark may begin any line of files that were joined.
BLANK = "\ufeff \t\r"
# What is most likely wrong with a line that is no object, by how it looks.
CAUSES = {
    r"^\[": "it begins an array",
    r"^(```|~~~)": "it is a Markdown code fence",
    r"^(//|/\*|#)": "it is a comment, which JSON does not have",
    r"}\s*\r\s*{": "its lines end in a carriage return alone, and need a line feed",
    r",\s*}$": "it has a comma after its last value",
    r"},$": "it has a comma after the object",
    r"^{$": "the object is spread over several lines",
}
LARGEST_EXACT_FLOAT, LARGEST_INT64 = 2**53, 2**63 - 1


class LineBlock(NamedTuple):
    """Whole lines of the file."""

    offset: int
    size: int
    start: int
    """The position in the table of its first row."""


@dataclass(frozen=True, eq=False)
class JsonLinesFile:
    text: TextFile
    schema: pa.Schema
    keys: Mapping[str, str]
    """Each column's key. It is the name, unless it has a lone surrogate."""
    rows: int
    blocks: tuple[LineBlock, ...]
    hole_counts: Mapping[str, int]

    @property
    def place(self) -> Place:
        return self.text.place

    @property
    def edges(self) -> Sequence[int]:
        starts = [block.start for block in self.blocks] if self.text.seekable else [0]
        return (*starts, self.rows)

    def holes(self) -> dict[str, int]:
        return dict(self.hole_counts)

    def lines(self, first: int = 0) -> Iterator[tuple[LineBlock, list[str]]]:
        """The blocks from this one on, each with its lines, blank ones included."""
        with self.text.open(self.blocks[first].offset) as stream:
            for block in self.blocks[first:]:
                yield block, stream.read(block.size).decode().split("\n")

    def table(self, lines: Sequence[str], names: Sequence[str]) -> pa.Table:
        """The rows that these lines hold. The scan has shown each to be one whole object."""
        objects = json.loads(f"[{','.join(line.strip(BLANK) for line in lines)}]")
        fields = [self.schema.field(name) for name in names]
        values = (_values(objects, self.keys[name]) for name in names)
        columns = [_cells(own, field.type) for own, field in zip(values, fields, strict=True)]
        return pa.table(columns, schema=pa.schema(fields))

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        if start >= stop:
            return
        first = bisect_right(self.blocks, start, key=lambda block: block.start) - 1
        for block, lines in self.lines(first):
            if block.start >= stop:
                return
            wanted = [*filter(is_row, lines)][max(start - block.start, 0) : stop - block.start]
            yield from (
                self.table(wanted[at : at + size], names) for at in range(0, len(wanted), size)
            )


def is_row(line: str) -> bool:
    return bool(line.strip(BLANK))


def row_lines(text: TextFile) -> Iterator[str]:
    """The lines that hold rows, unparsed."""
    with text.open() as stream:
        for data in _whole_lines(stream):
            yield from filter(is_row, data.decode().split("\n"))


def open_json_lines(place: Place, encoding: str | None) -> JsonLinesFile:
    return _opened(place, place.stamp(), encoding)


@lru_cache(maxsize=64)
def _opened(place: Place, stamp: str, encoding: str | None) -> JsonLinesFile:
    try:
        return scan(TextFile.of(place, encoding))
    except InputError as error:
        raise InputError(f"Cannot read {place} as JSON Lines. {error}") from error


def scan(text: TextFile) -> JsonLinesFile:
    """One pass over the whole file, since a key or another type may first appear anywhere."""
    text.check_certain()
    kinds, largest, present = defaultdict[str, set[type]](set), Counter[str](), Counter[str]()
    blocks, offset, rows, line = [], 0, 0, 1
    with text.open() as stream:
        for data in _whole_lines(stream):
            lines = data.decode().split("\n")
            objects = _objects(lines, line)
            keys = dict.fromkeys(chain.from_iterable(objects))
            check_width(len(kinds.keys() | keys))
            for key in keys:
                # NaN, which Python writes, is the one value that differs from itself.
                values = [v for v in _values(objects, key) if v is not None and v == v]
                kinds[key].update(map(type, values))
                present[key] += len(values)
                if int in kinds[key]:
                    largest[key] = max(largest[key], *(abs(v) for v in values if type(v) is int), 0)
            blocks.append(LineBlock(offset, len(data), rows))
            offset, rows, line = offset + len(data), rows + len(objects), line + len(lines) - 1
    if not kinds:
        raise InputError("It is empty.")
    names = dict(zip(text_cells([*kinds]).to_pylist(), kinds, strict=True))
    schema = pa.schema(_field(name, kinds[key], largest[key]) for name, key in names.items())
    holes = {name: rows - present[key] for name, key in names.items() if present[key] < rows}
    return JsonLinesFile(text, schema, names, rows, tuple(blocks), holes)


def _whole_lines(stream: pa.NativeFile) -> Iterator[bytes]:
    rest = b""
    while data := stream.read(BLOCK_BYTES):
        whole, end, rest = (rest + data).rpartition(b"\n")
        if end:
            yield whole + end
    if rest:
        yield rest


def _objects(lines: Sequence[str], first: int = 1) -> list[dict[str, Any]]:
    objects, decode = [], json.JSONDecoder().raw_decode
    for number, line in enumerate(lines, first):
        if text := line.strip(BLANK):
            try:
                found, end = decode(text)
                objects.append(found)
                fault = "" if isinstance(found, dict) else "it is another kind of value"
                fault = fault if end == len(text) else "extra data"
            except (ValueError, RecursionError) as error:
                fault = str(getattr(error, "msg", error)).lower()
            if fault:
                fault = next(
                    (why for shape, why in CAUSES.items() if re.search(shape, text)), fault
                )
                raise InputError(f"Line {number:,} is not one whole JSON object: {fault}.")
    return objects


def _values(objects: Sequence[dict[str, Any]], key: str) -> list[Any]:
    return [*map(dict.get, objects, repeat(key))]


def _field(name: str, kinds: set[type], largest: int) -> pa.Field:
    """The type that holds every value exactly. Values of several types are read as text."""
    if kinds & {list, dict}:
        return pa.field(name, pa.json_())
    if kinds <= {bool}:
        return pa.field(name, pa.bool_() if kinds else pa.null())
    if kinds == {int} and largest <= LARGEST_INT64:
        return pa.field(name, pa.int64())
    if kinds <= {int, float} and largest <= LARGEST_EXACT_FLOAT:
        return pa.field(name, pa.float64())
    return pa.field(name, pa.string(), metadata=NUMBERS_AS_TEXT if kinds & {int, float} else None)


def _cells(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if kind not in (pa.string(), pa.json_()):
        return pa.array(values, kind, from_pandas=True)
    if kind == pa.string() and {*map(type, values)} <= {str, type(None)}:
        return text_cells(values)
    as_is, encode = (
        (str if kind == pa.string() else ()),
        json.JSONEncoder(ensure_ascii=False).encode,
    )
    texts = [
        None
        if value is None or value != value
        else value
        if isinstance(value, as_is)
        else encode(value)
        for value in values
    ]
    return text_cells(texts).cast(kind)
