"""Where the chunks run: in this process's threads, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from sketchfill.engine.errors import InputError
from sketchfill.engine.settings import Settings

CONNECT_SECONDS = 10


@contextmanager
def runner_for(settings: Settings) -> Iterator[TaskRunner[Any]]:
    if settings.dask is None:
        with ThreadPoolTaskRunner[Any](settings.workers or pa.cpu_count()) as threads:
            yield threads
        return
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise InputError("--dask needs the package prefect-dask: the `dask` extra.") from None
    options = {"timeout": CONNECT_SECONDS}
    with DaskTaskRunner(address=settings.dask, client_kwargs=options) as cluster:
        try:
            _ = cluster.client
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {settings.dask}: {error}") from error
        yield cluster
