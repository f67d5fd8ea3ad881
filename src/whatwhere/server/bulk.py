"""Labelling the uploads of a bulk add, by their names or by a product list. No name is opened as a path."""

import posixpath
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import AbstractContextManager
from itertools import chain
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
        matching, sources = _Matching(chain.from_iterable(map(_paths_of, rows)), self._files), []
        for row in rows:
            paths = _paths_of(row)
            if is_partial and paths and paths[0] not in matching:
                continue
            files = list(map(matching.upload, paths))
            problem = next(filter(None, [row.problem, *(file.problem for file in files)]), None)
            image, mask = files[0] if files else row.row, files[1] if files[1:] else None
            sources.append(row._replace(image=image, mask=mask, problem=problem))
        return sources + [
            Source(file, "", problem=f"{file.filename}: no row of the list names it")
            for file in matching.unnamed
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
            return [row._replace(row=renamed(row.row)) for row in rows.sources]


class _Matching:
    """Pairs the paths in a list with uploads. Either may lack the other's first folders, and a path its
    suffix.

    Attributes
    ----------
    unnamed : list
        The uploads that no path may mean.
    """

    def __init__(self, paths: Iterable[Path], files: list[_File]) -> None:
        self._paths, self._by_ending = set(map(_parts, paths)), defaultdict[_Parts, list[_Parts]](list)
        for path in self._paths:
            for at in range(len(path)):
                self._by_ending[path[at:]].append(path)
        self._uploads, self._contested = defaultdict[_Parts, list[_File]](list), set[_Parts]()
        self.unnamed: list[_File] = []
        for file in files:
            if not (meant := self._paths_for(_parts(file))):
                self.unnamed.append(file)
            for path in meant:
                self._uploads[path].append(file)
            self._contested.update(meant if len(meant) > 1 else ())

    def __contains__(self, path: Path) -> bool:
        return _parts(path) in self._uploads

    def upload(self, path: Path) -> _File:
        """The one that `path` means, or else an empty one with the problem."""
        parts, name = _parts(path), path.as_posix()
        files = self._uploads.get(parts, [])
        exact = [file for file in files if _parts(file) == parts]
        if len(exact or files) == 1 and (exact or parts not in self._contested):
            return (exact or files)[0]
        missing = _File()
        missing.filename = name
        unclear = f"it is unclear which upload is {name!r}: send the files with their folders"
        missing.problem = unclear if files else f"no picture {name!r} was uploaded"
        return missing

    def _paths_for(self, upload: _Parts) -> list[_Parts]:
        """Those that share its longest ending."""
        forms = upload, (*upload[:-1], PurePosixPath(*upload[-1:]).stem)
        for at in range(len(upload)):
            for form in forms:
                if form[at:] in self._paths:
                    return [form[at:]]
                if at == 0 and form in self._by_ending:
                    return self._by_ending[form]
        return []


def _parts(name: Path | _File) -> _Parts:
    return parts_of(name_of(name))


def _paths_of(row: Source) -> list[Path]:
    """Its picture's, and then its mask's."""
    return [each for each in (row.image, row.mask) if isinstance(each, Path)]
