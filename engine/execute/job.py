"""The work on a table on disk, in pieces that each leave a receipt and can be redone.

Every row is checked before any hole is filled, since a miss anywhere can change a label. The check
sets the rows with holes aside, so that filling need not read the table again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from importlib.metadata import version
from itertools import count, groupby, pairwise
from typing import Self

import pyarrow as pa
from pydantic import BaseModel

from sketchfill.engine.execute import violations
from sketchfill.engine.execute.cells import write_cells
from sketchfill.engine.execute.checking import (
    WHOLE_CELLS,
    Placeholders,
    all_placeholders,
    check_batches,
)
from sketchfill.engine.execute.chunks import cut, fill_batch
from sketchfill.engine.execute.fill import Filler
from sketchfill.engine.execute.set_aside import load_table, read_aside, save_table, setting_aside
from sketchfill.engine.execute.slices import Slice
from sketchfill.engine.execute.sorted_copy import Cuts, SortedCopy
from sketchfill.engine.execute.sorted_passes import SortedPass, sorted_passes
from sketchfill.engine.execute.staging import Stage
from sketchfill.engine.execute.tally import Tally, total
from sketchfill.engine.io.batches import Batch, Stretch, gathered, whole
from sketchfill.engine.io.dataset import Dataset
from sketchfill.engine.io.destination import CELLS
from sketchfill.engine.io.history import WithHistory, with_history
from sketchfill.engine.io.patches import Patch
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.schema_mismatch import SchemaMismatch, cast_to_files, mismatches
from sketchfill.engine.io.source import selected
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.references.joined_table import NOTHING_JOINED, JoinedColumns
from sketchfill.engine.rules.check import CheckedRows, Observed
from sketchfill.engine.settings import Settings

Chunk = Stretch | Slice

SLICE_CELLS = 2**22
# How many workers a Dask cluster is taken to have, unless the settings say.
CLUSTER_WORKERS = 8
# Beyond this share of the rows, setting aside those with holes costs more than reading them again.
MAX_SET_ASIDE = 0.3
MAX_HELD_VIOLATIONS = 2**18
CHECKS = "checks"


class Checked(BaseModel, frozen=True):
    """That a chunk has been checked."""

    placeholders: Placeholders = {}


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


def digest(*state: object) -> str:
    return sha256(repr(state).encode()).hexdigest()[:16]


def check_key(
    dataset: Dataset, checked: Plan, settings: Settings, joined: JoinedColumns = NOTHING_JOINED
) -> str:
    """All that the check of these rules depends on."""
    options = settings.model_dump_json(exclude={"dask", "workers"})
    rules = [
        (r.formula, r.rounded, r.units, [t.digest for t in r.tables.values()])
        for r in checked.rules
    ]
    past = dataset.history and dataset.history.stamps
    rows = (dataset.place, dataset.stamps, past, joined.version)
    return digest(version("sketchfill"), rows, options, checked.columns, rules)


@dataclass(frozen=True, eq=False)
class Job:
    """The check of a plan's rules, or the filling of a table from a plan."""

    dataset: Dataset
    filler: Filler
    read: tuple[str, ...]
    """The columns that a check reads, and that a sorted copy therefore holds."""
    settings: Settings
    stage: Stage
    mismatches: tuple[SchemaMismatch, ...]
    joined: JoinedColumns

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        filler: Filler,
        read: Iterable[str],
        settings: Settings,
        stage: Stage,
        joined: JoinedColumns = NOTHING_JOINED,
    ) -> Self:
        schema = selected(with_history(dataset, settings).schema, filler.names)
        odd = (each for part in dataset.parts for each in mismatches(part.file, part.start, schema))
        return cls(
            dataset,
            filler,
            tuple(sorted({*read, *filler.needed})),
            settings,
            stage,
            tuple(odd),
            joined,
        )

    @property
    def plan(self) -> Plan:
        return self.filler.plan

    @property
    def names(self) -> Sequence[str]:
        return self.filler.names

    @property
    def source(self) -> WithHistory:
        return self.joined.beside(with_history(self.dataset, self.settings))

    @property
    def checks(self) -> Stage:
        """Where the check leaves its work. The violations are its patches."""
        return replace(self.stage, key=f"{self.stage.key}/{CHECKS}")

    @cached_property
    def passes(self) -> list[SortedPass]:
        """None, unless rules read other rows of a table that is too large to be held whole."""
        cells = (self.source.rows - self.source.first) * len(self.read)
        windowed = any(rule.across_rows for rule in self.plan.rules)
        # An estimate from neighbouring rows needs them all, in the table's order.
        if cells <= WHOLE_CELLS or self.plan.estimators.across_rows or not windowed:
            return []
        return sorted_passes(self.plan, self.names, self.dataset.holes())

    def stretches(self) -> list[Stretch]:
        """The chunks, where the rows need no sorting."""
        if self.passes:
            return []
        if self.plan.across_rows:
            return [whole(self.source)]
        usual = CLUSTER_WORKERS if self.settings.dask else pa.cpu_count()
        workers = self.settings.workers or usual
        return cut(self.dataset.edges, len(self.read), self.settings.chunk_rows, workers)

    def around(self, start: int, stop: int) -> Self:
        """The job without the files that these rows are not in, since it is sent to a worker."""
        return replace(self, dataset=self.dataset.around(start, stop))

    def sort(self, number: int) -> list[Slice]:
        sorted_pass, schema = self.passes[number], selected(self.source.schema, self.read)
        name = f"sorted {digest(sorted_pass.layout, self.read)}"
        copy = SortedCopy(self.checks.folder / f"{name}.parquet", sorted_pass, schema)
        size = self.settings.chunk_rows or SLICE_CELLS // len(schema)
        cuts = self.checks.once(name, Cuts, lambda: copy.write(self.source, size))
        return [Slice(copy, *pair, cuts.ends) for pair in pairwise(cuts.places)]

    def check(self, chunk: Chunk, rows: int, set_aside: bool) -> Checked:
        """Check one chunk of a table that has so many rows."""
        if isinstance(chunk, Slice):
            rules, batches = chunk.copy.sorted_pass.checked, chunk.batches()
        else:
            rules, batches = self.plan.rules, chunk.batches(self.source, self.read)
        placeholders, holed = list[Placeholders](), self._set_aside(chunk)

        def checks(keep: Callable[[Batch], Batch]) -> Iterator[CheckedRows]:
            broken, files = list[Patch](), count()
            for done in check_batches(map(keep, batches), rules, self.plan.columns, rows):
                placeholders.append(done.placeholders)
                broken += done.violations
                if sum(len(patch.rows) for patch in broken) > MAX_HELD_VIOLATIONS:
                    self.checks.patches.save(f"{chunk.name} {next(files)}", broken)
                    broken = []
                yield done.check
            self.checks.patches.save(f"{chunk.name} {next(files)}", broken)

        def check() -> Checked:
            with setting_aside(holed, self.names if set_aside else ()) as keep:
                save_table(self._kept(chunk), CheckedRows.merged(checks(keep)).to_arrow())
            return Checked(placeholders=all_placeholders(placeholders))

        return self.checks.once(chunk.name, Checked, check)

    def mark_checked(self) -> None:
        (self.checks.folder / "done").write_bytes(b"")

    def is_checked(self) -> bool:
        return (self.checks.folder / "done").exists()

    def worth_setting_aside(self) -> bool:
        holes = sum(self.dataset.holes()[name] for name in self.names)
        return not self.plan.across_rows and 0 < holes <= MAX_SET_ASIDE * self.dataset.rows

    def observed(self, chunks: Sequence[Chunk]) -> list[Observed]:
        """What the check of all these chunks found about each rule."""
        found = dict[str, CheckedRows]()
        for _, alike in groupby(chunks, lambda c: c.copy if isinstance(c, Slice) else None):
            kept = (load_table(self._kept(chunk)) for chunk in alike)
            check = CheckedRows.merged(
                CheckedRows.from_arrow(table, self.plan.columns) for table in kept
            )
            found |= dict.fromkeys(check.counts, check)
        return [found[rule.formula].observed(rule) for rule in self.plan.rules]

    def _kept(self, chunk: Chunk) -> Place:
        return self.checks.folder / "kept" / f"{chunk.name}.arrows"

    def _set_aside(self, chunk: Chunk) -> Place:
        return self.checks.folder / "holes" / f"{chunk.name}.arrows"

    def clear_other_plans_work(self) -> None:
        """Keep what an earlier run has filled and written only if it came from this very plan."""
        key = digest(self.plan.model_dump_json(), self.names)
        if not (marker := self.stage.folder / f"plan {key}").exists():
            for entry in self.stage.folder.entries():
                if entry.name != CHECKS:
                    entry.remove()
            marker.write_bytes(b"")

    def fill(self, chunk: Chunk) -> Patched:
        filler = self.filler
        if isinstance(chunk, Slice):
            filler = filler.narrowed(chunk.copy.sorted_pass.plan, chunk.copy.sorted_pass.names)
            batches = chunk.batches()
        elif self.plan.across_rows:
            batches = chunk.batches(self.source, filler.needed)
        elif holed := read_aside(self._set_aside(chunk), filler.needed):
            batches = gathered(holed, 2 * chunk.size)
        else:
            batches = chunk.batches_with_holes(self.source, filler.needed, filler.names)

        def fill(number: int, batch: Batch) -> Patched:
            patches, wrong = fill_batch(batch, filler)
            patches = cast_to_files(patches, self.mismatches)
            self.stage.patches.save(f"{chunk.name} {number}", patches)
            return Patched(tallies=tuple(map(Tally.of, patches)), disobedient=wrong)

        patched = self.stage.once(
            chunk.name, Patched, lambda: Patched.total([*map(fill, count(), batches)])
        )
        # If they go soon, the system need never write them to its disk.
        self._set_aside(chunk).remove()
        return patched

    def record(self, names: Iterable[str]) -> None:
        """Write the violations, and the cells of these columns."""
        if not (broken := self.stage.side / violations.FILE).exists():
            with broken.create() as sink:
                pages = self.checks.patches.pages(self.dataset.rows)
                violations.write_violations(pages, self.plan.rules, sink)
        if not (cells := self.stage.side / CELLS).exists():
            wanted, pages = set(names), self.stage.patches.pages(self.dataset.rows)
            with cells.create() as sink:
                write_cells(([p for p in page if p.column in wanted] for page in pages), sink)
