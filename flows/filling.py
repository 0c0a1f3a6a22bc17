"""The second half of a run: fill chunks side by side, write, validate, publish."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from prefect import Task
from prefect.task_runners import TaskRunner
from prefect.utilities.annotations import quote

from sketchfill.engine.plan import Plan
from sketchfill.engine.progress import advance
from sketchfill.engine.settings import Settings
from sketchfill.engine.tables.chunks import Stretch, fillable
from sketchfill.engine.tables.dataset import Dataset
from sketchfill.engine.tables.destination import Destination
from sketchfill.engine.tables.job import Job, Patched, Written, fingerprint
from sketchfill.engine.tables.overlay import check_marks
from sketchfill.engine.tables.place import Place
from sketchfill.engine.tables.slices import Slice
from sketchfill.engine.tables.staging import explained, staging
from sketchfill.engine.tables.tally import Tally, empty_columns, left_empty, total, with_fills
from sketchfill.expectations.output import InvalidOutputError
from sketchfill.flows.runners import runner_for
from sketchfill.tasks.chunks import arrange, fill_chunk, publish, record_cells, validate, write

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Staged:
    """An output that has passed its gate, and that nobody can see yet."""

    job: Job
    tallies: tuple[Tally, ...]
    checks: dict[str, bool]

    @property
    def cells(self) -> Place:
        return self.job.stage.cells

    def publish(self, side_files: Mapping[str, str | bytes]) -> None:
        publish(_quoted(self.job), _quoted(side_files))


@contextmanager
def filled(
    dataset: Dataset,
    plan: Plan,
    names: Sequence[str],
    destination: Destination,
    settings: Settings,
    progress: Progress = advance,
) -> Iterator[Staged]:
    """Stage the filled table. If anything fails, the next run takes up what was finished."""
    targets = fillable(dataset, plan, names)
    if settings.mark:
        check_marks(targets, dataset.schema)
    key = fingerprint(dataset, plan, targets, settings)
    with explained(dataset, destination), staging(destination, key, dataset.rows) as stage:
        job = Job(dataset, plan, targets, settings, stage)
        with runner_for(settings) as runner:
            patched = _fill(runner, job, progress)
            written = _write(runner, job, patched, progress)
        try:
            checks = validate(_quoted(job), _quoted(patched), _quoted(written))
        except InvalidOutputError:
            stage.folder.remove()
            raise
        empty = empty_columns(dataset, {*names} - {*targets})
        yield Staged(job, total([*patched.tallies, *empty]), checks)


def _fill(runner: TaskRunner[Any], job: Job, progress: Progress) -> Patched:
    chunks: list[Stretch | Slice] = [*job.stretches()]
    jobs = [job.around(chunk.start, chunk.stop) for chunk in chunks]
    for number, sweep in enumerate(job.sweeps):
        # One at a time, since a sort takes all the memory and threads that it is allowed.
        (slices,) = _mapped(runner, arrange, job=[job], number=[number], sweep=[sweep])
        chunks += slices
        jobs += [job.around(0, 0)] * len(slices)
    receipts = _mapped(runner, fill_chunk, job=jobs, chunk=chunks)
    return Patched.total(_watched(receipts, len(chunks), "Filling", progress))


def _write(
    runner: TaskRunner[Any], job: Job, patched: Patched, progress: Progress
) -> list[Written]:
    parts, filled = job.dataset.parts, with_fills(patched.tallies)
    recorded = {*job.names} - left_empty(patched.tallies, job.dataset.rows)
    cells = runner.submit(record_cells, {"job": quote(job), "names": sorted(recorded)})
    jobs = [job.around(part.start, part.stop) for part in parts]
    files = _mapped(runner, write, job=jobs, part=parts, filled=[filled] * len(parts))
    written = _watched(files, len(parts), "Writing", progress)
    cells.result()
    return written


def _mapped(
    runner: TaskRunner[Any], task: Task[..., Any], **arguments: Sequence[Any]
) -> Iterator[Any]:
    """Run the task once for each item of the arguments, and give the results in order."""
    if not all(arguments.values()):
        return
    quoted: dict[str, Any] = {
        name: [quote(item) for item in items] for name, items in arguments.items()
    }
    for future in runner.map(task, quoted):
        yield future.result()


def _watched(results: Iterator[Result], count: int, stage: str, progress: Progress) -> list[Result]:
    progress(stage, 0, count)
    gathered = []
    for result in results:
        gathered.append(result)
        progress(stage, 1, count)
    return gathered


def _quoted(value: Result) -> Result:
    """Prefect would otherwise walk through every part of the value, looking for futures."""
    return quote(value)  # type: ignore[return-value]
