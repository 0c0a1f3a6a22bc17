"""Whether a column's fills can be trusted, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from sketchfill.engine.evaluation.breakdown import Breakdown
from sketchfill.engine.evaluation.scores import Case, MethodScore
from sketchfill.engine.io.patches import Method
from sketchfill.engine.report.findings import Level
from sketchfill.engine.rules.agreement import too_many
from sketchfill.engine.wording import amount, counted

# A few hidden cells always share a row with a real hole, which no rule can help.
EXACT_COLUMN_SHARE = 0.8
# When a few cells explain a poor score, the verdict says so.
NOTABLE_R2, MOST_OF_THE_ERROR = 0.001, 0.5
LEVELS: dict[str, Level] = {
    "Exact": "fine",
    "Mostly exact": "fine",
    "Exact in part": "check",
    "Approximate": "check",
    "Estimated": "check",
    "No better than guessing": "act",
    "Its rule is unreliable": "act",
    "Not filled": "act",
}


@dataclass(frozen=True)
class ColumnVerdict:
    name: str
    scores: Sequence[MethodScore]
    """The method that is judged, and then the baselines, of which the mean is the last."""
    breakdown: Breakdown

    @property
    def title(self) -> str:
        own, cells = self.scores[0], self.breakdown.cells
        exact, approximate, estimated = (cells[m] for m in Method if m is not Method.UNFILLED)
        if not own.filled:
            return "Not filled"
        if too_many(self.breakdown.wrong_formulas, exact):
            return "Its rule is unreliable"
        if exact >= EXACT_COLUMN_SHARE * own.cells:
            return "Mostly exact" if approximate or estimated else "Exact"
        if exact >= approximate + estimated:
            return "Exact in part"
        if not self._beats_the_mean:
            return "No better than guessing"
        return "Approximate" if approximate >= estimated else "Estimated"

    @property
    def level(self) -> Level:
        return LEVELS[self.title]

    @property
    def reasons(self) -> str:
        """What the verdict rests on. It holds no text from the table."""
        return " ".join(self._sentences())

    @property
    def _beats_the_mean(self) -> bool:
        own, mean = self.scores[0], self.scores[-1]
        if own.rmse is None or mean.rmse is None:
            return own.accuracy / own.filled > mean.accuracy
        return own.rmse < mean.rmse

    def _sentences(self) -> Iterator[str]:
        own, mean, seen = self.scores[0], self.scores[-1], self.breakdown
        right, filled = sum(seen.right.values()), own.cells - seen.cells[Method.UNFILLED]
        hidden = counted(own.cells, "hidden cell")
        if not filled:
            yield f"None of its {hidden} got a value."
            return
        if right == own.cells:
            yield f"Of {hidden}, all came back right."
        else:
            got = "all" if filled == own.cells else f"{filled:,}"
            yield f"Of {hidden}, {got} got a value, and {right:,} the right one."
        if seen.cells[Method.FORMULA] < filled / 2:
            if own.rmse is not None and mean.rmse is not None:
                yield f"The RMSE is {amount(own.rmse)}, and the mean's is {amount(mean.rmse)}."
            if own.rmse is None or mean.accuracy > own.accuracy:
                guess = "commonest value" if own.rmse is None else "mean"
                yield f"The {guess} is right in {round(mean.accuracy * mean.cells):,}."
        if seen.expected_right is not None:
            real = seen.right[Method.ESTIMATE] / seen.cells[Method.ESTIMATE]
            yield f"The estimates claimed {seen.expected_right:.0%} right, and {real:.0%} were."
        if seen.wrong_formulas:
            wrong = counted(seen.wrong_formulas, "fill")
            yield f"{wrong} labelled formula did not match the table."
        yield from self._outliers()

    def _outliers(self) -> Iterator[str]:
        r2, seen = self.scores[0].r2, self.breakdown
        if seen.disputed and seen.few_disputed:
            rows = counted(seen.disputed, "row breaks", "rows break")
            yield f"{rows} a rule that holds elsewhere, so a cell there is probably wrong."
            if r2 is not None and (without := seen.r2_undisputed) and without - r2 > NOTABLE_R2:
                yield f"That takes R² from {without:.3f} down to {r2:.3f}."
        elif r2 is not None and r2 < 0 and seen.worst_share > MOST_OF_THE_ERROR:
            yield f"One cell accounts for {seen.worst_share:.0%} of the squared error."


def verdicts(case: Case) -> list[ColumnVerdict]:
    """The most trustworthy first."""
    columns = ((name, list(own)) for name, own in groupby(case.scores, lambda score: score.column))
    found = [
        ColumnVerdict(name, scores, scores[0].breakdown)
        for name, scores in columns
        if name is not None and scores[0].breakdown
    ]
    return sorted(found, key=lambda verdict: [*LEVELS].index(verdict.title))
