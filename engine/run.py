"""What a run reads and writes, opened and checked before any work begins."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Self

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.dataset import Dataset, open_table
from sketchfill.engine.io.dated_paths import dated
from sketchfill.engine.io.destination import Destination, check_writable, readers_of
from sketchfill.engine.io.place import Place
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.plan.shared_file import save_shared
from sketchfill.engine.references.reference import References, open_references
from sketchfill.engine.report.summary import Summary
from sketchfill.engine.sampling.profile import check_fit
from sketchfill.engine.settings import Settings


@dataclass(frozen=True, eq=False)
class Run:
    dataset: Dataset
    destination: Destination | None
    plan_file: str | None
    saved: Plan | None
    settings: Settings
    learn: bool
    """False if the plan is only applied: nothing is sought, and its file is never written."""
    references: References = field(default_factory=dict)

    @classmethod
    def open(
        cls,
        source: str,
        output: str | None,
        plan: str | None,
        settings: Settings,
        day: date,
        learn: bool = True,
    ) -> Self:
        settings = _dated(settings, day)
        dataset, references = open_table(dated(source, day), settings), open_references(settings)
        destination = None
        if output is not None:
            destination = Destination.of(dated(output, day), dataset, settings, _stored(references))
        plan, saved = dated(plan, day) if plan else None, None
        if plan:
            _check_plan_place(place := Place.of(plan), dataset, destination)
            if not learn or place.exists():
                saved = Plan.load(plan)
            elif place.local:
                check_writable(Path(place.path))
        elif not learn:
            raise InputError("There is no plan to apply. `sketchfill discover` makes one.")
        check_fit(dataset, settings, saved, str(Place.of(plan)) if plan else "")
        return cls(dataset, destination, plan, saved, settings, learn, references)

    def widened(self) -> Self:
        """The run for all of the columns, if the table has no holes to choose them by."""
        if self.dataset.holes():
            return self
        return replace(self, settings=self.settings.model_copy(update={"all_columns": True}))

    def located(self, summary: Summary) -> Summary:
        places = {"source": self.dataset.place, "plan": self.plan_file and Place.of(self.plan_file)}
        if self.destination:
            places |= {"output": self.destination.output, "side_folder": self.destination.side}
        spelled = {key: str(at) for key, at in places.items() if at}
        return summary.model_copy(update={**spelled, "reading": self.dataset.notes})

    def guarded(self, place: Place) -> Place:
        """A place for something that holds values of the inputs, and is no more readable."""
        inputs = [self.dataset, *_stored(self.references).values()]
        return replace(place, readers=readers_of(place, inputs))

    def save(self, plan: Plan) -> None:
        """Write the plan's file, unless that would change nothing of substance."""
        if self.learn and self.plan_file:
            save_shared(plan, self.saved, self.guarded(Place.of(self.plan_file)))


def _stored(references: References) -> dict[str, Dataset]:
    sources = {name: reference.source for name, reference in references.items()}
    return {name: each for name, each in sources.items() if isinstance(each, Dataset)}


def _dated(settings: Settings, day: date) -> Settings:
    named = settings.model_dump(include={"history", "table", "output_table"}, exclude_none=True)
    paths = {name: dated(path, day) for name, path in settings.references.items()}
    changes = {name: dated(text, day) for name, text in named.items()}
    return settings.model_copy(update={**changes, "references": paths})


def _check_plan_place(plan: Place, dataset: Dataset, destination: Destination | None) -> None:
    if dataset.place.holds(plan):
        raise InputError(f"The plan {plan} cannot be the input, or be inside its folder.")
    if destination is None or plan == destination.side / "plan.json":
        return
    if any(own.holds(plan) for own in (destination.output, destination.side, destination.work)):
        raise InputError(f"The plan {plan} would be replaced by the output. Keep it elsewhere.")
