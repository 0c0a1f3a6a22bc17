"""Fill a table in memory, in this process, with no Prefect server."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from typing import Any

import pandas as pd

from sketchfill.engine.io.memory import InMemory, in_memory
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.report.python_export import render
from sketchfill.engine.report.summary import Summary
from sketchfill.engine.rules.sample import Sample
from sketchfill.engine.settings import Settings
from sketchfill.engine.settings.reading import validated
from sketchfill.sketches.llm.session import Session
from sketchfill.sketches.pipeline import PipelineStages, clean_in_memory


@dataclass(frozen=True, eq=False)
class Result:
    data: Any = field(repr=False)
    """A new table of the kind that was given, with the same index, columns, order and types."""
    cells: pd.DataFrame = field(repr=False)
    """A row for each hole: row (its position), column, method, reason, rule, error and value."""
    violations: pd.DataFrame = field(repr=False)
    """A row for each observed cell that breaks a rule: row, column, value, expected and rule."""
    plan: Plan = field(repr=False)
    summary: Summary
    _render: Callable[[], str] = field(repr=False)
    transcript: str = field(default="", repr=False)
    """All that was sent to a model, and its replies."""

    @property
    def function(self) -> str:
        """The rules as the source of `impute_missing_value(df)`, for review."""
        return self._render()


def fill(
    frame: Any,
    columns: Iterable[Hashable] | None = None,
    *,
    plan: Plan | str | PathLike[str] | None = None,
    update: bool = False,
    references: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    **options: Any,
) -> Result:
    """Fill the holes of a pandas or Polars frame, or an Arrow table.

    The one that is given is not changed.

    Args:
        frame: The table.
        columns: Fill only these. By default, all that have holes.
        plan: A plan, or its file, to apply. Its rules are verified, and nothing is learnt.
        update: With a plan, also search for what is new or broken, as `run --plan` does.
        references: Other tables that rules may read, by name. Each is a frame or a path.
        settings: How to go about it.
        options: Fields of `Settings`, such as `keep=["id"]` or `estimate="never"`.

    >>> sales = pd.DataFrame({"qty": [3, 7, 2, 9, 4, 6] * 5, "price": range(110, 410, 10)})
    >>> sales["total"] = (sales["qty"] * sales["price"]).where(sales.index != 1)
    >>> result = fill(sales)
    >>> float(result.data.loc[1, "total"]), result.cells.loc[0, "method"]
    (840.0, 'formula')
    """
    source = in_memory(frame)
    if columns is not None:
        options["columns"] = columns
    settings = _settings(source, settings, options)
    saved = plan if plan is None or isinstance(plan, Plan) else Plan.load(plan)
    # To learn is to search and fit. Otherwise the plan is only applied.
    learn, sessions = saved is None or update, list[Session]()

    def session(settings: Settings, sample: Sample) -> AbstractContextManager[Session]:
        sessions.append(Session(settings, sample))
        return closing(sessions[-1])

    source = source.with_missing(settings.missing)
    planned, filled, summary = clean_in_memory(
        source, settings, saved, learn, PipelineStages(session=session), references
    )
    return Result(
        data=filled.data,
        cells=filled.cells,
        violations=filled.violations,
        plan=planned.update.plan if learn else planned.update.saved,
        summary=summary,
        _render=partial(render, planned.update.in_force, planned.update.plan.columns, settings),
        transcript="".join(each.client.transcript for each in sessions if each.client),
    )


def _settings(source: InMemory, settings: Settings | None, options: dict[str, Any]) -> Settings:
    """The settings, with each column under the engine's name for it."""
    for option in options.keys() & {"columns", "keep", "private"}:
        labels = options[option]
        several = isinstance(labels, Iterable) and not isinstance(labels, str)
        options[option] = [source.name(label) for label in (labels if several else [labels])]
    if options.get("columns") == []:
        # No columns means none here, though an option that is not given means all.
        options["keep"] = source.schema.names
    if isinstance(tolerance := options.get("tolerance"), dict):
        options["tolerance"] = {source.name(label): value for label, value in tolerance.items()}
    for option in ("formulas", "missing"):
        if isinstance(options.get(option), str):
            options[option] = [options[option]]
    return validated(Settings, {**dict(settings or ()), **options})
