"""The `sketchfill` command."""

import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from typing import NoReturn

from sketchfill.cli.parser import parser
from sketchfill.engine.errors import InputError, SketchFillError
from sketchfill.engine.wording import printable

DONE, FAILED, WRONG_INPUT, INTERRUPTED = 0, 1, 2, 130


def main() -> NoReturn:
    if isinstance(sys.stdout, TextIOWrapper):
        # A column's name must not fail a finished run where the locale cannot spell it.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    status = status_of(sys.argv[1:])
    # Everything is closed by now, and freeing what Prefect imported would take half a second.
    os._exit(status)


def status_of(words: Sequence[str]) -> int:
    """Carry out a command line, and give its exit status."""
    try:
        arguments = parser().parse_args(words)
        arguments.command(arguments)
    except (SketchFillError, OSError) as error:
        print("sketchfill:", *map(printable, str(error).splitlines()), file=sys.stderr)
        return WRONG_INPUT if isinstance(error, InputError) else FAILED
    except (KeyboardInterrupt, Exception) as error:
        # Pydantic wraps whatever is raised inside it, Ctrl-C and SIGTERM's exit included.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, SystemExit):
            raise cause from None
        if not isinstance(cause, KeyboardInterrupt):
            raise
        print("sketchfill: interrupted", file=sys.stderr)
        return INTERRUPTED
    return DONE
