"""A path on the local disk or in an object store."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path, PurePosixPath
from typing import Self
from uuid import uuid4

import pyarrow as pa
from pyarrow import fs

from sketchfill.engine.errors import SketchFillError, cause_of
from sketchfill.engine.io.permissions import Readers
from sketchfill.engine.io.stores import URI, locate

# Arrow writes each buffer of each column apart, and the system charges for every write.
BUFFER_BYTES = 2**20
TAIL_BYTES = 2**16
# S3 copies no larger object in one request.
LARGEST_COPY = 5 * 2**30


@dataclass(frozen=True)
class Place:
    filesystem: fs.FileSystem = field(compare=False, repr=False)
    path: str
    root: str | None = None
    """The URI of its bucket, which holds no secret. None on the local disk."""
    readers: Readers = field(default=Readers(), compare=False, repr=False)
    """On the local disk, what is written here or under here is closed to all others."""
    label: str | None = field(default=None, compare=False, repr=False)
    """What to call it, if it stands for a database's table."""

    @classmethod
    def of(cls, location: str | PathLike[str]) -> Self:
        """The place that a path or a URI such as `s3://bucket/key` names."""
        uri = URI.fullmatch(fspath(location))
        if uri is None or uri["scheme"] == "file":
            path = Path.cwd() / Path(uri["path"] if uri else location).expanduser()
            # Only the last name may stay a link, since it names the side folder.
            path = path.resolve() if path.name == ".." else path.parent.resolve() / path.name
            return cls(fs.LocalFileSystem(), path.as_posix())
        filesystem, root, key = locate(uri)
        return cls(filesystem, key, root)

    def __str__(self) -> str:
        _, slash, key = self.path.partition("/")
        return self.label or (self.path if self.local else f"{self.root}{slash}{key}")

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=f"{self.path.rstrip('/')}/{name}", label=None)

    @property
    def local(self) -> bool:
        return self.root is None

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def parent(self) -> Self:
        return replace(self, path=str(PurePosixPath(self.path).parent), label=None)

    def resolve(self) -> Self:
        """The place that a link leads to."""
        return replace(self, path=Path(self.path).resolve().as_posix()) if self.local else self

    def holds(self, other: Self) -> bool:
        """Whether the other place is this one, or lies under it."""
        inside = PurePosixPath(other.resolve().path).is_relative_to(self.resolve().path)
        return inside and self.root == other.root

    def exists(self) -> bool:
        return bool(self._info().type != fs.FileType.NotFound)

    def is_folder(self) -> bool:
        return bool(self._info().type == fs.FileType.Directory)

    def size(self) -> int:
        return int(self._info().size)

    def stamp(self) -> str:
        """A text that changes whenever the file does."""
        if self.local:
            # Unlike the time of modification, that of change cannot be set back.
            status = Path(self.path).stat()
            return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        # A store's clock counts whole seconds, so the file's end is a witness too.
        info = self._info()
        with self.open() as file:
            file.seek(max(0, file.size() - TAIL_BYTES))
            return f"{info.size} {info.mtime_ns} {hashlib.sha256(file.read()).hexdigest()}"

    def files(self) -> list[str]:
        """The files under this folder, by their paths from it."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
        found = self.filesystem.get_file_info(selector)
        return sorted(info.path[len(self.path) :].lstrip("/") for info in found if info.is_file)

    def entries(self) -> list[Self]:
        if not self.local:
            # A store has no folders but those that the names of its files imply.
            return [self / name for name in {name.partition("/")[0] for name in self.files()}]
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / info.base_name for info in found]

    def open(self) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """A stream whose bytes take the place of this file only once they are all written."""
        self.parent.make_folder()
        draft = self.parent / f".{uuid4().hex}.part"
        try:
            if self.local:
                self.readers.make_file(Path(draft.path), replacing=Path(self.path))
            with self.filesystem.open_output_stream(draft.path, None, BUFFER_BYTES) as stream:
                yield stream
            draft.move(self)
        except BaseException:
            with suppress(OSError):
                draft.remove()
            raise

    def write_bytes(self, data: bytes | pa.Buffer) -> None:
        with self.create() as stream:
            stream.write(data)

    def make_folder(self) -> None:
        # A store has no folders, and Arrow would leave empty objects to stand for them.
        if self.local:
            self.readers.make_folder(Path(self.path))

    def limit(self, replacing: Self | None = None) -> None:
        """Close this to all but its readers. It takes the mode of what it is to replace."""
        if self.local:
            self.readers.limit(Path(self.path), Path(replacing.path) if replacing else None)

    def move(self, target: Self) -> None:
        """A file or a local folder. In the place of another file, it takes that one's mode."""
        if not self.local:
            self.copy(target)
            # It has been published. What is left behind is cleared with the work folder.
            with suppress(OSError):
                self.filesystem.delete_file(self.path)
            return
        target.parent.make_folder()
        if Path(target.path).is_file():
            self.limit(replacing=target)
        self.filesystem.move(self.path, target.path)

    def copy(self, target: Self) -> None:
        """Copy an object within its store."""
        if self.filesystem.type_name != "s3" or self.size() <= LARGEST_COPY:
            self.filesystem.copy_file(self.path, target.path)
            return
        before = (info := target._info()).size, info.mtime_ns
        try:
            fs.copy_files(self.path, target.path, self.filesystem, target.filesystem)
        except BaseException as error:
            # Arrow completes an upload that was cut short.
            if (after := target._info()).is_file and (after.size, after.mtime_ns) != before:
                target.remove()
                if isinstance(error, OSError):
                    raise SketchFillError(
                        f"Cannot write {target}: {cause_of(error)}. The upload was cut short, and "
                        "has been removed along with any earlier file of that name. Run again."
                    ) from error
            raise

    def remove(self) -> None:
        """Delete the file, or the folder and all under it, if it is there."""
        kind = self._info().type
        if kind == fs.FileType.File:
            self.filesystem.delete_file(self.path)
        elif kind == fs.FileType.Directory and self.filesystem.type_name != "gcs":
            self.filesystem.delete_dir(self.path)
        elif kind == fs.FileType.Directory:
            # Arrow fails on a folder that has no object to stand for it.
            for name in self.files():
                self.filesystem.delete_file((self / name).path)

    def _info(self) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path)
