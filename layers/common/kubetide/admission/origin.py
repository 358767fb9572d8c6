"""Where an object is written, for the rules that compare several."""

from typing import NamedTuple

from kubetide.model.base import JsonObject


class Origin(NamedTuple):
    file: str
    folder: str
    kustomization: str = ""  # the folder of the one that lists the file
    is_patch: bool = False
    namespace: str = ""  # which that kustomization gives to all its objects


class Written(NamedTuple):
    data: JsonObject
    origin: Origin
    line: int

    @property
    def place(self) -> str:
        return f"{self.origin.file}:{self.line}"
