"""Whether filled rows obey the exact rules, alone and together with the rows beside them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from sketchfill.engine.data.arrays import Ints, Mask
from sketchfill.engine.formula.evaluate import Arrangement, Evaluator, reaches
from sketchfill.engine.formula.tree import Call, Number, Over, names, windows
from sketchfill.engine.rules.agreement import compare
from sketchfill.engine.rules.chain import Chain, Doubt
from sketchfill.engine.rules.check import hits_and_misses
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.rules.verify import Verdict

# A column that reaches one of these, and no further, is taken for a share or a percentage.
WHOLES = (1, 100)


@dataclass(frozen=True, eq=False)
class LinkedRows:
    """Blocks of rows whose holes must be filled together, because a rule ties them.

    The rows between two known values of a running total are one block, and so is a group whose
    total is known. Any other row is a block by itself.
    """

    chain: Chain
    across: Sequence[Verdict]
    block: Ints
    """The block of each row."""

    @classmethod
    def of(cls, chain: Chain) -> Self:
        across = [v for v in chain.verdicts if v.rule.exact and _links_rows(v.rule)]
        pairs = [np.column_stack(pair) for v in across for pair in _links(chain, v.rule)]
        rows = len(chain.observed)
        if not any(map(len, pairs)):
            return cls(chain, (), np.arange(rows))
        from scipy.sparse import coo_array, csgraph

        first, second = np.concatenate(pairs).T
        graph = coo_array((np.ones(len(first)), (first, second)), shape=(rows, rows))
        return cls(chain, across, csgraph.connected_components(graph, directed=False)[1])

    def constrains(self, name: str) -> bool:
        """Whether any rule reads or gives this column."""
        return any(name in verdict.rule.names for verdict in self.chain.verdicts)

    def among(self, index: Ints, others: Ints) -> Ints:
        """Those of these rows that share a block with any of the others."""
        return index[np.isin(self.block[index], self.block[others])]

    def broken(self, index: Ints) -> Mask:
        """Which of these rows are in a block that breaks a rule, if every fill is taken as true."""
        whole = Evaluator(self.chain.frame)
        members = self.among(np.arange(len(self.block)), index) if self.across else index
        missed = breaking(self.chain, rows := whole.at(members)) | _impossible(self.chain, members)
        if not self.across:
            return missed
        for verdict in self.across:
            refused = verdict.refuses(self.chain.for_scope(verdict, rows))
            missed |= compare(rows, verdict.rule.tree, verdict.rule.rounding).missed & ~refused
        return np.isin(self.block[index], self.block[members[missed]])


def _impossible(chain: Chain, index: Ints) -> Mask:
    """Which rows have a fill that its column cannot hold: a negative amount, a share over 100%."""
    impossible = np.zeros(len(index), dtype=bool)
    for name in chain.errors:
        column = chain.observed.columns[name]
        if column.kind.is_amount and column.bounds and column.bounds[0] >= 0:
            values, high = chain.frame[name][index], column.bounds[1]
            outside = (values < 0) | ((values > high) & (high in WHOLES))
            impossible |= outside & np.isnan(chain.observed[name][index])
    return impossible


def _links_rows(rule: Rule) -> bool:
    """Whether it reads other rows, and only at a fixed distance or as a whole group."""
    return rule.across_rows and all(
        _distance(window) or reaches(window) == {"group"} for window in windows(rule.expression)
    )


def _distance(window: Call) -> int | None:
    if window.function != "lag" or windows(window.args[0]):
        return None
    return int(steps.value) if isinstance(steps := window.args[-1], Number) else 1


def _links(chain: Chain, rule: Rule) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of rows that one of the rule's windows ties through a cell that is still empty."""
    for window in windows(rule.expression):
        rows = chain.evaluator().arranged(window.over or Over())
        empty = np.zeros(len(chain.observed), dtype=bool)
        for name in names(window.args[0]) if window.args else ():
            empty[chain.left(name)] = True
        if distance := _distance(window):
            later = rows.before(holes := np.flatnonzero(empty), -distance)
            yield holes[later >= 0], later[later >= 0]
        else:
            holed = rows.total(np.maximum, empty[rows.index].astype(float)) > 0
            yield rows.index[holed], rows.index[rows.starts[rows.group[holed]]]


def doubt_broken_rows(chain: Chain) -> None:
    """Take the exact label from fills in a row that breaks a rule, or next to one in a window."""
    filled = {name: chain.holes[name] for name in chain.errors}
    sure = {n: h.index[(h.doubt == Doubt.NONE) & (h.step >= 0)] for n, h in filled.items()}
    if not any(map(len, sure.values())):
        return
    whole, broken = chain.evaluator(certain=True), np.zeros(len(chain.observed), dtype=bool)
    touched = np.zeros(len(broken), dtype=bool)
    for index in sure.values():
        touched[index] = True
    rows, affected = whole.at(index := np.flatnonzero(touched)), []
    broken[index] = breaking(chain, rows)
    for verdict in chain.verdicts:
        if not ((rule := verdict.rule).exact and rule.across_rows):
            continue
        broken |= (missed := compare(whole, rule.tree, rule.rounding).missed)
        own = [number for number, step in enumerate(chain.steps) if step.rule is rule]
        for name in rule.names & filled.keys():
            holes = filled[name]
            theirs = holes.index[np.isin(holes.step, own)]
            affected.append((name, theirs[_affected(chain, whole, rule, name, missed)[theirs]]))
    for name, doubtful in [*affected, *((n, places[broken[places]]) for n, places in sure.items())]:
        chain.doubt(name, doubtful, Doubt.BREAKS)


def breaking(chain: Chain, rows: Evaluator) -> Mask:
    """Which rows break an exact rule within a row, inside that rule's scope."""
    broken = np.zeros(rows.size, dtype=bool)
    for verdict in chain.verdicts:
        if not (rule := verdict.rule).exact or rule.across_rows:
            continue
        if len(missed := hits_and_misses(rows, rule)[1]):
            broken[missed] |= ~verdict.refuses(rows)[missed]
    return broken


def _affected(chain: Chain, whole: Evaluator, rule: Rule, name: str, missed: Mask) -> Mask:
    affected = np.zeros(len(missed), dtype=bool)
    for over in rule.windows:
        rows = whole.arranged(over)
        if "group" in reaches(rule.expression):
            affected[rows.index] |= _unproven_groups(chain, rule, rows, missed)
        else:
            affected[rows.index] |= _runs_beside(rows, chain.observed.holes(name), missed)
    return affected


def _unproven_groups(chain: Chain, rule: Rule, rows: Arrangement, missed: Mask) -> Mask:
    """Groups that break the rule, and those at the table's ends that nothing shows to be whole."""
    hit = compare(Evaluator(chain.observed), rule.tree, rule.rounding).hit
    ends = np.isin(rows.group, rows.group[rows.rank[[0, -1]]])
    shown, fails = (
        rows.total(np.maximum, mask[rows.index].astype(float)) > 0 for mask in (hit, missed)
    )
    return fails | (ends & ~shown)


def _runs_beside(rows: Arrangement, holes: Mask, missed: Mask) -> Mask:
    """Each run of holes that holds or touches a miss: it does not lead to the next known value."""
    hole, miss = holes[rows.index], missed[rows.index]
    inside = rows.place[1:] > 0
    near = miss.copy()
    near[1:] |= miss[:-1] & inside
    near[:-1] |= miss[1:] & inside
    # The wrong cell may be the one before the miss, and a hole be worked back from it.
    near[:-2] |= miss[2:] & inside[1:] & inside[:-1]
    run = np.cumsum(~hole | (rows.place == 0))
    return hole & np.isin(run, run[hole & near])
