"""The flows. Their parameters and docstrings are the form that the Prefect UI shows."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory

from prefect import flow

from sketchfill.engine.io.destination import Destination
from sketchfill.engine.io.place import Place
from sketchfill.engine.references.joined_table import joined_folder
from sketchfill.engine.report.summary import Planned, Summary, check_unfilled, summarize
from sketchfill.engine.run import Run
from sketchfill.engine.settings import Settings
from sketchfill.flows import parameters as given
from sketchfill.flows.filling import TableOnDisk
from sketchfill.flows.parameters import DEFAULTS, scheduled_day
from sketchfill.flows.review import reviewed
from sketchfill.sketches.filled_keys import with_filled_keys
from sketchfill.sketches.pipeline import PipelineStages, make_plan
from sketchfill.sketches.references import join_references
from sketchfill.tasks.deriving import derive
from sketchfill.tasks.model import consulting
from sketchfill.tasks.planning import fit_clr, join, profile
from sketchfill.tasks.reporting import announce_drift, gate_watched, leave_artifacts, report


@flow(name="clean_table")
def clean_table(
    source: given.Source,
    output: given.Output,
    plan: given.PlanFile = "",
    review: given.Review = False,
    date: given.Date = None,
    timezone: given.Timezone = "UTC",
    settings: Settings = DEFAULTS,
) -> Summary:
    """Find the formulas behind a table's holes, prove them on unseen rows, and fill the table."""
    run = Run.open(source, output, plan, settings, date or scheduled_day(timezone))
    return _clean(run, review)


@flow(name="discover_rules")
def discover_rules(
    source: given.Source,
    plan: given.PlanFile = "",
    review: given.Review = False,
    date: given.Date = None,
    timezone: given.Timezone = "UTC",
    settings: Settings = DEFAULTS,
) -> Summary:
    """Find and prove the formulas behind a table's holes, or behind all columns if it has none."""
    run = Run.open(source, None, plan, settings, date or scheduled_day(timezone)).widened()
    with TemporaryDirectory(prefix="sketchfill-") as folder:
        # With no output to work beside, the check is made on this machine.
        scratch = Destination(Place.of(folder) / "check")
        local = run.settings.model_copy(update={"dask": None})
        with _table(run, scratch, local) as table:
            planned = _plan(run, table, review)
    run.save(planned.update.plan)
    summary = run.located(summarize(planned))
    leave_artifacts(summary, run)
    return summary


@flow(name="apply_plan")
def apply_plan(
    source: given.Source,
    output: given.Output,
    plan: given.SavedPlan,
    date: given.Date = None,
    timezone: given.Timezone = "UTC",
    settings: Settings = DEFAULTS,
) -> Summary:
    """Fill a table from a saved plan. Its rules are verified, and nothing is learnt."""
    run = Run.open(source, output, plan, settings, date or scheduled_day(timezone), learn=False)
    return _clean(run)


@contextmanager
def _table(run: Run, destination: Destination, settings: Settings) -> Iterator[TableOnDisk]:
    dataset, saved = run.dataset, run.saved
    with joined_folder(destination.work) as folder:
        joining = join if run.references else join_references
        own = profile(dataset, settings, saved)
        joined = joining(own, run.references, settings, saved, run.learn, folder)
        yield TableOnDisk(dataset, joined, destination, settings)


def _plan(run: Run, table: TableOnDisk, review: bool) -> Planned:
    stages = PipelineStages(
        derive=derive,
        session=lambda _, sample: consulting(run, sample),
        announce=partial(announce_drift, run=run),
        review=partial(reviewed, run=run) if review else None,
        estimators=fit_clr,
    )
    return make_plan(table, run.settings, run.saved, run.learn, stages)


def _clean(run: Run, review: bool = False) -> Summary:
    assert run.destination
    with _table(run, run.destination, run.settings) as table:
        summary = _published(run, table, _plan(run, table, review))
    leave_artifacts(summary, run)
    return summary


def _published(run: Run, table: TableOnDisk, planned: Planned) -> Summary:
    table.profile = with_filled_keys(table.profile, planned.update, run.references)
    with gate_watched(run, planned), table.filled(planned.update) as staged:
        summary = run.located(summarize(planned, staged.tallies, staged.checks))
        check_unfilled(summary, run.settings)
        side_files = report(run, planned, summary)
        run.save(planned.update.plan)
        staged.publish(side_files)
    return summary
