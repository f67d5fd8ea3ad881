"""Labelling the uploads of a bulk add, by their names or by a product list. No name is opened as a path."""

import posixpath
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from fastapi import UploadFile

from whatwhere.catalog.ingest.labels import LabelBy, read_list
from whatwhere.catalog.ingest.sources import Source
from whatwhere.catalog.objects import check_label
from whatwhere.datasets.paths import parts_of
from whatwhere.datasets.tables import DatasetError
from whatwhere.errors import ImageError
from whatwhere.image import name_of
from whatwhere.image.io.files import is_spreadsheet
from whatwhere.server.answers import Refusal
from whatwhere.server.memory import PENDING_VIEW_BYTES, Job, estimate_list_memory
from whatwhere.server.service import Service

_Parts = tuple[str, ...]


class _File(bytes):
    """An upload's content, which the library's messages call by its `filename`."""

    filename: str
    problem: str | None = None


class UploadedPictures:
    """The pictures of one request. `warnings` tells of what a list gave in vain."""

    def __init__(self, service: Service, uploads: list[UploadFile], job: Job) -> None:
        self._service, self._needs, self._files = service, list[int](), list[_File]()
        self.warnings: list[str] = []
        for upload in uploads:
            self._files.append(file := _File(upload.file.read()))
            file.filename = upload.filename or "image"
            try:
                self._needs.append(service.memory_for(file.filename, file, job))
            except Refusal as refusal:
                file.problem = refusal.detail
            except ImageError as error:
                file.problem = str(error)

    def memory(self) -> AbstractContextManager[None]:
        """Reserve the memory to add them."""
        return self._service.memory_for_each(
            self._needs, sum(len(each) + PENDING_VIEW_BYTES for each in self._files)
        )

    def by_name(self, label: str | None, label_by: LabelBy) -> list[Source]:
        """Label them as `Catalog.add` does a folder, of which their names are the paths."""
        if label is not None:
            check_label(label)
        sources = []
        for file in self._files:
            path = file.filename.replace("\\", "/")
            own = label or (posixpath.splitext(path)[0] if label_by == "name" else posixpath.dirname(path))
            problem = None if own.strip() else f"{file.filename}: it has no {label_by} to take a label from"
            sources.append(
                Source(file, own, bool(label) or label_by == "folder", problem=file.problem or problem)
            )
        return sources

    def by_list(self, upload: UploadFile, label_column: str | None, is_partial: bool) -> list[Source]:
        """A source for each row, and one with a problem for each picture that no row names."""
        rows = self._read(upload, label_column)
        written = {_parts(name) for row in rows for name in (row.image, row.mask) if isinstance(name, Path)}
        matches, sources = _match(written, self._files), []
        for row in rows:
            names = [name for name in (row.image, row.mask) if isinstance(name, Path)]
            if not (is_partial and names and _parts(names[0]) not in matches):
                sources.append(_with_uploads(row, [_upload_for(name, matches) for name in names]))
        named = {id(file) for files in matches.values() for file in files}
        return sources + [
            Source(file, "", problem=f"{file.filename}: no row of the list names it")
            for file in self._files
            if id(file) not in named
        ]

    def _read(self, upload: UploadFile, label_column: str | None) -> list[Source]:
        """The rows, with their pictures' names as written."""
        name = upload.filename or "list"
        self._service.check_memory(needed := estimate_list_memory(upload.file), name)
        with TemporaryDirectory() as folder, self._service.memory.reserve(needed):
            path = Path(folder, "list" + (PurePosixPath(name).suffix if is_spreadsheet(name) else ".csv"))
            with path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)

            def renamed(text: str) -> str:
                return text.replace(str(path), name)

            try:
                rows = read_list(path, label_column, Path, lambda text: self.warnings.append(renamed(text)))
            except DatasetError as error:
                raise Refusal(422, renamed(str(error))) from None
            return [
                row._replace(
                    row=renamed(row.row), image=renamed(row.row) if row.image == row.row else row.image
                )
                for row in rows.sources
            ]


def _parts(name: Path | _File) -> _Parts:
    return parts_of(name_of(name))


def _match(written: set[_Parts], files: Iterable[_File]) -> dict[_Parts, list[_File]]:
    """The uploads that each path of a list may mean. A path that shares an upload with another gets it twice.

    Either may lack the other's first folders, and a list may leave out suffixes. An upload goes to the
    paths that share its longest ending.
    """
    by_ending, matches = defaultdict(list), defaultdict[_Parts, list[_File]](list)
    for path in written:
        for at in range(len(path)):
            by_ending[path[at:]].append(path)
    for file in files:
        whole = _parts(file)
        forms = [whole, (*whole[:-1], PurePosixPath(*whole[-1:]).stem)]
        endings = (form[at:] for at in range(len(whole)) for form in forms)
        paths = next(
            (
                [end] if end in written else by_ending[end]
                for end in endings
                if end in written or (end in forms and end in by_ending)
            ),
            [],
        )
        for path in paths:
            matches[path] += [file] * min(len(paths), 2)
    return matches


def _upload_for(name: Path, matches: dict[_Parts, list[_File]]) -> _File:
    """The upload that a row names, or an empty one with the problem."""
    files = matches.get(_parts(name), [])
    files = [file for file in files if _parts(file) == _parts(name)] or files
    if len(files) == 1:
        return files[0]
    missing = _File()
    missing.filename = name.as_posix()
    if files:
        missing.problem = (
            f"it is unclear which upload is {missing.filename!r}: send the files with their folders"
        )
    else:
        missing.problem = f"no picture {missing.filename!r} was uploaded"
    return missing


def _with_uploads(row: Source, files: list[_File]) -> Source:
    """A row with its picture's and mask's uploads in place of their names."""
    image, mask = [*files, None][:2] if files else (None, None)
    problem = next(filter(None, [row.problem, *(file.problem for file in files)]), None)
    return row._replace(image=row.image if image is None else image, mask=mask, problem=problem)
