"""Tell whoever watches a run how far it has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Watcher = Callable[[str, int, int | None], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def advance(stage: str, done: int = 0, total: int | None = None) -> None:
    """Say that `done` more of the stage's `total` steps are finished."""
    if watcher := _watcher.get():
        watcher(stage, done, total)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
