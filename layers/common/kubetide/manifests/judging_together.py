"""What `kubetide validate` finds in kubetide's own manifests, each alone and all together."""

from collections.abc import Iterator, Sequence

from kubetide.admission.origin import Written
from kubetide.manifests.batch import Checked, check_as_a_set, check_together
from kubetide.manifests.judging import with_further_findings
from kubetide.model.findings import Finding, warning
from kubetide.spread.clusters import SpreadCluster
from kubetide.spread.matching import ClusterIndex
from kubetide.spread.placement import ClusterAffinity


def judge_together(manifests: Sequence[Written]) -> list[list[Finding]]:
    """The findings of each: all that `apply` would have, and more."""
    checked = check_together(each.data for each in manifests)
    check_as_a_set(checked)
    for each in _selecting_nothing(checked):
        message = "matches none of the Clusters in these files; fix it or their labels"
        each.findings.append(warning("no_cluster", message, "spec.clusterSelector"))
    _weigh_duplicates(manifests, checked)
    return [with_further_findings(each.data, each.findings) for each in checked]


def _selecting_nothing(checked: Sequence[Checked]) -> Iterator[Checked]:
    clusters = [each.cluster for each in checked if each.kind == "cluster"]
    if not (clusters and all(clusters)):  # the labels of one with errors are not known
        return
    index = ClusterIndex(
        [SpreadCluster(name=each.metadata.name, labels=each.metadata.labels) for each in clusters if each]
    )
    for each in checked:
        selector = each.any_schedule.cluster_selector if each.any_schedule else None
        if selector and not index.matching(ClusterAffinity(label_selector=selector)):
            yield each


def _weigh_duplicates(manifests: Sequence[Written], checked: Sequence[Checked]) -> None:
    """Two files may be for two installations, so that is a warning. Two kustomizations may also rename them."""
    first_in = dict[tuple[str, str, str], Written]()
    for written, each in zip(manifests, checked, strict=True):
        in_file = first_in.setdefault((each.kind, each.name, written.origin.file), written)
        nearby = first_in.setdefault((each.kind, each.name, written.origin.kustomization), written)
        other, severity = (nearby, "warning") if in_file is written else (in_file, "error")
        for finding in [finding for finding in each.findings if finding.code == "duplicate_name"]:
            each.findings.remove(finding)
            if other is not written:
                message = f"{finding.message} (the other is at {other.place})"
                each.findings.append(finding.model_copy(update={"message": message, "severity": severity}))
