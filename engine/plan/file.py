"""A plan on disk: JSON that a person can read and diff, with bulky data in a file beside it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import PurePath
from typing import Any

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.place import Place

FORMAT = 2
# Room for a lookup of a million long keys.
LARGEST = 512 * 2**20
# A part with more bytes of JSON than this goes in the second file.
MAX_INLINE_BYTES = 8 * 2**10
# Named by its content, so that a plan is never seen beside the data of another version.
FITTED = re.compile(r"[^/\\]*\.fitted-([0-9a-f]{12})\.json")
ELSEWHERE = {"stored": "beside the plan"}

Document = dict[str, Any]


def plan_files(document: Document, name: str) -> dict[str, bytes]:
    """The files by name, in the order in which to write them. This takes the document apart."""
    bulk = {}
    for key, owner, field in _parts(document):
        if len(json.dumps(owner[field])) > MAX_INLINE_BYTES:
            bulk[key], owner[field] = owner[field], ELSEWHERE
    files = {}
    if bulk:
        data = json.dumps(bulk, separators=(",", ":")).encode()
        document["fitted"] = f"{PurePath(name).stem}.fitted-{_digest(data)}.json"
        files[document["fitted"]] = data
    files[name] = json.dumps(document, indent=2, ensure_ascii=False).encode() + b"\n"
    return files


def write_document(document: Document, path: str | os.PathLike[str] | Place) -> None:
    place = path if isinstance(path, Place) else Place.of(path)
    files = plan_files(document, place.name)
    if any(len(data) > LARGEST for data in files.values()):
        raise InputError(f"The plan is over the limit of {LARGEST >> 20} MiB. Name fewer columns.")
    earlier = ""
    with suppress(InputError):
        earlier = str(_json(place).get("fitted", ""))
    for name, data in files.items():
        (place.parent / name).write_bytes(data)
    # Data under another plan's name came with a copy of that plan, which may still need it.
    ours = earlier.startswith(f"{PurePath(place.name).stem}.fitted-")
    if ours and FITTED.fullmatch(earlier) and earlier not in files:
        (place.parent / earlier).remove()


def read_document(path: str | os.PathLike[str] | Place) -> Document:
    """The plan's JSON with its bulky data back in place."""
    place = path if isinstance(path, Place) else Place.of(path)
    document = _json(place)
    version = document.get("format")
    if type(version) is not int or version < 1:
        raise InputError(f"{place} is not a sketchfill plan: it has no format version.")
    if version > FORMAT:
        raise InputError(
            f"The plan {place} has format {version}, and this sketchfill reads up to {FORMAT}. "
            "Upgrade sketchfill, or discover a new plan."
        )
    if (name := document.pop("fitted", None)) is not None:
        bulk = _fitted(place, str(name))
        for key, owner, field in _parts(document):
            if owner[field] == ELSEWHERE:
                owner[field] = bulk.get(key)
    return document


def _parts(document: Document) -> Iterator[tuple[str, Document, str]]:
    """The parts that can be bulky: the estimators, and each field of each rule."""
    if "estimators" in document:
        yield "estimators", document, "estimators"
    held = [each.get("rule") for each in _objects(document.get("held"))]
    for number, rule in enumerate([*_objects(document.get("rules")), *_objects(held)]):
        for field in rule:
            yield f"{number}.{field}", rule, field


def _objects(listed: object) -> list[Document]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _fitted(plan: Place, name: str) -> Document:
    named = FITTED.fullmatch(name)
    if not named or not (plan.parent / name).exists():
        raise InputError(f"The plan {plan} needs the file {name} beside it. Copy the two together.")
    data = _bytes(plan.parent / name)
    if _digest(data) != named[1]:
        raise InputError(f"The plan {plan} is broken: {name} has been changed.")
    return _object(data, plan)


def _json(place: Place) -> Document:
    return _object(_bytes(place), place)


def _bytes(place: Place) -> bytes:
    if not place.exists():
        raise InputError(f"There is no plan at {place}. `sketchfill discover` makes one.")
    if place.is_folder():
        raise InputError(f"The plan {place} cannot be read: it is a folder.")
    try:
        if place.size() > LARGEST:
            raise InputError(f"{place} is over the limit of {LARGEST >> 20} MiB for a plan.")
        return place.read_bytes()
    except OSError as error:
        raise InputError(f"The plan {place} cannot be read: {error}") from None


def _object(data: bytes, place: Place) -> Document:
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The plan {place} is broken: it is not JSON ({error}).") from None
    if not isinstance(document, dict):
        raise InputError(f"{place} is not a sketchfill plan.")
    return document


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:12]
