"""The work of filling a table on disk, in pieces that each leave a receipt and can be redone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from typing import Self

from pydantic import BaseModel

from sketchfill.engine.encoding import fill_type
from sketchfill.engine.filling import fill_chunk, needed_columns
from sketchfill.engine.plan import Plan
from sketchfill.engine.settings import Settings
from sketchfill.engine.tables.cells import write_cells
from sketchfill.engine.tables.chunks import Stretch, across_rows, chunk_size, cut
from sketchfill.engine.tables.dataset import Dataset, Part
from sketchfill.engine.tables.formats import format_of
from sketchfill.engine.tables.obedience import disobedient
from sketchfill.engine.tables.overlay import Audit, Overlay
from sketchfill.engine.tables.staging import Stage
from sketchfill.engine.tables.tally import Tally, total


class Patched(BaseModel, frozen=True):
    """What became of the holes of one chunk, or of several."""

    tallies: tuple[Tally, ...] = ()
    disobedient: int = 0

    @classmethod
    def total(cls, receipts: Sequence[Self]) -> Self:
        return cls(
            tallies=total(tally for receipt in receipts for tally in receipt.tallies),
            disobedient=sum(receipt.disobedient for receipt in receipts),
        )


class Written(BaseModel, frozen=True):
    """One output file, as it was found when it was opened again."""

    audit: Audit
    rows: int
    same_schema: bool


def fingerprint(dataset: Dataset, plan: Plan, names: Iterable[str], settings: Settings) -> str:
    """All that the output depends on."""
    options = settings.model_dump_json(exclude={"dask", "workers"})
    state = (version("sketchfill"), dataset.place, dataset.stamps, sorted(names), options)
    return sha256(f"{state}{plan.model_dump_json()}".encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Job:
    dataset: Dataset
    plan: Plan
    names: tuple[str, ...]
    settings: Settings
    stage: Stage

    @property
    def needed(self) -> list[str]:
        return sorted(needed_columns(self.plan, self.names))

    def chunks(self) -> list[Stretch]:
        rows = self.dataset.rows
        if not self.names:
            return []
        if across_rows(self.plan):
            return [Stretch(0, rows, rows)]
        return cut(self.dataset.edges, chunk_size(len(self.needed), self.settings.chunk_rows))

    def around(self, start: int, stop: int) -> Self:
        return replace(self, dataset=self.dataset.around(start, stop))

    def fill(self, chunk: Stretch) -> Patched:
        receipt = self.stage.receipt(chunk.name)
        if receipt.exists():
            return Patched.model_validate_json(receipt.read_bytes())
        batches = []
        for table, rows in chunk.batches(self.dataset, self.needed):
            patches = fill_chunk(table, self.plan, self.names, rows)
            self.stage.ledger.save(str(rows[0]), patches)
            misses = disobedient(table, rows, patches, self.plan)
            batches.append(Patched(tallies=tuple(map(Tally.of, patches)), disobedient=misses))
        patched = Patched.total(batches)
        receipt.write_bytes(patched.model_dump_json().encode())
        return patched

    def write(self, part: Part, filled: Iterable[str]) -> Written:
        staged, receipt = self.stage.file(part), self.stage.receipt(f"file {part.index}")
        if receipt.exists() and staged.exists():
            return Written.model_validate_json(receipt.read_bytes())
        kinds = {name: self.dataset.schema.field(name).type for name in filled}
        types = {name: fill_type(self.plan.columns[name], kind) for name, kind in kinds.items()}
        overlay = Overlay(types, self.stage.ledger.reader(part.start), self.settings.mark)
        name = self.stage.name(part)
        with staged.create() as sink:
            audit = format_of(name).write(part.file, overlay, sink, name)
        rows, same_schema = format_of(name).inspect(staged, part.file, overlay)
        written = Written(audit=audit, rows=rows, same_schema=same_schema)
        receipt.write_bytes(written.model_dump_json().encode())
        return written

    def record(self, names: Iterable[str]) -> None:
        """Write the cells of these columns."""
        if self.stage.cells.exists():
            return
        wanted, pages = set(names), self.stage.ledger.pages(self.dataset.rows)
        with self.stage.cells.create() as sink:
            write_cells(([each for each in page if each.column in wanted] for page in pages), sink)
