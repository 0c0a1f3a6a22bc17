"""Look up in the references the keys that a run has itself filled exactly."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from sketchfill.engine.estimate.estimators import Estimators
from sketchfill.engine.execute.fill import Filler, fill_chunk
from sketchfill.engine.io.batches import Batch, Stretch
from sketchfill.engine.io.history import WithHistory
from sketchfill.engine.io.overlay import patched
from sketchfill.engine.io.patches import Method, Patch, picked
from sketchfill.engine.io.source import BATCH_ROWS
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.references.joined_table import join_again
from sketchfill.engine.references.reference import References
from sketchfill.engine.sampling.profile import TableProfile


def with_filled_keys(
    profile: TableProfile, update: PlanUpdate, references: References
) -> TableProfile:
    """The profile to fill the table with, once it is settled which rules are in force."""
    # A rule across rows would need the table sorted once more.
    verdicts = [each for each in update.in_force if not each.rule.across_rows]
    plan = update.plan.with_rules([each.rule for each in verdicts], ())
    plan = plan.model_copy(update={"estimators": Estimators()})
    given = {name for name in profile.holes if any(r.exact and r.gives(name) for r in plan.rules)}
    read = (each for name, each in profile.joined.definitions.items() if name in update.plan.inputs)
    joins = {each.join for each in read if given & {match.own for match in each.join.matches}}
    if not joins:
        return profile
    keys = sorted(given & {match.own for join in joins for match in join.matches})
    joined, rules = profile.joined, [rule.model_dump_json() for rule in plan.rules]
    # One reference may give the key to the next.
    for _ in joins:
        filled = _WithFills(joined.beside(profile.groups.source), Filler(plan, verdicts, keys))
        joined = join_again(joined, joins, filled, profile.columns, references, rules)
    return replace(profile, joined=joined)


@dataclass(frozen=True)
class _WithFills:
    """A table with those fills of some columns that are exact and have no error at all."""

    source: WithHistory
    filler: Filler

    @property
    def schema(self) -> pa.Schema:
        return self.source.schema

    @property
    def rows(self) -> int:
        return self.source.rows

    def holes(self) -> dict[str, int]:
        return self.source.holes()

    def read(
        self, names: Sequence[str], start: int, stop: int, size: int = BATCH_ROWS
    ) -> Iterator[pa.Table]:
        read = sorted({*names, *self.filler.needed})
        for batch in Stretch(start, stop, size).batches(self.source, read):
            fills = [*self._fills(batch)]
            yield pa.table(
                {n: patched(batch.table[n], [p for p in fills if p.column == n]) for n in names}
            )

    def _fills(self, batch: Batch) -> Iterator[Patch]:
        """With their rows counted from the batch's first."""
        holed = batch.with_holes(self.filler.names)
        for patch in fill_chunk(holed.table, self.filler, holed.rows) if len(holed.rows) else ():
            if patch.method is Method.FORMULA and patch.error is not None:
                sure = picked(patch, patch.error == 0)
                yield replace(sure, rows=sure.rows - batch.rows[0])
