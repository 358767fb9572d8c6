"""What a message is about."""

from typing import NamedTuple


class Place(NamedTuple):
    """With nothing set, it is the installation itself."""

    cluster: str | None = None
    namespace: str | None = None  # or a target's glob, if that could not be listed
    schedule: str | None = None  # only for what the tick does, such as a move
    # What a cluster has outside its namespaces. It is apart, so that a lasting failure of a database hides no outage.
    is_part: bool = False

    @property
    def key(self) -> str:
        path = "/".join(filter(None, (self.cluster, self.namespace, "(part)" * self.is_part)))
        return f"(schedule)/{self.schedule}" if self.schedule else path or "(fleet)"

    def __str__(self) -> str:
        if self.schedule:
            return f"The schedule {self.schedule}"
        if self.namespace:
            return f"{self.cluster}/{self.namespace}"
        if self.cluster:
            return f"A part of the cluster {self.cluster}" if self.is_part else f"The cluster {self.cluster}"
        return "kubetide"
