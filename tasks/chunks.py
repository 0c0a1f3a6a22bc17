"""Fill the chunks, write the files, validate them and publish."""

from collections.abc import Mapping, Sequence

from prefect import task
from prefect.cache_policies import NO_CACHE

from sketchfill.engine.tables.chunks import Stretch
from sketchfill.engine.tables.dataset import Part
from sketchfill.engine.tables.job import Job, Patched, Written
from sketchfill.engine.tables.slices import Slice
from sketchfill.engine.tables.sweeps import Sweep
from sketchfill.expectations.output import validate_output

# Nothing is cached by Prefect: a job keeps its own receipts beside the output, where every worker
# and a later run can see them.
DELAYS = [0.0, 1.0]


@task(name="arrange", cache_policy=NO_CACHE, retries=len(DELAYS), retry_delay_seconds=DELAYS)
def arrange(job: Job, number: int, sweep: Sweep) -> list[Slice]:
    return job.arrange(number, sweep)


@task(name="fill chunk", cache_policy=NO_CACHE, retries=len(DELAYS), retry_delay_seconds=DELAYS)
def fill_chunk(job: Job, chunk: Stretch | Slice) -> Patched:
    return job.fill(chunk)


@task(name="write", cache_policy=NO_CACHE, retries=len(DELAYS), retry_delay_seconds=DELAYS)
def write(job: Job, part: Part, filled: Sequence[str]) -> Written:
    return job.write(part, filled)


@task(name="record cells", cache_policy=NO_CACHE, retries=len(DELAYS), retry_delay_seconds=DELAYS)
def record_cells(job: Job, names: Sequence[str]) -> None:
    job.record(names)


@task(name="validate", cache_policy=NO_CACHE)
def validate(job: Job, patched: Patched, written: Sequence[Written]) -> dict[str, bool]:
    return validate_output(job.dataset, job.names, patched, written)


@task(name="publish", cache_policy=NO_CACHE)
def publish(job: Job, side_files: Mapping[str, str | bytes]) -> None:
    job.stage.publish(job.dataset, side_files)
