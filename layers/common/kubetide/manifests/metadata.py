"""What every kubetide manifest has in common."""

from typing import Final

from pydantic import Field

from kubetide.model.base import Model
from kubetide.model.names import LabelKey, LabelValue, ObjectName

GROUP = "kubetide.dev"
API_VERSION: Final = "kubetide.dev/v1"
# On a Cluster as it is shown: those of its taints that will end, and that applying it must not make last.
TIMED_TAINTS_ANNOTATION = "kubetide.dev/timed-taints"
ADOPT_ANNOTATION = f"{GROUP}/adopt"
OVERLAPS_ANNOTATION = f"{GROUP}/overlaps"
CLUSTERS_ANNOTATION = f"{GROUP}/clusters"


class Metadata(Model):
    name: ObjectName
    labels: dict[LabelKey, LabelValue] = Field(default_factory=dict)
    annotations: dict[LabelKey, str] = Field(default_factory=dict)
    resource_version: str | None = Field(default=None, description="Makes a write conditional on this version.")
