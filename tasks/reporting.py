"""What a run leaves behind: the side folder's files, artifacts in the UI, and events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.context import FlowRunContext
from prefect.events import emit_event

from sketchfill.engine.errors import InvalidOutputError
from sketchfill.engine.io.patches import Method
from sketchfill.engine.io.place import Place
from sketchfill.engine.report.markdown import counts_markdown, rules_markdown, validation_markdown
from sketchfill.engine.report.page import report_page
from sketchfill.engine.report.python_export import render
from sketchfill.engine.report.summary import Planned, Summary, TooManyUnfilledError, summarize
from sketchfill.engine.run import Run
from sketchfill.engine.wording import printable
from sketchfill.expectations.export import suite_json
from sketchfill.tasks.stage import stage


def _side_files(run: Run, planned: Planned, summary: Summary) -> dict[str, str | bytes]:
    update = planned.update
    # A plan that is only applied may be this very folder's, and has to stay as it is.
    kept = update.plan if run.learn else update.saved
    return {
        **kept.files(),
        "summary.json": summary.model_dump_json(indent=2) + "\n",
        "impute.py": render(update.in_force, update.plan.columns, run.settings),
        "expectations.json": suite_json(update.plan),
        "report.html": report_page(planned, summary, run.settings.private),
    }


report = stage("report", _side_files)


def leave_artifacts(summary: Summary, run: Run) -> None:
    shown = summary.without(run.settings.private)
    for warning in shown.warnings:
        get_run_logger().warning("%s", printable(warning))
    _artifact("rules", rules_markdown(shown), "The rules and their evidence")
    if summary.output:
        _artifact("cells", counts_markdown(shown), "The cells filled by each method")
        _artifact("validation", validation_markdown(shown.validation), "The output's validation")
        counts = ", ".join(f"{summary.cells(method):,} {method}" for method in Method)
        get_run_logger().info("Published %s: %s.", summary.output, counts)


def announce_drift(summary: Summary, run: Run) -> None:
    # A run that is resumed comes by here again.
    if not summary.changes or pauses():
        return
    shown = summary.without(run.settings.private)
    announce("sketchfill.rule.drifted", run, shown.model_dump(mode="json", include={"changes"}))


@contextmanager
def gate_watched(run: Run, planned: Planned) -> Iterator[None]:
    """If the output is turned down, say so in an event and in the run's artifacts."""
    try:
        yield
    except (InvalidOutputError, TooManyUnfilledError) as error:
        announce("sketchfill.validation.failed", run, {"reason": str(error)})
        leave_artifacts(summarize(planned), run)
        _artifact("validation", validation_markdown({}, str(error)), "The output's validation")
        raise


def announce(event: str, run: Run, payload: dict[str, Any]) -> None:
    """Emit an event about the table. Runs that share a plan are about the same table."""
    table = str(Place.of(run.plan_file) if run.plan_file else run.dataset.place)
    resource = {"prefect.resource.id": f"sketchfill.table.{table}", "prefect.resource.name": table}
    emit_event(event, resource, payload={"source": str(run.dataset.place), **payload})


def pauses() -> set[str]:
    """The keys of the pauses that this flow run has been through."""
    context = FlowRunContext.get()
    policy = context.flow_run.empirical_policy if context and context.flow_run else None
    return set((policy and policy.pause_keys) or ())


def _artifact(key: str, markdown: str, description: str) -> None:
    create_markdown_artifact(markdown, f"sketchfill-{key}", description)
