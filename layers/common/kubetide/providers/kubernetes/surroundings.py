"""What else has to be read before a workload may be scaled: its autoscalers and its Namespace."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from kubetide.adapters.errors import ClusterError
from kubetide.manifests.target_kinds import KNATIVE_SERVICE, REVISION, SCALED_OBJECT
from kubetide.policy.observed import Key
from kubetide.policy.targets import Kind
from kubetide.providers.kubernetes.resources import ListFailures, Namespace, Resources
from kubetide.providers.kubernetes.rules.kinds import SCALER_VERSIONS
from kubetide.providers.kubernetes.rules.objects import KubeObject
from kubetide.providers.kubernetes.rules.workload import Workload


class Surroundings:
    """Lists the autoscalers in the namespaces of these workloads."""

    def __init__(self, resources: Resources, items: Collection[KubeObject]) -> None:
        self._resources = resources
        self._failures = {kind: ListFailures() for kind in SCALER_VERSIONS}
        self.autoscalers = {each.key: each for each in self._list_autoscalers(items)}
        self._by_workload: defaultdict[Key | None, dict[Key, KubeObject]] = defaultdict(dict)
        for autoscaler in self.autoscalers.values():
            self._by_workload[autoscaler.scales][autoscaler.key] = autoscaler

    def autoscalers_of(self, item: KubeObject) -> list[KubeObject]:
        if item.kind == KNATIVE_SERVICE:
            return list(
                filter(None, (self.autoscalers.get(Key(REVISION, item.namespace, name)) for name in item.routes))
            )
        found = [each for each in self._by_workload.get(item.key, {}).values() if each.kind in item.rule.scalers]
        # KEDA scales through an HPA of its own, which is KEDA's to write.
        return [each for each in found if each.kind == SCALED_OBJECT] or found

    def failure_in(self, namespace: str, kinds: Iterable[Kind] = SCALER_VERSIONS) -> ClusterError | None:
        """Why the autoscalers there are not known."""
        return next(filter(None, (self._failures[kind].of(namespace) for kind in kinds)), None)

    def workloads(self, items: Sequence[KubeObject]) -> list[Workload]:
        """Reads their Namespaces. A workload for which either read has failed is marked, and will not be touched."""
        failures, workloads = ListFailures(), []
        namespaces = self._resources.namespaces({item.namespace for item in items}, failures)
        for item in items:
            unread = None
            if failure := failures.of(item.namespace):
                unread = f"cannot read its Namespace, which may exclude it: {failure.message}"
            elif failure := self.failure_in(item.namespace, item.rule.scalers):
                unread = f"cannot tell whether an autoscaler scales it: {failure.message}"
            # One that was deleted after its workloads were listed has no labels.
            annotations, labels = namespaces.get(item.namespace) or Namespace({}, None if failure else {})
            workloads.append(Workload.of(item, self.autoscalers_of(item), annotations, unread, labels))
        return workloads

    def _list_autoscalers(self, items: Collection[KubeObject]) -> Iterator[KubeObject]:
        for kind, version in SCALER_VERSIONS.items():
            namespaces, failures = {item.namespace for item in items if kind in item.rule.scalers}, self._failures[kind]
            try:
                if namespaces and self._resources.open_if_served(kind, version):
                    yield from self._resources.in_namespaces(kind, namespaces, failures)
            except ClusterError as failure:
                failures.update(dict.fromkeys(namespaces, failure))
