"""The provider for workloads: the built-in kinds, any kind with a scale subresource, and their autoscalers."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from kubetide.adapters.errors import ClusterError, MissingError, OutOfTimeError, UnknownKindError
from kubetide.adapters.kubernetes.client import KubeClient
from kubetide.adapters.parallel import in_parallel
from kubetide.manifests.target_kinds import AUTOSCALER_VERSIONS, ELASTICSEARCH, KNATIVE_SERVICE, STATEFUL_SET
from kubetide.model.findings import warning
from kubetide.policy.decision import Decider, Decision
from kubetide.policy.observed import Key
from kubetide.policy.plan import Plan, TargetFailure, Write
from kubetide.policy.targets import Kind
from kubetide.providers.base import Caveat, Inventory, Permission, Problems, Scope
from kubetide.providers.kubernetes.add_ons import add_on_warnings, check_add_ons
from kubetide.providers.kubernetes.inventory import take_inventory
from kubetide.providers.kubernetes.operators import check_operators
from kubetide.providers.kubernetes.pods import look_at_pods
from kubetide.providers.kubernetes.resources import Resources
from kubetide.providers.kubernetes.rules.kinds import KINDS, SCALER_VERSIONS, rule_of
from kubetide.providers.kubernetes.rules.plan import plan_workload
from kubetide.providers.kubernetes.rules.workload import Workload
from kubetide.providers.kubernetes.surroundings import Surroundings
from kubetide.providers.reach import Reach

_SCALING = ("get", "list", "patch")


class KubernetesProvider:
    def __init__(self, reach: Reach) -> None:
        self._reach = reach

    @property
    def _client(self) -> KubeClient:
        return self._reach.client()

    @cached_property
    def _resources(self) -> Resources:
        return Resources(self._client)

    def observe(self, scope: Scope) -> Inventory[Workload]:
        self._reach.probe()
        inventory = take_inventory(self._resources, scope)
        if scope.search:
            inventory.problems.warnings += add_on_warnings(self._client, inventory.targets, scope.decider)
        return inventory

    def observe_one(self, key: Key, api_version: str) -> Workload:
        self._resources.open(key.kind, api_version)
        item = self._resources.get(key)
        return Surroundings(self._resources, [item]).workloads([item])[0]

    def observe_again(self, target: Workload) -> Workload:
        item, autoscalers = self._resources.get(target.key), []
        for autoscaler in target.autoscalers:
            with suppress(MissingError):
                autoscalers.append(self._resources.get(autoscaler.key))
        own = [each for each in autoscalers if each.scales == item.key or each.name in item.routes]
        return Workload.of(item, own, target.namespace_annotations, namespace_labels=target.namespace_labels)

    def look_closer(self, targets: Sequence[Workload]) -> list[Workload]:
        return look_at_pods(self._client, targets)

    def plan(self, target: Workload, decision: Decision) -> Plan:
        return plan_workload(target, decision)

    def apply(self, write: Write) -> None:
        self._resources.patch(write.key, write.body)
        # At once, since a deploy fails until then. After a failure, `finish` tries again.
        with suppress(ClusterError):
            self._resources.tidy(write.key)

    def finish(self, planned: Collection[Key]) -> Problems:
        """Gives up the fields that a failure, a killed reconcile or release 0.1.0 has left in a deploy's way."""
        problems, keys = Problems(), list(self._resources.to_tidy)
        for key, failure in zip(keys, in_parallel(self._tidy, keys), strict=True):
            if failure:
                reason = f"a server-side apply may conflict, as kubetide could not give up its fields: {failure}"
                if key in planned:
                    problems.failures.append(TargetFailure(reason, *key))
                else:
                    problems.warnings.append(warning("fields_kept", f"{key}: {reason}"))
        return problems

    def permissions(self, kinds: Mapping[Kind, str], decider: Decider) -> list[Permission | Caveat]:
        needed: list[Permission | Caveat] = [Permission("", "namespaces", ("get", "list"))]
        scalers = {scaler: SCALER_VERSIONS[scaler] for kind in kinds for scaler in rule_of(kind).scalers}
        for kind, version in {**kinds, **AUTOSCALER_VERSIONS, **scalers}.items():
            try:
                verbs = ("get", "list") if kind in (KNATIVE_SERVICE, ELASTICSEARCH) else _SCALING
                needed.append(Permission(kind.group, self._client.resource(version, kind.name).plural, verbs))
            except UnknownKindError as failure:
                if kind in kinds:
                    needed.append(Caveat(kind.name, failure.message, required=True))
        if kinds.keys() - KINDS.keys():  # the CRD says where such a kind has its count
            needed.append(Permission("apiextensions.k8s.io", "customresourcedefinitions", ("get",)))
        optional = [
            Permission("", "nodes", _SCALING, "only node taints need this"),
            Permission(
                "", "pods", ("list",), "it shows terminating pods, why one does not start, and what a taint evicts"
            ),
        ]
        if STATEFUL_SET in kinds:
            optional.append(Permission("", "events", ("list",), "it shows why the pods of a StatefulSet are refused"))
        return [*needed, *optional, *check_operators(self._client, kinds), *check_add_ons(self._client, decider)]

    def _tidy(self, key: Key) -> ClusterError | None:
        try:
            with suppress(MissingError):
                self._resources.tidy(key)
        except OutOfTimeError:
            raise
        except ClusterError as failure:
            return failure
        return None
