"""Expectations as plain data, so that stating a gate does not import Great Expectations."""

import gc
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing import get_context
from multiprocessing.connection import Connection
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

_gatekeeper: ContextVar[Connection | None] = ContextVar("gatekeeper", default=None)
_turn = Lock()


class Expect(NamedTuple):
    kind: str
    """Great Expectations' name for it, such as `expect_column_values_to_not_be_null`."""
    arguments: Mapping[str, Any]


def verdicts(table: "pd.DataFrame", suite: Sequence[Expect]) -> list[bool]:
    """Whether the table meets each expectation, in their order. One that cannot run is not met."""
    if (gatekeeper := _gatekeeper.get()) is None:
        from sketchfill.expectations.suite import run_suite

        return run_suite(table, suite)
    with _turn:
        gatekeeper.send((table, suite))
        return list(gatekeeper.recv())


@contextmanager
def gatekeeper() -> Iterator[None]:
    """Run suites in a second process, which imports Great Expectations while this one works.

    That import takes two seconds and holds the interpreter's lock, so a thread would not help.
    The process is forked: enter this before any thread is started.
    """
    forking = get_context("fork")
    ours, theirs = forking.Pipe()
    process = forking.Process(target=_keep_gate, args=(theirs, ours), daemon=True)
    process.start()
    theirs.close()
    token = _gatekeeper.set(ours)
    try:
        yield
    finally:
        _gatekeeper.reset(token)
        process.kill()
        process.join()
        ours.close()


def _keep_gate(line: Connection, parents_end: Connection) -> None:
    # Once the parent alone holds its end, its death ends this process too.
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.disable()
    from sketchfill.expectations.suite import run_suite

    gc.freeze()
    gc.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            line.send(run_suite(*line.recv()))
