"""Runs converted schedules through the real decision, and builds the objects of the other tools."""

from datetime import UTC, datetime, timedelta
from itertools import groupby

from kubetide.manifests.convert.objects import convert_objects
from kubetide.manifests.convert.source import Options
from kubetide.manifests.read_schedule import read_schedule
from kubetide.manifests.target_kinds import DEPLOYMENT
from kubetide.policy.decision import Decider, Policy
from kubetide.policy.observed import Key
from kubetide.policy.targets import Marks

BASELINE = 3
MONDAY = datetime(2027, 3, 22, tzinfo=UTC)  # Europe changes its clocks on the Sunday after
END = MONDAY + timedelta(days=14)


def at(text):
    """A time of the first week, such as "Sat 02:00"."""
    day, clock = text.split()
    days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"].index(day)
    return MONDAY + timedelta(days=days, hours=int(clock[:2]), minutes=int(clock[3:]))


def changes_in(counts):
    return [next(same) for _, same in groupby(counts, lambda each: each[1])]


class Converted:
    def __init__(self, *objects, holiday=None, **options):
        conversions = convert_objects(objects, Options(**options))
        self.manifests = [manifest for each in conversions for manifest in each.schedules]
        self.findings = [finding for each in conversions for finding in each.findings]
        self.said = "\n".join(f"{finding.severity}: {finding}" for finding in self.findings)
        for manifest in self.manifests if holiday else ():
            manifest["spec"].setdefault("exceptDates", []).append(holiday)
        self.policy = Policy("test", [read_schedule(manifest) for manifest in self.manifests])

    def replicas(self, time, name="web", kind=DEPLOYMENT, labels=None):
        """None if the workload is left as it is."""
        decider = Decider(self.policy, at(time) if isinstance(time, str) else time)
        claimants = [claim.schedule for claim in decider.claims(Key(kind, "shop", name), Marks(labels or {}))]
        if not claimants:
            return BASELINE
        desired = decider.choose("shop", claimants, BASELINE).desired
        return None if desired is None else desired.resolve(BASELINE)

    def counts(self, *times, **workload):
        return [self.replicas(time, **workload) for time in times]

    def changes(self, start=MONDAY, end=END, **workload):
        """The count changes only when that of a schedule does, so these give it for every minute."""
        times = {time for each in self.policy.schedules for time, _ in each.timetable.changes(start, end)}
        return changes_in((time, self.replicas(time, **workload)) for time in sorted(times | {start}))


def _object(api_version, kind, name, spec, annotations=None, labels=None):
    metadata = {"name": name, "namespace": "shop", "annotations": annotations, "labels": labels}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def moved(data, to):
    """To another namespace."""
    return data | {"metadata": data["metadata"] | {"name" if data["kind"] == "Namespace" else "namespace": to}}


def downscaler(**settings):
    return {f"downscaler/{key.replace('_', '-')}": value for key, value in settings.items()}


def namespace(**settings):
    return _object("v1", "Namespace", "shop", {}, downscaler(**settings))


def workload(name="web", kind="Deployment", labels=None, **settings):
    return _object("apps/v1", kind, name, {"replicas": BASELINE}, downscaler(**settings), labels)


def hpa(**settings):
    spec = {"scaleTargetRef": reference("web"), "minReplicas": BASELINE}
    return _object("autoscaling/v2", "HorizontalPodAutoscaler", "hpa", spec, downscaler(**settings))


def reference(name, kind="Deployment"):
    return {"apiVersion": "apps/v1", "kind": kind, "name": name}


def cron(start="0 8 * * *", end="0 20 * * *", replicas="5", timezone="UTC"):
    return {"type": "cron", "metadata": {"start": start, "end": end, "desiredReplicas": replicas, "timezone": timezone}}


def scaled_object(*triggers, annotations=None, **spec):
    spec = {"scaleTargetRef": {"name": "web"}, "triggers": list(triggers), **spec}
    return _object("keda.sh/v1alpha1", "ScaledObject", "web", spec, annotations)


def sleep_info(name="nights", **spec):
    spec = {"weekdays": "1-5", "sleepAt": "20:00", "wakeUpAt": "08:00", **spec}
    return _object("kube-green.com/v1alpha1", "SleepInfo", name, spec)


def cron_hpa(*jobs, **spec):
    jobs = [dict(zip(("schedule", "targetSize", "runOnce"), job, strict=False)) for job in jobs]
    spec = {"scaleTargetRef": reference("web"), "jobs": jobs, **spec}
    return _object("autoscaling.alibabacloud.com/v1beta1", "CronHorizontalPodAutoscaler", "web", spec)
