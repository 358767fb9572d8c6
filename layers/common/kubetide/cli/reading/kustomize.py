"""Finds the kustomization that lists a file, on disk, since a pre-commit hook is given only the changed files."""

import os
from collections.abc import Iterator
from pathlib import Path

from kubetide.admission.fields import peek
from kubetide.admission.origin import Origin
from kubetide.cli.reading.files import STANDARD_INPUT, Document, scan_documents

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_LISTS = {"resources": False, "patches": True, "patchesStrategicMerge": True}  # whether their files are patches


class Origins:
    """Reads each folder's kustomization once."""

    def __init__(self) -> None:
        self._of_file = {STANDARD_INPUT: Origin(STANDARD_INPUT, STANDARD_INPUT)}
        self._listed = dict[Path, dict[Path, tuple[bool, str]]]()

    def of(self, file: str) -> Origin:
        if file not in self._of_file:
            self._of_file[file] = self._find(file)
        return self._of_file[file]

    def _find(self, file: str) -> Origin:
        path = _plain(Path(file).absolute())
        for folder in path.parents:
            if folder not in self._listed:
                self._listed[folder] = dict(_listed_in(folder))
            if path in self._listed[folder]:
                return Origin(file, str(path.parent), str(folder), *self._listed[folder][path])
        return Origin(file, str(path.parent))


def _listed_in(folder: Path) -> Iterator[tuple[Path, tuple[bool, str]]]:
    """A kustomization that cannot be read lists nothing. Unlike Path.is_file, isfile never raises."""
    files = [str(folder / name) for name in _NAMES if os.path.isfile(folder / name)]  # noqa: PTH113
    for document in scan_documents(files):
        data = peek(document.data) if isinstance(document, Document) else {}
        for field, is_patch in _LISTS.items():
            entries = data.get(field)
            for entry in entries if isinstance(entries, list) else ():
                if isinstance(name := peek(entry).get("path", entry), str):
                    yield _plain(folder / name), (is_patch, str(data.get("namespace") or ""))


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path))
