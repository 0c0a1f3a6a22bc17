"""Expectations as plain data, so that stating a gate does not import Great Expectations."""

import os
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection
from threading import Lock, Thread
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from sketchfill.engine.imports import import_when_used, importing

if TYPE_CHECKING:
    import pandas as pd

_connection: ContextVar[Connection | None] = ContextVar("suite_process", default=None)
_one_at_a_time = Lock()


class Expect(NamedTuple):
    kind: str
    """Great Expectations' name for it, such as `expect_column_values_to_not_be_null`."""
    arguments: Mapping[str, Any]


def verdicts(table: "pd.DataFrame", suite: Sequence[Expect]) -> list[bool]:
    """Whether the table meets each expectation, in their order. One that cannot run is not met."""
    if (connection := _connection.get()) is None:
        from sketchfill.expectations.suite import run_suite

        return run_suite(table, suite)
    with _one_at_a_time:
        connection.send((table, suite))
        return list(connection.recv())


@contextmanager
def suite_process() -> Iterator[None]:
    """Run suites in a second process, which imports Great Expectations while this one works.

    That import takes over a second and holds the interpreter's lock, so a thread would not help.
    The process is forked: enter this before any thread is started.
    """
    forking = get_context("fork")
    ours, theirs = forking.Pipe()
    process = forking.Process(target=_run_suites, args=(theirs,), daemon=True)
    # Ctrl-C goes to the whole process group. The child keeps this mask, and so never sees it.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    theirs.close()
    token = _connection.set(ours)
    try:
        yield
    finally:
        _connection.reset(token)
        process.kill()
        process.join()
        ours.close()


def _exit_with_parent() -> None:
    if parent := parent_process():
        parent.join()
    os._exit(0)


def _run_suites(connection: Connection) -> None:
    Thread(target=_exit_with_parent, daemon=True).start()
    with importing():
        # A quarter of Great Expectations' import is this, for expectations that we do not use.
        import_when_used("scipy.stats")
        # It does without this where it is not installed, and our suites read no database.
        sys.modules.setdefault("sqlalchemy", cast(ModuleType, None))
        from sketchfill.expectations.suite import run_suite
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(run_suite(*connection.recv()))
