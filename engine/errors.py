"""The errors that a user can act on."""

import os
from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


class SketchFillError(Exception):
    """A failure that one plain message explains."""


class InputError(SketchFillError, ValueError):
    """The table, the plan or an option is wrong. The command exits with status 2."""


class FormulaError(InputError):
    """A text is not in the formula language, or does not fit the table."""


class InvalidOutputError(SketchFillError):
    """The output failed its gate, and was not published."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that there is no such name, and suggest the nearest.

    >>> unknown("column", "Totl", ["price", "total"])
    "There is no column 'Totl'. Did you mean 'total'?"
    """
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold(), folded, n=1, cutoff=0.5)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return f"There is no {what} {name!r}.{hint}"


def first_fault(error: ValidationError) -> tuple[str, str]:
    """Where a document is wrong, such as `rules.0.formula`, and what is wrong there."""
    fault = error.errors()[0]
    return ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")


def cause_of(error: OSError) -> str:
    """The system's own words, without the path and the number that come with them."""
    return os.strerror(error.errno) if error.errno else str(error)
