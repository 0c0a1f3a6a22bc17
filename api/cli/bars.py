"""Progress bars, on a terminal only."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from sketchfill.engine.progress import watched_by


@contextmanager
def progress_bars(wanted: bool = True) -> Iterator[Progress]:
    """Show a bar for each stage that reports its progress, and clear them at the end."""
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not (wanted and sys.stderr.isatty()),
    )
    stages: dict[str, TaskID] = {}

    def show(stage: str, done: int, total: int | None) -> None:
        if stage not in stages:
            # A stage with no count of steps lasts until the next one begins.
            for task in bars.tasks:
                if task.total is None:
                    bars.update(task.id, total=1, completed=1)
            stages[stage] = bars.add_task(stage, total=total)
        bars.update(stages[stage], advance=done, total=total)

    with bars, watched_by(show):
        yield bars
