"""The changes of a count that kubetide refuses, because they would delete data or could not be undone."""

from kubetide.manifests.target_kinds import ELASTICSEARCH, NEVER_LOWERED
from kubetide.policy.protection import ALLOW_VOLUME_DELETION, is_true
from kubetide.providers.kubernetes.rules.moves import Move


def check_may_change(move: Move) -> None:
    """Raises ValueError for a change that nothing can allow."""
    kind = move.workload.item.kind
    if kind in NEVER_LOWERED and _lowers(move):
        raise ValueError(NEVER_LOWERED[kind])
    if kind == ELASTICSEARCH and move.workload.changes:
        raise ValueError("an Elasticsearch has a count for each of its nodeSets, so kubetide does not change it")


def why_not_now(move: Move) -> str | None:
    """Why the count has to stay, although it could go to another."""
    item, wanted, baseline, _ = move.workload
    is_odd = item.count(wanted) > 0 and wanted.replicas != baseline.replicas and move.workload.changes
    if item.rule.has_fixed_count and is_odd and item.count(baseline):
        return (
            f"its operator cannot lower a {item.kind.name} except to 0, even with {ALLOW_VOLUME_DELETION}, "
            f"so it runs only at its baseline of {item.count(baseline)}"
        )
    if is_true(item.annotations.get(ALLOW_VOLUME_DELETION, "")):
        return None
    fix = f"{ALLOW_VOLUME_DELETION}=true allows that"
    if item.deletes_volumes and _lowers(move):
        return f"lowering it would delete volumes (whenScaled: Delete); {fix}"
    if (
        item.rule.is_data_store
        and is_odd
        and item.count(wanted) < max(item.values.replicas or 0, baseline.replicas or 0)
    ):
        return f"lowering it to {item.count(wanted)} can delete volumes; {fix}"
    return None


def _lowers(move: Move) -> bool:
    workload, scaler = move.workload.item, move.autoscaler
    if workload.count(move.workload.wanted) < workload.count(workload.values):
        return True
    if scaler is None:
        return False
    wanted, own = scaler.wanted, scaler.baseline
    return wanted.paused_at != own.paused_at or scaler.item.count(wanted) < scaler.item.count(own)
