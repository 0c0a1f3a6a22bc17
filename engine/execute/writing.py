"""Write the output's files with the patches laid on, and read them back."""

from collections.abc import Sequence
from itertools import groupby

import pyarrow as pa
from pydantic import BaseModel

from sketchfill.engine.data.encoding import fill_type
from sketchfill.engine.errors import InvalidOutputError
from sketchfill.engine.execute.job import Job
from sketchfill.engine.execute.patch_store import PatchStore
from sketchfill.engine.execute.read_back import read_back
from sketchfill.engine.io.dataset import Dataset, Part
from sketchfill.engine.io.formats import PARQUET, format_of, stored
from sketchfill.engine.io.overlay import Audit, Overlay
from sketchfill.engine.io.parquet.file import ParquetFile

SHARE_ROWS = 2**17


class Written(BaseModel, frozen=True):
    """One output file, as it was found when it was read back."""

    audit: Audit
    rows: int
    same_schema: bool


def shares(dataset: Dataset) -> list[list[Part]]:
    """The files to write, with small ones together, since a task has a cost of its own."""
    grouped = groupby(dataset.parts, key=lambda part: part.start // SHARE_ROWS)
    return [list(parts) for _, parts in grouped]


def write_parts(job: Job, parts: Sequence[Part], filled: Sequence[str]) -> list[Written]:
    """Stage these files. `filled` names the columns that have fills."""
    patches = job.stage.patches
    return [_write(job, part, filled, patches) for part in parts]


def _write(job: Job, part: Part, filled: Sequence[str], patches: PatchStore) -> Written:
    staged, name = job.stage.file(part), job.stage.name(part)
    present = [column for column in filled if column in part.file.schema.names]
    kinds = {column: job.dataset.schema.field(column).type for column in present}
    types = {column: fill_type(job.plan.columns[column], kinds[column]) for column in kinds}
    overlay = Overlay(types, patches.reader(part.start), job.settings.mark)

    def write() -> Written:
        target, (file, laid) = format_of(name), stored(part.file, overlay)
        if isinstance(file, ParquetFile) and target is not PARQUET:
            file = file.with_every_digit()
        with staged.create() as sink:
            target.write(file, laid, sink, name)
        try:
            rows, same_schema = target.inspect(staged, file, laid, name)
            comparable = same_schema and rows == file.rows
            audit = read_back(staged, name, file, laid) if comparable else Audit()
        except (OSError, ValueError, pa.ArrowNotImplementedError) as error:
            staged.remove()
            raise InvalidOutputError(
                f"The output was not published, since {name} cannot be read back: {error}"
            ) from error
        return Written(audit=audit, rows=rows, same_schema=same_schema)

    return job.stage.once(f"file {part.index}", Written, write, again=not staged.exists())
