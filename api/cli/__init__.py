"""The `sketchfill` command."""

import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import NoReturn

from sketchfill.cli.signals import Stopped, exit_on_signal, report_stop

DONE, FAILED, WRONG_INPUT = 0, 1, 2


def main() -> NoReturn:
    exit_on_signal()
    if isinstance(sys.stdout, TextIOWrapper):
        # A column's name must not fail a finished run where the locale cannot spell it.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    # The work is shared out by chunks. BLAS's own threads would only spin beside it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = status_of(sys.argv[1:])
    # Everything is closed by now, and freeing what Prefect imported would take half a second.
    os._exit(status)


def status_of(words: Sequence[str]) -> int:
    """Carry out a command line, and give its exit status."""
    # These take a moment to import, so the signal handlers come first.
    from sketchfill.cli.parser import parser
    from sketchfill.engine.errors import InputError, SketchFillError
    from sketchfill.engine.wording import printable

    try:
        arguments = parser().parse_args(words)
        arguments.command(arguments)
    except (SketchFillError, OSError) as error:
        print("sketchfill:", *map(printable, str(error).splitlines()), file=sys.stderr)
        return WRONG_INPUT if isinstance(error, InputError) else FAILED
    except Stopped as stop:
        return report_stop(stop.number)
    return DONE
