"""Everything that was learnt about a table, as one value that can be saved and replayed."""

import json
from collections.abc import Iterable, Sequence
from hashlib import sha256
from os import PathLike
from typing import Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from sketchfill.engine.data.columns import Column
from sketchfill.engine.errors import InputError, first_fault
from sketchfill.engine.estimate.estimators import Estimators
from sketchfill.engine.io.place import Place
from sketchfill.engine.plan.file import FORMAT, Document, plan_files, read_document, write_document
from sketchfill.engine.plan.migrations import digest_of, migrated
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.settings.estimates import EstimateSettings

Status = Literal["waiting", "rejected", "lapsed"]


def fingerprint(rule: Rule) -> str:
    """What an approval is bound to: every formula by which the rule can fill a cell."""
    return digest_of({rule.formula, *(each.formula for each in rule.derivations)})


def solved(rules: Iterable[Rule]) -> set[str]:
    """The columns that these rules are about, or have been solved for."""
    return {n for rule in rules for n in (rule.column, *(d.column for d in rule.derivations))}


class Approval(BaseModel, frozen=True, extra="forbid"):
    formula: str
    fingerprint: str


class Held(BaseModel, frozen=True, extra="forbid"):
    """A rule that the plan remembers, and that fills nothing."""

    status: Status
    rule: Rule


class Effort(BaseModel, frozen=True, extra="forbid"):
    """How hard a column's formula was sought, so that only a better chance repeats the search."""

    rows: int
    proposers: tuple[str, ...]
    sample: str = ""
    """The digest of the rows that were searched."""
    again: bool = False
    """Its rule has stopped holding, so the next table is searched too."""


class Fitting(BaseModel, frozen=True, extra="forbid"):
    """What the estimators were fitted on, so that a small batch does not replace them."""

    rows: int = 0
    settings: EstimateSettings = EstimateSettings()


class Plan(BaseModel, frozen=True, extra="forbid"):
    """The rules of a table with their evidence and approval, and estimators for the rest."""

    format: int = FORMAT
    rules: tuple[Rule, ...] = ()
    unexplained: dict[str, str] = {}
    """Why each of these columns has no formula."""
    held: tuple[Held, ...] = ()
    """The rules that wait for review, were rejected, or have stopped holding."""
    approvals: tuple[Approval, ...] = ()
    searched: dict[str, Effort] = {}
    """The last search for each of these columns, which found no formula."""
    columns: dict[str, Column]
    header: tuple[str, ...] = ()
    """The names of the table's own columns in its order, which the export to SQL keeps."""
    fitting: Fitting = Fitting()
    estimators: Estimators = Estimators()

    @model_validator(mode="after")
    def _reads_only_its_columns(self) -> Self:
        if strange := self.inputs - self.columns.keys():
            raise ValueError(f"it reads the column {min(strange)!r}, which it does not list")
        return self

    @property
    def inputs(self) -> set[str]:
        """The columns that its rules and estimators read."""
        return self.estimators.inputs.union(*(rule.names for rule in self.rules))

    @property
    def across_rows(self) -> bool:
        return self.estimators.across_rows or any(rule.across_rows for rule in self.rules)

    @property
    def reviewed(self) -> bool:
        """Whether a person has judged a rule. From then on no rule fills cells unapproved."""
        return bool(self.approvals or self.holding("waiting") or self.holding("rejected"))

    def holding(self, status: Status) -> tuple[Rule, ...]:
        """The rules that are held back with this status."""
        return tuple(held.rule for held in self.held if held.status == status)

    def approves(self, rule: Rule) -> bool:
        return any(approval.fingerprint == fingerprint(rule) for approval in self.approvals)

    def with_rules(self, rules: Sequence[Rule], held: Sequence[Held]) -> Self:
        """The plan with these rules, less any that one in force replaces."""
        replaced = {rule.replaces for rule in rules}
        kept = (r for r in rules if r.formula not in replaced or r.replaces == r.formula)
        others = (h for h in held if h.rule.formula not in replaced or h.status == "rejected")
        in_force = tuple(rule.model_copy(update={"replaces": None}) for rule in kept)
        return self.model_copy(update={"rules": in_force, "held": tuple(others)})

    def differs_from(self, other: "Plan") -> bool:
        """Whether it has learnt something, since the other, that is worth rewriting its file."""
        supports = {rule.formula: rule.support for rule in other.rules}
        return self._compared() != other._compared() or any(
            rule.support.outgrows(supports[rule.formula]) for rule in self.rules
        )

    def _compared(self) -> tuple[object, ...]:
        """All but the counts of evidence, which differ from night to night."""
        standing = [
            *(("in force", r) for r in self.rules),
            *((h.status, h.rule) for h in self.held),
        ]
        rules = {
            (status, r.formula): (r.exact, r.tables, r.exceptions, r.derivations)
            for status, r in standing
        }
        # A table that is too large to read neighbours in uses the same fit without them.
        estimators = self.estimators.row_by_row(), self.fitting.settings
        return rules, {*self.approvals}, {*self.columns}, self.searched, estimators

    def files(self, name: str = "plan.json") -> dict[str, bytes]:
        """The plan under this file name, after the file for its bulky data if it needs one."""
        return plan_files(self._document(), name)

    def save(self, path: str | PathLike[str] | Place) -> None:
        """Write the plan as JSON, whole or not at all."""
        write_document(self._document(), path)

    @classmethod
    def load(cls, path: str | PathLike[str] | Place) -> Self:
        """Read a saved plan. Nothing in it is ever executed."""
        document = read_document(path)
        checksum = document.pop("checksum", None)
        try:
            plan = cls.model_validate(migrated(document))
        except ValidationError as error:
            where, what = first_fault(error)
            at = f" at {where}" if where else ""
            raise InputError(f"The plan {path} is broken{at}: {what}") from None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The plan {path} is broken: {error!r}") from None
        fitted = plan.estimators.regressors or plan.estimators.classifiers
        if fitted and checksum != _checksum(document):
            raise InputError(f"The plan {path} is broken: its fitted estimators have been changed.")
        return plan

    def _document(self) -> Document:
        document = self.model_dump(mode="json")
        return {**document, "checksum": _checksum(document)}


def _checksum(document: Document) -> str:
    """Rules are verified on every table. Nothing else would show a damaged estimator."""
    estimators = document["estimators"]
    fitted = [
        model for part in ("regressors", "classifiers") for model in estimators.get(part, ())
    ] + [*estimators.get("regions", {}).values()]
    return sha256(json.dumps(fitted, sort_keys=True).encode()).hexdigest()[:16]
