"""A formula with all that lasts from one table to the next, as the plan stores it."""

from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    field_serializer,
    field_validator,
    model_validator,
)

from sketchfill.engine.data.rounding import MODES
from sketchfill.engine.formula.evaluate import Rounding
from sketchfill.engine.formula.parse import parse
from sketchfill.engine.formula.show import show
from sketchfill.engine.formula.table import Table, tables_in, with_tables
from sketchfill.engine.formula.tree import Expr, Formula, Over, calls, rewrite, windows
from sketchfill.engine.rules.conditions import Condition, Range, Region
from sketchfill.engine.rules.thresholds import Gap

# Real tables have a few mistyped cells, which must not cost a true rule its label.
EXACT_SHARE = 0.99
# Every table stretches a range a little. It takes this much to be worth rewriting a plan's file.
NOTABLE_GROWTH = 1.1


def _readable(text: str) -> str:
    parse(text)
    return text


FormulaText = Annotated[str, AfterValidator(_readable)]


class Evidence(BaseModel, frozen=True, extra="forbid"):
    """How a formula did on some rows."""

    rows: int = Field(ge=0)
    matched: int = Field(ge=0)

    @property
    def misses(self) -> int:
        return self.rows - self.matched

    @property
    def share(self) -> float:
        return self.matched / self.rows if self.rows else 0.0

    def __str__(self) -> str:
        return f"matched {self.matched:,} of {self.rows:,} rows"


class Derivation(BaseModel, frozen=True, extra="forbid"):
    """A rule solved for one of its columns."""

    formula: FormulaText
    evidence: Evidence
    """On the unseen rows that the rule matched, and where rounding leaves no doubt."""
    exact: bool
    """Whether solving adds no exceptions to those of the rule."""
    slack: float = Field(ge=0, allow_inf_nan=False)
    """The error that 99% of the unseen rows stayed within."""
    span: float = Field(ge=0, allow_inf_nan=False)
    """The range of the column's values: the only bound on a row where the rule is unproven."""
    sure_share: float = Field(ge=0, le=1)
    """The share of rows on which rounding leaves no doubt."""
    free: bool = False
    """The column showed too few values to trust its number of decimals, so fills keep theirs."""
    within: tuple[float, float] | None = None
    """For a rule with exceptions: a result outside this range is one, and is not used."""

    @property
    def column(self) -> str:
        return parse(self.formula).column


class Support(BaseModel, frozen=True, extra="forbid"):
    """What the rows that confirmed a rule looked like. Only such rows get exact fills."""

    conditions: tuple[Condition, ...] = ()
    gaps: tuple[Gap, ...] = ()
    columns: tuple[str, ...] = ()
    """The columns that were considered for conditions."""

    def outgrows(self, other: "Support") -> bool:
        """Whether it admits new kinds of row, and not just a slightly longer range."""
        earlier = {(type(each), each.tested): each for each in other.conditions}
        if self.columns != other.columns or len(self.conditions) != len(earlier):
            return True
        return any(
            _outgrows(each, earlier.get((type(each), each.tested))) for each in self.conditions
        )


def _outgrows(condition: Condition, earlier: Condition | None) -> bool:
    if isinstance(condition, Range) and isinstance(earlier, Range) and earlier.low < earlier.high:
        return condition.high - condition.low > NOTABLE_GROWTH * (earlier.high - earlier.low)
    return condition != earlier


class Rule(BaseModel, frozen=True, extra="forbid", arbitrary_types_allowed=True):
    formula: FormulaText
    evidence: Evidence
    """From its proof, on rows that it was not fitted to."""
    exact: bool
    """Whether it held, within its scope, on nearly every row of the last table."""
    proposer: str = "search"
    sketch: str = ""
    explanation: str = ""
    replaces: str | None = None
    """The formula of the rule whose place it takes, until that one has left the plan."""
    tables: dict[str, Table] = {}
    """The entries of its lookups, by the names that the formula gives them."""
    rounded: tuple[str, ...] = ()
    """The columns whose rounding is noise in this relation."""
    units: float = Field(default=0.5, ge=0, allow_inf_nan=False)
    """Half a unit for rounding, a whole one for truncation, more for a near formula."""
    modes: tuple[str, ...] = ()
    """The ways of rounding that give its column's values. None, while the rows leave that open."""
    support: Support = Support()
    exceptions: tuple[Region, ...] = ()
    """Where it was seen to fail. All other rows are its scope."""
    suspects: tuple[Region, ...] = ()
    """The rows that the last table's misses put in doubt, for uses that verify nothing."""
    derivations: tuple[Derivation, ...] = ()
    new: bool = Field(default=False, exclude=True)
    """It has been proposed, and not yet verified on any table."""

    @field_validator("tables", mode="before")
    @classmethod
    def _read_tables(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {n: t if isinstance(t, Table) else Table.from_json(n, t) for n, t in given.items()}

    @field_serializer("tables")
    def _write_tables(self, tables: dict[str, Table]) -> dict[str, Any]:
        return {name: table.to_json() for name, table in tables.items()}

    @model_validator(mode="after")
    def _is_whole(self) -> "Rule":
        for formula in (self.tree, *map(self.solved, self.derivations)):
            for table, *keys in (lookup.args for lookup in calls(formula.expr, "lookup")):
                if isinstance(table, Table) and table.name and len(table.keys) != len(keys):
                    raise ValueError(f"it has no entries for the lookup {table.name}")
        if not {*self.modes} <= {*MODES}:
            raise ValueError("it names an unknown way of rounding")
        return self

    @property
    def tree(self) -> Formula:
        return with_tables(parse(self.formula), self.tables)

    def solved(self, derivation: Derivation) -> Formula:
        return with_tables(parse(derivation.formula), self.tables)

    @property
    def column(self) -> str:
        return parse(self.formula).column

    @property
    def expression(self) -> Expr:
        return self.tree.expr

    @property
    def brief(self) -> str:
        """The formula with the first entries of its lookups, for people to read."""
        return show(self.tree, brief=True)

    @property
    def rounding(self) -> Rounding:
        return Rounding(frozenset(self.rounded), self.units)

    @property
    def names(self) -> frozenset[str]:
        """Every column that it needs."""
        solved = (parse(derivation.formula).names for derivation in self.derivations)
        return parse(self.formula).names.union(*solved)

    @property
    def tested(self) -> list[Expr]:
        """What its support and its exceptions are stated in."""
        failing = (each for region in self.exceptions for each in region.conditions)
        return list(dict.fromkeys(each.tested for each in (*self.support.conditions, *failing)))

    def gives(self, name: str) -> bool:
        return any(derivation.column == name for derivation in self.derivations)

    @property
    def windows(self) -> tuple[Over, ...]:
        found = windows(parse(self.formula).expr)
        return tuple(dict.fromkeys(node.over for node in found if node.over))

    @property
    def across_rows(self) -> bool:
        return bool(self.windows)


def with_named_tables(formula: Formula) -> tuple[Formula, dict[str, Table]]:
    """The formula with a name for each of its lookups' tables, and those by name."""
    named = {
        table: Table(table.keys, table.values, f"table{number}")
        for number, table in enumerate(tables_in(formula.expr), 1)
    }
    expr = rewrite(formula.expr, lambda node: named[node] if isinstance(node, Table) else None)
    return Formula(formula.column, expr), {table.name: table for table in named.values()}


def formula_text(formula: Formula) -> str:
    """The text that a rule with this formula would have."""
    return show(with_named_tables(formula)[0])
