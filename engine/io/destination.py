"""Where a run's output goes, and why some places will not do."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from sketchfill.engine.errors import InputError
from sketchfill.engine.io.dataset import Dataset
from sketchfill.engine.io.delta import SUFFIX, DeltaTable, is_delta
from sketchfill.engine.io.formats import format_of, has_format
from sketchfill.engine.io.managed_table import ManagedTable
from sketchfill.engine.io.permissions import Readers
from sketchfill.engine.io.place import Place
from sketchfill.engine.io.sql.locate import database_table
from sketchfill.engine.io.sql.sqlite import SqliteTable
from sketchfill.engine.settings import Settings

CELLS = "cells.parquet"
LISTING = "files.json"
SUCCESS = "_SUCCESS"
# It lies in a store's folder while that is replaced. Since it is no Parquet file, a reader that
# does not wait for SUCCESS fails, where it would have read a part of the table.
INCOMPLETE = "0-INCOMPLETE.parquet"


class Listing(BaseModel, frozen=True):
    """The files of an output folder in order, each with its number of rows."""

    format: int = 1
    rows: dict[str, int] = {}


def side_of(output: Place) -> Place:
    """Dataset readers skip a name that begins with `_`."""
    return output.parent / f"_{output.name}.sketchfill"


@dataclass(frozen=True)
class Destination:
    output: Place
    """For a database's table, the place that stands for it."""
    table: ManagedTable | None = None
    """None if the output is a file, or a folder of files."""

    @classmethod
    def of(
        cls,
        location: str | PathLike[str],
        dataset: Dataset,
        settings: Settings | None = None,
        references: Mapping[str, Dataset] | None = None,
    ) -> Self:
        """Refuse a place where publishing would fail, or would destroy something."""
        settings = settings or Settings()
        table: ManagedTable | None
        table = database_table(
            location, settings.output_table, "--output-table", settings.side_root
        )
        output = table.place if table else Place.of(location)
        inputs = [dataset, *(references or {}).values()]
        try:
            output = replace(output, readers=_output_readers(output, table, inputs))
            if isinstance(table, SqliteTable):
                table = replace(table, file=replace(table.file, readers=output.readers))
            elif not table and _is_for_delta(output, dataset):
                table = DeltaTable.at(output, fspath(location))
            destination = cls(output, table)
            destination.check(dataset, references)
            dataset.check_output(destination.name)
        except OSError as error:
            raise InputError(f"Cannot write {output}: {error}") from error
        return destination

    @property
    def name(self) -> str | None:
        """The name of the output's file or folder, which gives its format. None for a table."""
        return None if self.table else self.output.name

    @property
    def side(self) -> Place:
        """The plan, the cells and the report."""
        return side_of(self.output)

    @property
    def work(self) -> Place:
        """All that is unfinished. It is beside the output, so that publishing is a rename."""
        return self.output.parent / f".{self.output.name}.sketchfill-work"

    def check(self, dataset: Dataset, references: Mapping[str, Dataset] | None = None) -> None:
        references = references or {}
        if isinstance(self.table, SqliteTable):
            check_writable(Path(self.table.file.path))
        elif not self.table or isinstance(self.table, DeltaTable):
            self._check_place(dataset, references)
        if self.table:
            read = (dataset, dataset.history, *references.values())
            self.table.check_output(
                dataset.schema, [each.definition for each in read if each and each.definition]
            )
        elif dataset.is_folder:
            self._check_folder(dataset)
        elif self.output.is_folder():
            raise InputError(f"The output {self.output} is a folder, but the input is one file.")
        else:
            format_of(self.output.name)
        if self.side.exists() and not self.side.is_folder():
            raise InputError(f"The file {self.side} is in the way of the folder of that name.")
        if self.output.local:
            check_writable(Path(self.side.path) / LISTING)

    def _check_place(self, dataset: Dataset, references: Mapping[str, Dataset]) -> None:
        output, source = self.output, dataset.stored_in
        past = dataset.history and dataset.history.stored_in
        if source and _same(output, source):
            raise InputError(f"The output {output} is the input. Name another place for it.")
        if source and (source.holds(output) or output.holds(source) or self.work.holds(source)):
            raise InputError(
                f"The output {output} and the input {source} overlap: one is inside the other. "
                "Name another place for the output."
            )
        if past and (_same(output, past) or output.holds(past)):
            raise InputError(f"The output {output} would replace the history. Name another place.")
        for name, reference in references.items():
            if reference.stored_in and output.holds(reference.stored_in):
                raise InputError(f"The output would replace the reference {name!r}.")
        if output.local:
            check_writable(Path(output.path))
        else:
            _check_bucket(output)

    def _check_folder(self, dataset: Dataset) -> None:
        """A folder is replaced whole, so it may hold only what a run puts there."""
        if not self.output.exists():
            return
        if not self.output.is_folder():
            raise InputError(f"The output {self.output} is a file, but the input is a folder.")
        present = {*self.output.files()}
        ours = {SUCCESS, ".DS_Store", *self._earlier().rows, *(part.name for part in dataset.parts)}
        if INCOMPLETE not in present and (foreign := sorted(present - ours)):
            raise InputError(
                f"The output folder {self.output} holds {foreign[0]}, which would be lost. "
                "Name a new or empty folder."
            )

    def _earlier(self) -> Listing:
        try:
            return Listing.model_validate_json((self.side / LISTING).read_bytes())
        except (FileNotFoundError, ValidationError):
            return Listing()


def readers_of(output: Place, inputs: Sequence[Dataset]) -> Readers:
    """Those who can read all of the inputs, their histories, and the output that is replaced."""
    if not output.local:
        return Readers()
    read = filter(None, (*inputs, *(each.history for each in inputs)))
    tables = [(each.stored_in, [*each.stamps]) for each in read]
    tables.append((output, output.files() if output.is_folder() else [""]))
    return Readers.of(
        {
            Path(place.path, inner)
            for place, names in tables
            if place and place.local
            for name in names
            for inner in (Path(name), *Path(name).parents)
        }
    )


def _output_readers(
    output: Place, table: ManagedTable | None, inputs: Sequence[Dataset]
) -> Readers:
    """An SQLite table's side folder is no more readable than the database."""
    return readers_of(table.file if isinstance(table, SqliteTable) else output, inputs)


def _is_for_delta(output: Place, dataset: Dataset) -> bool:
    """A Delta input gives a Delta output, unless the output's name asks for another format."""
    follows = is_delta(dataset.place) and not has_format(output.name)
    return follows or output.name.lower().endswith(SUFFIX) or is_delta(output)


def _same(output: Place, source: Place) -> bool:
    if output.local and source.local and output.exists():
        return Path(output.path).samefile(source.path)
    return output == source


def _check_bucket(output: Place) -> None:
    bucket, _, key = output.path.lstrip("/").partition("/")
    if not key:
        raise InputError(f"{output} is a whole bucket. Name a file or a folder in it.")
    # A role that may write under one prefix need not be allowed to ask.
    with suppress(OSError):
        if not replace(output, path=output.path.removesuffix(f"/{key}")).exists():
            raise InputError(f"Cannot write {output}: there is no bucket {bucket!r}.")


def check_writable(path: Path) -> None:
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: {folder} is not a folder.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: the folder {folder} is not writable.")
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"Cannot write {path}: it is a device or a pipe, not a file.")
