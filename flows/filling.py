"""A table on disk: check its chunks side by side, fill them, write, validate and publish."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from prefect import Task, unmapped
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner

from sketchfill.engine.errors import InvalidOutputError
from sketchfill.engine.execute.checking import (
    Placeholders,
    Result,
    all_placeholders,
    columns_to_check,
    map_batches,
)
from sketchfill.engine.execute.chunks import fillable
from sketchfill.engine.execute.fill import Filler
from sketchfill.engine.execute.job import Checked, Chunk, Job, Patched, check_key
from sketchfill.engine.execute.staging import explained, staging
from sketchfill.engine.execute.tally import Tally, empty_columns, left_empty, total, with_fills
from sketchfill.engine.execute.writing import Written, shares
from sketchfill.engine.formula.evaluate import Evaluator
from sketchfill.engine.io.dataset import Dataset
from sketchfill.engine.io.destination import Destination
from sketchfill.engine.io.overlay import check_marks
from sketchfill.engine.plan.plan import Plan
from sketchfill.engine.plan.update import PlanUpdate
from sketchfill.engine.progress import advance
from sketchfill.engine.rules.check import Observed
from sketchfill.engine.rules.rule import Rule
from sketchfill.engine.sampling.profile import TableProfile
from sketchfill.engine.settings import Settings
from sketchfill.flows.runners import runner_for
from sketchfill.tasks.chunks import (
    Sealed,
    check_chunk,
    fill_chunk,
    publish,
    record_cells,
    sort,
    validate,
    write,
)


@dataclass(frozen=True)
class Staged:
    """An output that has passed its gate, and that nobody can see yet."""

    job: Job
    tallies: tuple[Tally, ...]
    checks: dict[str, bool]

    def publish(self, side_files: Mapping[str, str | bytes]) -> None:
        publish(Sealed(self.job), side_files)


@dataclass(eq=False)
class TableOnDisk:
    """If anything fails, the next run takes up the work that was finished."""

    dataset: Dataset
    profile: TableProfile
    destination: Destination
    settings: Settings
    placeholders: Placeholders = field(default_factory=dict)

    def map(self, work: Callable[[Evaluator], Result], rule: Rule) -> Iterable[Result]:
        return map_batches(self.profile.groups.source, self.profile.columns, work, rule)

    def check(self, rules: Sequence[Rule]) -> list[Observed]:
        with self._checking(rules) as (runner, job):
            return job.observed(self._check(runner, job))

    @contextmanager
    def filled(self, update: PlanUpdate) -> Iterator[Staged]:
        """Stage the filled table."""
        dataset, names = self.dataset, self.profile.names
        targets = fillable(dataset, update.plan, names)
        if self.settings.mark:
            check_marks(targets, dataset.schema)
        with self._checking([verdict.rule for verdict in update.verdicts]) as (runner, checking):
            if update.verdicts and not checking.is_checked():
                # Another run has cleared the work since, perhaps while this one waited for review.
                self._check(runner, checking)
            filler = Filler(update.plan, update.in_force, targets)
            job = Job.of(
                dataset, filler, checking.read, self.settings, checking.stage, checking.joined
            )
            job.clear_other_plans_work()
            try:
                patched = _fill(runner, job)
                checks = validate(Sealed(job), patched, _write(runner, job, patched))
            except InvalidOutputError:
                job.stage.folder.remove()
                raise
            empty = empty_columns(dataset, {*names} - {*targets})
            yield Staged(job, total([*patched.tallies, *empty]), checks)

    @contextmanager
    def _checking(self, rules: Sequence[Rule]) -> Iterator[tuple[TaskRunner[Any], Job]]:
        dataset, profile, settings = self.dataset, self.profile, self.settings
        plan = Plan(columns=profile.columns, rules=tuple(rules))
        filler = Filler(plan, (), fillable(dataset, plan, profile.names))
        read = columns_to_check(rules, plan.columns, profile.explaining) if rules else ()
        key = check_key(dataset, plan, settings, profile.joined)
        with (
            explained(dataset, self.destination),
            staging(self.destination, key, dataset.rows) as stage,
            runner_for(settings) as runner,
        ):
            yield runner, Job.of(dataset, filler, read, settings, stage, profile.joined)

    def _check(self, runner: TaskRunner[Any], job: Job) -> list[Chunk]:
        jobs, chunks = _chunks(runner, job, range(len(job.passes)))
        table = {
            "rows": unmapped(job.dataset.rows),
            "set_aside": unmapped(job.worth_setting_aside()),
        }
        checking = _mapped(runner, check_chunk, job=_sealed(jobs), chunk=_sealed(chunks), **table)
        receipts: list[Checked] = _awaited("Checking", checking)
        self.placeholders = all_placeholders(receipt.placeholders for receipt in receipts)
        job.mark_checked()
        return chunks


def _chunks(
    runner: TaskRunner[Any], job: Job, passes: Iterable[int]
) -> tuple[list[Job], list[Chunk]]:
    """The chunks, each with as much of the job as its worker needs."""
    chunks: list[Chunk] = [*job.stretches()]
    jobs = [job.around(chunk.start, chunk.stop) for chunk in chunks]
    for number in passes:
        # One at a time, since a sort takes all the memory and threads that it is allowed.
        (slices,) = _awaited(
            "Sorting", [runner.submit(sort, {"job": Sealed(job), "number": number})]
        )
        chunks += slices.value
        jobs += [job.around(0, 0)] * len(slices.value)
    return jobs, chunks


def _fill(runner: TaskRunner[Any], job: Job) -> Patched:
    if not job.names:
        return Patched()
    jobs, chunks = _chunks(runner, job, (n for n, each in enumerate(job.passes) if each.names))
    filling = _mapped(runner, fill_chunk, job=_sealed(jobs), chunk=_sealed(chunks))
    return Patched.total(_awaited("Filling", filling))


def _write(runner: TaskRunner[Any], job: Job, patched: Patched) -> list[Written]:
    recorded = sorted({*job.names} - left_empty(patched.tallies, job.dataset.rows))
    recording = runner.submit(record_cells, {"job": Sealed(job), "names": recorded})
    shared, filled = shares(job.dataset), unmapped(with_fills(patched.tallies))
    jobs = [job.around(parts[0].start, parts[-1].stop) for parts in shared]
    writing = _mapped(runner, write, job=_sealed(jobs), parts=_sealed(shared), filled=filled)
    return [file for files in _awaited("Writing", [recording, *writing])[1:] for file in files]


def _mapped(
    runner: TaskRunner[Any], task: Task[..., Any], **arguments: Any
) -> Sequence[PrefectFuture[Any]]:
    _release_memory()
    return runner.map(task, arguments)


def _release_memory() -> None:
    """Each thread has a heap of its own, and would not reuse what the stage before has freed."""
    pa.default_memory_pool().release_unused()


def _sealed(values: Iterable[object]) -> list[Sealed[object]]:
    return [*map(Sealed, values)]


def _awaited(stage: str, futures: Sequence[PrefectFuture[Any]]) -> list[Any]:
    advance(stage, 0, len(futures))
    results = []
    for future in futures:
        results.append(future.result())
        advance(stage, 1, len(futures))
    _release_memory()
    return results
