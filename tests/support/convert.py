"""Runs converted schedules through the real decision."""

from datetime import UTC, datetime, timedelta

from kubetide.manifests.convert.objects import convert_objects
from kubetide.manifests.read_schedule import read_schedule
from kubetide.manifests.target_kinds import DEPLOYMENT
from kubetide.policy.decision import Decider, Policy
from kubetide.policy.observed import Key
from kubetide.policy.targets import Marks

BASELINE = 3
MONDAY = datetime(2027, 1, 11, tzinfo=UTC)
HALF_HOUR = timedelta(minutes=30)
# The tests' times are on the hour or half hour, so these are the minutes on both sides of every edge.
WEEK = [MONDAY + step * HALF_HOUR - timedelta(minutes=early) for step in range(7 * 48) for early in (1, 0)]


class Converted:
    def __init__(self, *objects, **options):
        conversions = convert_objects(objects, **options)
        self.manifests = [manifest for each in conversions for manifest in each.schedules]
        self.findings = [finding for each in conversions for finding in each.findings]
        self.said = "\n".join(f"{finding.severity}: {finding}" for finding in self.findings)
        self.policy = Policy("test", [read_schedule(manifest) for manifest in self.manifests])

    def replicas(self, at, name="web", kind=DEPLOYMENT, labels=None):
        """None if the workload is left as it is."""
        decider = Decider(self.policy, at)
        claims = decider.claims(Key(kind, "shop", name), Marks(labels or {}))
        claimants = [claim.schedule for claim in claims]
        if not claimants:
            return BASELINE
        desired = decider.choose("shop", claimants, BASELINE).desired
        return None if desired is None else desired.resolve(BASELINE)

    def week(self, **workload):
        return [self.replicas(at, **workload) for at in WEEK]
