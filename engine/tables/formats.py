"""Which reader opens a file, and which writer writes one."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from sketchfill.engine.errors import InputError
from sketchfill.engine.settings import Settings
from sketchfill.engine.tables.overlay import Audit, Overlay
from sketchfill.engine.tables.parquet.file import ParquetFile
from sketchfill.engine.tables.parquet.writer import inspect_parquet, write_parquet
from sketchfill.engine.tables.place import Place
from sketchfill.engine.tables.source import File


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    open: Callable[[Place, Settings], File]
    write: Callable[[File, Overlay, pa.NativeFile, str], Audit]
    """Stream a file, with its patches laid on, into the sink that will have this name."""
    inspect: Callable[[Place, File, Overlay], tuple[int, bool]]
    """Open what was written: how many rows it has, and whether its columns are the right ones."""


PARQUET = Format(
    (".parquet", ".parq", ".pq"),
    lambda place, settings: ParquetFile.open(place),
    lambda file, overlay, sink, name: write_parquet(file, overlay, sink),
    inspect_parquet,
)
FORMATS = (PARQUET,)
FOREIGN = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".orc", ".avro", ".feather", ".arrow")


def format_of(name: str) -> Format:
    """The format that a file's name gives. Hive and others write Parquet with no suffix."""
    for known in FORMATS:
        if name.lower().endswith(known.suffixes):
            return known
    if name.lower().endswith(FOREIGN):
        offered = " and ".join(known.suffixes[0] for known in FORMATS)
        raise InputError(f"{name} is in a format that is not supported. Use {offered} files.")
    return PARQUET
