"""The work of filling a table on disk, in pieces that each leave a receipt and can be redone."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from itertools import count, groupby, pairwise
from typing import Self

from pydantic import BaseModel

from sketchfill.engine.encoding import fill_type
from sketchfill.engine.filling import needed_columns
from sketchfill.engine.plan import Plan
from sketchfill.engine.settings import Settings
from sketchfill.engine.tables.arranged import Arranged, Cuts
from sketchfill.engine.tables.cells import write_cells
from sketchfill.engine.tables.chunks import Batch, Stretch, cut, whole
from sketchfill.engine.tables.dataset import Dataset, Part
from sketchfill.engine.tables.formats import format_of
from sketchfill.engine.tables.history import Preceded, preceded
from sketchfill.engine.tables.ledger import Ledger
from sketchfill.engine.tables.misfits import Misfit, fitted, misfits
from sketchfill.engine.tables.obedience import disobedient
from sketchfill.engine.tables.overlay import Audit, Overlay
from sketchfill.engine.tables.slices import Slice
from sketchfill.engine.tables.source import selected
from sketchfill.engine.tables.staging import Stage
from sketchfill.engine.tables.sweeps import Sweep, sweeps
from sketchfill.engine.tables.tally import Tally, total

WHOLE_CELLS, SLICE_CELLS = 2**23, 2**22
SHARE_ROWS = 2**17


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
    past = dataset.history and dataset.history.stamps
    return sha256(f"{state}{past}{plan.model_dump_json()}".encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Job:
    dataset: Dataset
    plan: Plan
    names: tuple[str, ...]
    settings: Settings
    stage: Stage
    misfits: tuple[Misfit, ...]

    @classmethod
    def of(
        cls, dataset: Dataset, plan: Plan, names: tuple[str, ...], settings: Settings, stage: Stage
    ) -> Self:
        schema = selected(preceded(dataset, settings).schema, names)
        odd = (each for part in dataset.parts for each in misfits(part.file, part.start, schema))
        return cls(dataset, plan, names, settings, stage, tuple(odd))

    @property
    def source(self) -> Preceded:
        return preceded(self.dataset, self.settings)

    @cached_property
    def _ledger(self) -> Ledger:
        return self.stage.ledger

    @cached_property
    def needed(self) -> list[str]:
        return needed_columns(self.plan, self.names)

    @cached_property
    def sweeps(self) -> list[Sweep]:
        """None, unless rules read other rows of a table that is too large to be held whole."""
        cells = (self.source.rows - self.source.first) * len(self.needed)
        windowed = any(rule.across_rows for rule in self.plan.rules)
        # An estimate from neighbouring rows needs them all, in the table's order.
        in_one_piece = cells <= WHOLE_CELLS or self.plan.estimators.across_rows
        if in_one_piece or not (self.names and windowed):
            return []
        return sweeps(self.plan, self.names, self.dataset.holes())

    def stretches(self) -> list[Stretch]:
        """The chunks, where they need no sweep."""
        if not self.names or self.sweeps:
            return []
        if self.plan.across_rows:
            return [whole(self.source)]
        return cut(self.dataset.edges, len(self.needed), self.settings.chunk_rows)

    def shares(self) -> list[list[Part]]:
        """The files to write, with small ones together, since a task has a cost of its own."""
        shares = groupby(self.dataset.parts, key=lambda part: part.start // SHARE_ROWS)
        return [list(parts) for _, parts in shares]

    def around(self, start: int, stop: int) -> Self:
        """The job without the files that these rows are not in, since it is sent to a worker."""
        return replace(self, dataset=self.dataset.around(start, stop))

    def arrange(self, number: int) -> list[Slice]:
        sweep = self.sweeps[number]
        schema = selected(self.source.schema, needed_columns(sweep.plan, sweep.names))
        arranged = Arranged(self.stage.folder / f"sweep {number}.parquet", sweep, schema)
        size = self.settings.chunk_rows or SLICE_CELLS // len(schema)
        cuts = self.stage.once(f"sweep {number}", Cuts, lambda: arranged.write(self.source, size))
        return [Slice(arranged, *pair, cuts.ends) for pair in pairwise(cuts.places)]

    def fill(self, chunk: Stretch | Slice) -> Patched:
        plan, names = self.plan, self.names
        if isinstance(chunk, Slice):
            sweep = chunk.arranged.sweep
            plan, names, batches = sweep.plan, sweep.names, chunk.batches()
        elif plan.across_rows:
            batches = chunk.batches(self.source, self.needed)
        else:
            batches = chunk.holed(self.source, self.needed, names)

        def fill(number: int, batch: Batch) -> Patched:
            patches = batch.patches(plan, names)
            misses = disobedient(batch.table, batch.rows, patches, plan)
            owned = fitted(batch.owned(patches), self.misfits)
            self.stage.ledger.save(f"{chunk.name} {number}", owned)
            return Patched(tallies=tuple(map(Tally.of, owned)), disobedient=misses)

        return self.stage.once(
            chunk.name, Patched, lambda: Patched.total([*map(fill, count(), batches)])
        )

    def write(self, part: Part, filled: Iterable[str]) -> Written:
        staged, name = self.stage.file(part), self.stage.name(part)
        stored = [column for column in filled if column in part.file.schema.names]
        kinds = {column: self.dataset.schema.field(column).type for column in stored}
        types = {column: fill_type(self.plan.columns[column], kinds[column]) for column in kinds}
        overlay = Overlay(types, self._ledger.reader(part.start), self.settings.mark)

        def write() -> Written:
            with staged.create() as sink:
                audit = format_of(name).write(part.file, overlay, sink, name)
            rows, same_schema = format_of(name).inspect(staged, part.file, overlay, name)
            return Written(audit=audit, rows=rows, same_schema=same_schema)

        return self.stage.once(f"file {part.index}", Written, write, again=not staged.exists())

    def record(self, names: Iterable[str]) -> None:
        """Write the cells of these columns."""
        if self.stage.cells.exists():
            return
        wanted, pages = set(names), self.stage.ledger.pages(self.dataset.rows)
        with self.stage.cells.create() as sink:
            write_cells(([each for each in page if each.column in wanted] for page in pages), sink)
