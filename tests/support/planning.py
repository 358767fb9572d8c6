"""Objects in memory for the pure planning rules, with just enough of an API server to patch them and note who did."""

import copy

from kubetide.controller.planning import plan_for
from kubetide.manifests.batch import check_together
from kubetide.policy.decision import Decider, Policy
from kubetide.policy.targets import Kind
from kubetide.providers.catalog import Providers
from kubetide.providers.kubernetes.rules.objects import read_object
from kubetide.providers.kubernetes.rules.workload import Workload
from testbed import workloads
from tests.support.manifests import ALWAYS, schedule, utc

NOW = utc("2027-03-01T12:00")
# The manager, the operation and the subresource in managedFields.
KUBETIDE = ("kubetide", "Update", None)
HELM_4, HELM_3 = ("helm", "Apply", None), ("helm", "Update", None)
SCALE, EDIT = ("kubectl", "Update", "scale"), ("kubectl-edit", "Update", None)
HPA_CONTROLLER = ("kube-controller-manager", "Update", "scale")


class Stored:
    def __init__(self, manifest):
        self.data, self._owners, self._version = {}, {}, 0
        self.patch(manifest, HELM_3)

    def patch(self, patch, writer=EDIT):
        """A merge patch. Whoever changes a field becomes its only owner."""
        self._merge(self.data, copy.deepcopy(patch), writer, ())
        self._version += 1

    def edit(self, writer=EDIT, **spec):
        self.patch({"spec": spec}, writer)

    @property
    def labels(self):
        return self.data["metadata"].get("labels", {})

    @property
    def annotations(self):
        return self.data["metadata"].get("annotations", {})

    @property
    def traces(self):
        return [key for key in (*self.labels, *self.annotations) if key.startswith("kubetide.dev/")]

    def read(self):
        entries = {}
        for path, writer in self._owners.items():
            entry = dict(zip(("manager", "operation", "subresource"), writer, strict=True))
            fields = entries.setdefault(writer, entry | {"fieldsV1": {}})["fieldsV1"]
            for step in path:
                fields = fields.setdefault(f"f:{step}", {})
        more = {"resourceVersion": str(self._version), "managedFields": list(entries.values())}
        data = copy.deepcopy(self.data | {"metadata": self.data["metadata"] | more})
        return read_object(Kind.of(data["apiVersion"], data["kind"]), data)

    def _merge(self, into, patch, writer, above):
        for key, value in patch.items():
            path = (*above, key)
            if value is None:
                into.pop(key, None)
                self._owners = {each: who for each, who in self._owners.items() if each[: len(path)] != path}
            elif isinstance(value, dict):
                self._merge(into.setdefault(key, {}), value, writer, path)
            elif into.get(key) != value:
                into[key], self._owners[path] = value, writer


class Scaled(Stored):
    """With its autoscalers."""

    def __init__(self, manifest, *autoscalers):
        super().__init__(manifest)
        self.autoscalers, self.namespace_annotations = list(map(Stored, autoscalers)), {}

    @property
    def count(self):
        spec = self.data["spec"]
        return int(not spec.get("suspend")) if self.data["kind"] == "CronJob" else spec["replicas"]

    def plan(self, desired, installation="ours", *, adopt=False, **spec):
        """`desired` is a count, "baseline", ("atLeast", count), a window's counts, or None for no schedule."""
        count = dict([desired]) if isinstance(desired, tuple) else {"desiredReplicas": desired}
        count = desired if isinstance(desired, dict) else count
        targets = [{"kind": self.data["kind"], "namespace": "shop"}]
        manifests = (
            [] if desired is None else [schedule(targets=targets, windows=[{"schedule": ALWAYS, **count}], **spec)]
        )
        policy = Policy(installation, [each.schedule for each in check_together(manifests)], adopt=adopt)
        seen = Workload.of(self.read(), [each.read() for each in self.autoscalers], self.namespace_annotations)
        return plan_for(seen, Providers(reach=None), Decider(policy, NOW))  # planning makes no request

    def tick(self, desired, *more, writes=None, **spec):
        """Makes the plan's writes, or only the first few."""
        plan = self.plan(desired, *more, **spec)
        for write in plan.writes[:writes] if plan else ():
            target = next(each for each in (self, *self.autoscalers) if each.data["kind"] == write.key.kind.name)
            assert write.body.merge["metadata"].pop("resourceVersion") == target.read().version
            target.patch(write.body.merge, KUBETIDE)
        return plan


def deployment(count=3, *autoscalers, **metadata):
    return Scaled(workloads.deployment("shop", "web", count, **metadata), *autoscalers)


def cron_job(**spec):
    return Scaled(workloads.cron_job("shop", "report", **{"startingDeadlineSeconds": 60, **spec}))


def hpa(minimum, maximum):
    return workloads.hpa("shop", "web", minimum, maximum)


def keda(pause=None, **spec):
    made = workloads.scaled_object("shop", "web", **spec)
    made["metadata"]["annotations"] = {f"autoscaling.keda.sh/{key}": text for key, text in (pause or {}).items()}
    return made
