"""Reading a cluster's state from the store, and the holds that it names."""

from kubetide.adapters.store.base import Record, Store
from kubetide.manifests.target_kinds import USUAL_VERSIONS
from kubetide.state.records import STATE, ClusterState, UnreadableRecordError, decode, is_from_later_release

# For each apiVersion and kind, the schedules (as label values) for which objects of that kind may be held.
Holds = dict[tuple[str, str], set[str]]

UNKNOWN_SCHEDULE = ""
# Stands among the kinds for the taints that kubetide has put on nodes.
NODE_TAINTS = ("kubetide.dev/v1", "TaintSchedule")


def usual_kinds() -> Holds:
    """Where to look for holds when nothing was recorded."""
    return {(version, kind.name): {UNKNOWN_SCHEDULE} for kind, version in USUAL_VERSIONS.items()}


def read_state(record: Record | None) -> ClusterState:
    """A state that is lost or corrupt may have named holds, so the next reconcile searches for them."""
    why = None
    if record:
        try:
            return decode(ClusterState, record)
        except UnreadableRecordError as failure:
            why = failure.message if is_from_later_release(record) else None
    return ClusterState(holds=stored_holds(usual_kinds()), last_error=why)


def usable_state(record: Record | None) -> ClusterState:
    """For whoever acts on it. Raises UnreadableRecordError for a later format, whose holds would be forgotten."""
    return decode(ClusterState, record) if record and is_from_later_release(record) else read_state(record)


def read_states(store: Store) -> dict[str, ClusterState]:
    return {record.key: read_state(record) for record in store.scan(STATE)}


def stored_holds(holds: Holds) -> dict[str, list[str]]:
    return {" ".join(kind): sorted(schedules) for kind, schedules in sorted(holds.items())}


def holds_in(state: ClusterState) -> Holds:
    return {(kind.partition(" ")[0], kind.partition(" ")[2]): set(names) for kind, names in state.holds.items()}


def held_for(state: ClusterState) -> set[str]:
    return {name for names in state.holds.values() for name in names}
