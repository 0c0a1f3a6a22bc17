"""Where a reference is, and how it is read: `rates.xlsx?sheet=2025` or `c.csv?delimiter=;`."""

import re
from urllib.parse import unquote

from sketchfill.engine.errors import InputError, unknown
from sketchfill.engine.settings import Settings
from sketchfill.engine.settings.csv import CsvSettings
from sketchfill.engine.settings.reading import validated

OPTIONS = tuple(CsvSettings.model_fields)
# A file's name may have a question mark too.
QUERY = re.compile(r"(?P<path>.+?)\?(?P<query>[\w-]+=.*)", re.DOTALL)
FLAG = re.compile(f"--({'|'.join(OPTIONS).replace('_', '-')})\\b")


def with_options(location: str, missing: tuple[str, ...]) -> tuple[str, Settings]:
    """The location without the options for reading it, and those. A server's own options stay.

    >>> path, settings = with_options("s3://b/c.csv?region=eu&header-row=3", ())
    >>> path, settings.header_row
    ('s3://b/c.csv?region=eu', 3)
    """
    if not (found := QUERY.fullmatch(location)):
        return location, Settings(missing=missing)
    options, others = dict[str, object](), []
    for pair in found["query"].split("&"):
        key, _, value = pair.partition("=")
        if (option := key.replace("-", "_")) == "missing":
            missing += (unquote(value),)
        elif option in OPTIONS:
            options[option] = unquote(value)
        elif "://" in found["path"]:
            others.append(pair)
        else:
            raise InputError(unknown("option", key, OPTIONS))
    path = "?".join(filter(None, (found["path"], "&".join(others))))
    return path, validated(Settings, {**options, "missing": missing})


def with_advice(message: str) -> str:
    """A message about reading a file names the command's options, which are for the input."""
    if flag := FLAG.search(message):
        return f"{message} For a reference, write that after its path: PATH?{flag[1]}=VALUE."
    return message
